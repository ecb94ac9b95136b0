//! Batchers.

use std::ffi::c_void;
use std::ptr;

use pyo3::prelude::*;

use crate::blocking::deliver;
use crate::native::{self, Handle, get, make, options, run};
use crate::proxy::Target;
use crate::resident::Resident;
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{call, error, held, sys};

#[pyclass(frozen, module = "actorrt._native")]
pub struct Batcher(Handle<sys::actorrt_batcher>);

unsafe extern "C" fn process(processor: *mut c_void, resident: *mut c_void) {
    // SAFETY: the data is the processor, and `new` checked that the actor is a Python one.
    unsafe { call::run_callback(resident, |py| shim::call0(&held::from_data(py, processor))) }
}

#[pymethods]
impl Batcher {
    #[new]
    fn new(
        actor: Target<'_>,
        processor: &Object<'_>,
        latency: Time,
        capacity: usize,
        limit: usize,
    ) -> PyResult<Self> {
        if actor.resident(processor.py()).is_none() {
            return Err(error::invalid("a batcher belongs to one Python actor").into());
        }
        let defaults = options!(actorrt_batcher_options_init)?;
        let options =
            sys::actorrt_batcher_options { latency_ns: latency.0, capacity, limit, ..defaults };
        let (actor, data, drop) =
            (actor.handle().cast(), held::into_data(processor), held::drop_data);
        Ok(Self(make!(actorrt_batcher_create(actor, &options, Some(process), data, Some(drop)))?))
    }

    fn push(&self, item: Object<'_>, timeout: Time) -> PyResult<()> {
        type Item = *mut c_void;
        unsafe extern "C" fn drop_item(item: *mut c_void) {
            // SAFETY: it was written below.
            unsafe { held::drop_data(item.cast::<Item>().read()) }
        }
        let (size, alignment) = (size_of::<Item>(), align_of::<Item>());
        let shape = sys::actorrt_message_type { size, alignment, run: None, drop: Some(drop_item) };
        let item = Resident::hide(item)?;
        let (message, place) = deliver(item.py(), timeout, |how| {
            let mut message = ptr::null_mut();
            let place = get!(actorrt_batcher_reserve(self.0.get(), how, &shape, &mut message))?;
            Ok((message, place))
        })?;
        // SAFETY: it was reserved with this size and alignment.
        unsafe { place.cast::<Item>().write(held::into_data(&item)) };
        Ok(run!(actorrt_message_commit(message))?)
    }

    fn pop<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        let (batch, mut items) = (make!(actorrt_batcher_pop(self.0.get()))?, ptr::null());
        let count = get!(actorrt_batch_items(batch.get(), &mut items))?;
        // SAFETY: the batch keeps the items that `push` wrote.
        Ok(unsafe {
            let object =
                |item: &*mut c_void| held::from_data(py, item.cast::<*mut c_void>().read());
            native::slice(items, count).iter().map(object).collect()
        })
    }
}
