//! Noticing that a class's methods have been replaced, as by `mock.patch`.
//!
//! Only a metaclass would be told of that, and ours would conflict with those of other bases.

use crate::runtime::prelude::*;

/// For each of some namespaces, a live view of its values and those that were definitions.
#[pyclass(frozen, module = "actorrt._native")]
pub struct Snapshot(Vec<(Py<PyAny>, Known)>);

/// In the order of a namespace, with `None` for data.
type Known = Vec<Option<Py<PyAny>>>;

/// As opposed to data, which may change freely and is not to be kept alive.
fn is_definition(value: &Object<'_>) -> bool {
    value.is_callable() || slots::is_descriptor(value)
}

fn matches(view: &Object<'_>, known: &[Option<Py<PyAny>>]) -> PyResult<bool> {
    let mut values = view.try_iter()?;
    for known in known {
        let Some(value) = values.next().transpose()? else { return Ok(false) };
        if !known.as_ref().map_or_else(|| !is_definition(&value), |known| known.is(&value)) {
            return Ok(false);
        }
    }
    Ok(values.next().is_none())
}

#[pymethods]
impl Snapshot {
    #[new]
    fn new(views: Vec<Object<'_>>) -> Self {
        let record = |view: Object<'_>| {
            // If another thread changes it meanwhile, this is cut short and so is out of date.
            let values = view.try_iter().into_iter().flatten().map_while(Result::ok);
            let known = values.map(|it| is_definition(&it).then(|| it.unbind())).collect();
            (view.unbind(), known)
        };
        Self(views.into_iter().map(record).collect())
    }

    fn is_current(&self, py: Python<'_>) -> bool {
        self.0.iter().all(|(view, known)| matches(view.bind(py), known).unwrap_or(false))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let each = self.0.iter().flat_map(|(view, known)| known.iter().flatten().chain([view]));
        each.into_iter().try_for_each(|object| visit.call(object))
    }
}
