//! One exposed method, and the message that calls it.

use std::ffi::{CStr, CString, c_void};
use std::sync::{Arc, Weak};
use std::{ptr, slice};

use crate::base::value::Arguments;
use crate::base::{Draft, Result, Shape, Task, Value, tsan};

/// Takes the actor's context, the name and the arguments. It runs in the actor's turn, as the running
/// call.
type Run = dyn Fn(*mut c_void, &CStr, &[Value]) + Send + Sync;

/// A host's function under one name. It lasts while it is exposed, and while any call of it does.
#[derive(Clone)]
pub struct Method(Arc<Body>);

struct Body {
    name: CString,
    takes_list: bool,
    run: Box<Run>,
}

pub(super) struct WeakMethod(Weak<Body>);

impl WeakMethod {
    #[inline(always)]
    pub fn upgrade(&self) -> Option<Method> {
        let body = self.0.upgrade()?;
        tsan::acquire(Arc::as_ptr(&body));
        Some(Method(body))
    }
}

/// The payload of a message. The arguments follow it, so that two fit in the smallest cell.
#[repr(C)]
struct Payload {
    method: Method,
    count: usize,
}

impl Payload {
    /// # Safety
    /// `payload` has its count.
    #[inline(always)]
    unsafe fn arguments(payload: *mut Self) -> *mut [Value] {
        // SAFETY: promised by the caller.
        unsafe { ptr::slice_from_raw_parts_mut(payload.add(1).cast(), (*payload).count) }
    }
}

impl Method {
    /// If it `takes_list`, `run` gets one argument: a list of them all, or nil for none.
    pub fn new(
        name: &CStr,
        takes_list: bool,
        run: impl Fn(*mut c_void, &CStr, &[Value]) + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Body { name: name.into(), takes_list, run: Box::new(run) }))
    }

    /// The same function under another name.
    pub(super) fn renamed(self, name: &CStr) -> Self {
        Self::new(name, self.0.takes_list, move |to, name, values| (self.0.run)(to, name, values))
    }

    #[inline(always)]
    pub(super) fn name(&self) -> &CStr {
        &self.0.name
    }

    /// Whoever upgrades it comes after what this thread has done so far.
    pub(super) fn downgrade(&self) -> WeakMethod {
        tsan::release(Arc::as_ptr(&self.0));
        WeakMethod(Arc::downgrade(&self.0))
    }

    /// The `arguments` in the form that it takes. See [`Arguments::in_form`].
    #[inline(always)]
    pub(super) fn prepare<'a>(
        &self,
        arguments: &'a Arguments<'_>,
        made: &'a mut Value,
    ) -> &'a [Value] {
        arguments.in_form(self.0.takes_list, made)
    }

    /// Runs it now, with what `prepare` gave. Those must last as long as the call.
    pub(super) fn call(&self, context: *mut c_void, arguments: &[Value]) {
        (self.0.run)(context, self.name(), arguments);
    }

    /// The same, for a caller that has the arguments in both forms.
    #[inline]
    pub(crate) fn call_with_either(&self, context: *mut c_void, list: &Value, items: &[Value]) {
        self.call(context, if self.0.takes_list { slice::from_ref(list) } else { items });
    }

    /// A message that calls it, in the draft that `reserve` makes for the shape and the name.
    #[inline(always)]
    pub(super) fn into_message(
        self,
        arguments: &Arguments<'_>,
        reserve: impl FnOnce(&Shape, &CStr) -> Result<Draft>,
    ) -> Result<Task> {
        unsafe extern "C" fn run(payload: *mut c_void, context: *mut c_void) {
            let payload = payload.cast::<Payload>();
            // SAFETY: the payload is written below.
            let (body, arguments) =
                unsafe { (&*(*payload).method.0, &*Payload::arguments(payload)) };
            tsan::in_library(|| (body.run)(context, &body.name, arguments));
        }

        unsafe extern "C" fn drop(payload: *mut c_void) {
            let payload = payload.cast::<Payload>();
            // SAFETY: as above, and a task drops its payload once.
            tsan::in_library(|| unsafe {
                Payload::arguments(payload).drop_in_place();
                payload.drop_in_place();
            });
        }

        let mut made = Value::default();
        let values = self.prepare(arguments, &mut made);
        let size = size_of::<Payload>() + size_of_val(values);
        // SAFETY: both functions expect this payload, and the draft has room for all of it.
        unsafe {
            let shape = Shape::new(size, align_of::<Payload>(), Some(run), Some(drop))?;
            let draft = reserve(&shape, self.name())?;
            let payload = draft.payload().cast::<Payload>();
            payload.write(Payload { method: self, count: values.len() });
            for (index, value) in values.iter().enumerate() {
                payload.add(1).cast::<Value>().add(index).write(value.clone());
            }
            Ok(draft.finish())
        }
    }
}
