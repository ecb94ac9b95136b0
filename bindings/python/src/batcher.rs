//! Batchers.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::blocking::deliver;
use crate::future::Future;
use crate::held::Held;
use crate::leaving;
use crate::method::with_refusal;
use crate::native::{self, Handle, drop_box, get, make, options, run};
use crate::proxy::Target;
use crate::shim::{self, Object};
use crate::time::Time;
use crate::{call, error, held, sys};

#[pyclass(frozen, module = "actorrt._native")]
pub struct Batcher {
    handle: Handle<sys::actorrt_batcher>,
    flush: Py<PyAny>,
}

/// The runtime's, so that it outlives a `Batcher` that is dropped with items pending.
struct Processor {
    flush: Held,
    batcher: Arc<OnceLock<Handle<sys::actorrt_weak>>>,
}

impl Processor {
    fn run<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let weak = self.batcher.get().expect("it is set before the first push");
        let batcher = make!(actorrt_weak_upgrade(weak.get()))?;
        let (batch, mut items) = (make!(actorrt_batcher_pop(batcher.get().cast()))?, ptr::null());
        let count = get!(actorrt_batch_items(batch.get(), &mut items))?;
        if count == 0 {
            return Ok(py.None().into_bound(py));
        }
        // SAFETY: the batch keeps the items that `Reserved::fill` wrote.
        let items: Vec<_> = unsafe {
            let object = |item: &*mut c_void| held::from_data(py, item.cast::<Item>().read());
            native::slice(items, count).iter().map(object).collect()
        };
        drop(batch);
        shim::call(self.flush.bind(py), (items,))
    }
}

unsafe extern "C" fn process(processor: *mut c_void, resident: *mut c_void) {
    // SAFETY: the data is the processor, and `new` checked that the actor is a Python one.
    unsafe { call::run_callback(resident, |py| (*processor.cast::<Processor>()).run(py)) }
}

type Item = *mut c_void;

/// The place of an item. It must be filled and committed.
struct Reserved(*mut sys::actorrt_message, *mut Item);

impl Reserved {
    fn fill(self, item: &Object<'_>) -> *mut sys::actorrt_message {
        // SAFETY: it was reserved with this size and alignment.
        unsafe { self.1.write(held::into_data(item)) };
        self.0
    }
}

impl Batcher {
    fn reserve(&self, how: sys::actorrt_delivery) -> native::Result<Reserved> {
        unsafe extern "C" fn drop_item(item: *mut c_void) {
            // SAFETY: `Reserved::fill` wrote it.
            unsafe { held::drop_data(item.cast::<Item>().read()) }
        }
        let (size, alignment) = (size_of::<Item>(), align_of::<Item>());
        let shape = sys::actorrt_message_type { size, alignment, run: None, drop: Some(drop_item) };
        let mut message = ptr::null_mut();
        let place = get!(actorrt_batcher_reserve(self.handle.get(), how, &shape, &mut message))?;
        Ok(Reserved(message, place.cast()))
    }
}

#[pymethods]
impl Batcher {
    #[new]
    fn new(
        actor: Target<'_>,
        flush: Object<'_>,
        latency: Time,
        capacity: usize,
        limit: usize,
    ) -> PyResult<Self> {
        if actor.resident(flush.py()).is_none() {
            return Err(error::invalid("a batcher belongs to one Python actor").into());
        }
        let defaults = options!(actorrt_batcher_options_init)?;
        let options =
            sys::actorrt_batcher_options { latency_ns: latency.0, capacity, limit, ..defaults };
        let weak = Arc::new(OnceLock::new());
        let processor = Processor { flush: Held::new(flush.clone()), batcher: weak.clone() };
        let (data, drop) = (Box::into_raw(Box::new(processor)).cast(), drop_box::<Processor>);
        let actor = actor.handle().cast();
        let handle =
            make!(actorrt_batcher_create(actor, &options, Some(process), data, Some(drop)))?;
        _ = weak.set(make!(actorrt_weak_create(handle.get().cast()))?);
        Ok(Self { handle, flush: flush.unbind() })
    }

    fn push(&self, item: Object<'_>, timeout: Time) -> PyResult<()> {
        let item = leaving::hide(item)?;
        let message = deliver(item.py(), timeout, |how| self.reserve(how))?.fill(&item);
        Ok(run!(actorrt_message_commit(message))?)
    }

    fn push_async(&self, item: Object<'_>) -> PyResult<Future> {
        let item = leaving::hide(item)?;
        let message = self.reserve(sys::ACTORRT_DELIVER_QUEUE).map(|place| place.fill(&item));
        Ok(with_refusal(message.and_then(|it| make!(actorrt_message_commit_async(it))))?)
    }

    fn flush(&self) -> PyResult<Future> {
        Ok(with_refusal(make!(actorrt_batcher_flush(self.handle.get())))?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.flush)?;
        // With no items pending, the processor's reference is as good as ours.
        visit.call(self.handle.is_unique().then_some(&self.flush))
    }
}
