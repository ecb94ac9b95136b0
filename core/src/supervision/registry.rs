//! Names under which any language in the process can find an actor.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr;

use crate::actor::Actor;
use crate::base::runtime::{Part, part};
use crate::base::{Error, Handle, Header, Mutex, RUNTIME, Ref, Result, Weak, error};
use crate::exec::Interest;
use crate::exec::future::Subscription;
use crate::supervision::reference::{self, Reference};

impl Part for part::Registry {
    type State = Mutex<BTreeMap<CString, Entry>>;
}

pub(crate) struct Entry {
    target: Ref<Header>,
    /// Frees the name when the target ends.
    watch: Option<Subscription>,
}

/// Gives `target` the name, in place of whatever had it, and keeps it alive until it ends.
pub fn register(name: &CStr, target: &dyn Reference) -> Result {
    if name.is_empty() {
        return Err(error!(InvalidArgument, "`name` is empty"));
    }
    let entry = Entry { target: target.handle().to_ref(), watch: None };
    let replaced = RUNTIME.registry.lock().insert(name.into(), entry);
    drop(replaced);
    watch(name, target);
    Ok(())
}

fn watch(name: &CStr, target: &dyn Reference) {
    let (owned_name, weak) = (name.to_owned(), target.handle().downgrade());
    let mut watch =
        Some(target.exit().subscribe(Interest::Watches, move |_| ended(&owned_name, &weak)));
    let mut names = RUNTIME.registry.lock();
    if let Some(entry) = names.get_mut(name).filter(|it| ptr::eq(&*it.target, target.handle())) {
        std::mem::swap(&mut entry.watch, &mut watch);
    }
    drop(names);
}

/// The name passes to the reference that outlives a restart, if there is one.
fn ended(name: &CStr, target: &Weak<Header>) {
    let successor = target.upgrade().and_then(|target| supervised_ref(&target));
    let mut names = RUNTIME.registry.lock();
    if !names.get(name).is_some_and(|entry| target.is(&entry.target)) {
        return drop(names);
    }
    let previous = match &successor {
        Some(successor) => {
            names.insert(name.into(), Entry { target: successor.clone(), watch: None })
        }
        None => names.remove(name),
    };
    drop((names, previous));
    successor.inspect(|successor| watch(name, reference::known(successor)));
}

fn supervised_ref(target: &Header) -> Option<Ref<Header>> {
    target.downcast::<Actor>()?.supervised_ref()?.upgrade()
}

/// What has the name. A supervised actor is found as the reference that outlives its restarts.
pub fn lookup(name: &CStr) -> Result<Ref<Header>> {
    let target = RUNTIME.registry.lock().get(name).map(|entry| entry.target.clone());
    let target = target.ok_or_else(|| unknown(name))?;
    Ok(supervised_ref(&target).unwrap_or(target))
}

/// Every name that is taken, in the order of their bytes.
pub fn names() -> Vec<CString> {
    RUNTIME.registry.lock().keys().cloned().collect()
}

/// Frees the name.
pub fn unregister(name: &CStr) -> Result {
    let entry = RUNTIME.registry.lock().remove(name);
    entry.map(drop).ok_or_else(|| unknown(name))
}

fn unknown(name: &CStr) -> Error {
    error!(NotFound, "no actor is registered as {name:?}")
}
