//! Topics.

use std::ffi::CStr;

use super::method::Method;
use crate::actor::proxy::{Proxy, Route};
use crate::call::{key, publication};
use crate::capi::{Future, Key};
use crate::runtime::prelude::*;
use crate::value::export::export;

#[pyclass(frozen, module = "actorrt._native")]
pub struct Topic {
    handle: capi::Topic,
    /// Whether other languages can use it, and so need its arguments as values.
    is_named: bool,
}

impl Topic {
    fn items<'py>(&self, args: &Tuple<'py>, kwargs: &Dict<'py>) -> PyResult<Vec<Value>> {
        if !self.is_named {
            Ok(vec![publication::seal(args, kwargs)?])
        } else if kwargs.is_empty() {
            Ok(export(args)?.as_list()?.to_vec())
        } else {
            Err(PyTypeError::new_err("a named topic takes no keyword arguments"))
        }
    }

    /// If the first argument cannot be one, only the subscribers that need it refuse the publication.
    fn key(&self, args: &Tuple<'_>) -> PyResult<Option<Value>> {
        let first = self.handle.is_keyed()?.then(|| args.iter().next()).flatten();
        match first.map(|first| key::of(&first)).transpose() {
            Err(error) if error.is_instance_of::<PyException>(args.py()) => Ok(None),
            key => key,
        }
    }
}

#[pymethods]
impl Topic {
    #[new]
    fn new(name: Option<&CStr>) -> capi::Result<Self> {
        let handle = name.map_or_else(capi::Topic::new, capi::Topic::lookup)?;
        Ok(Self { handle, is_named: name.is_some() })
    }

    #[getter]
    fn identity(&self) -> usize {
        self.handle.address()
    }

    fn subscriber_count(&self) -> capi::Result<usize> {
        self.handle.subscriber_count()
    }

    fn subscribe(&self, py: Python<'_>, method: &Method) -> PyResult<capi::Subscription> {
        let (Proxy { route, .. }, member) = (method.proxy.get(), method.member.bind(py));
        let (target, name) = (method.proxy.get().handle(), &member.get().c_name);
        scope::within(py, || match route {
            Route::Foreign(_) if self.is_named => self.handle.subscribe_by_name(target, name),
            Route::Foreign(_) => Err(Failure::invalid(
                "an actor in another language can subscribe only to a named topic",
            )),
            _ => self.handle.subscribe(target, name, publication::subscriber(member.clone())),
        })
    }

    fn publish<'py>(&self, args: &Tuple<'py>, kwargs: &Dict<'py>) -> PyResult<()> {
        let (items, key) = (self.items(args, kwargs)?, self.key(args)?);
        deliver(args.py(), Time::FOREVER, |how| self.handle.publish(how, &items, Key(key.as_ref())))
    }

    fn try_publish<'py>(&self, args: &Tuple<'py>, kwargs: &Dict<'py>) -> PyResult<bool> {
        let (items, key) = (self.items(args, kwargs)?, self.key(args)?);
        match self.handle.publish(capi::DELIVER_TRY, &items, Key(key.as_ref())) {
            Err(Failure { status: capi::FULL, .. }) => Ok(false),
            published => Ok(published.map(|()| true)?),
        }
    }

    fn publish_async<'py>(&self, args: &Tuple<'py>, kwargs: &Dict<'py>) -> PyResult<Future> {
        Ok(self.handle.publish_async(&self.items(args, kwargs)?, Key(self.key(args)?.as_ref()))?)
    }
}

scoped_class! {
    /// The means to end a subscription. Dropping it ends nothing, but leaving its `with` block does.
    Subscription(capi::Subscription), cancel
    forward {
        /// End it, and return whether it was active. What was published before still arrives.
        fn cancel() -> bool;
    }
}
