//! What an event loop watches for as long as its owner keeps it.

use std::ffi::CString;

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::event::{self, Address};
use crate::native::{Handle, run};
use crate::shim::Object;
use crate::time::Time;
use crate::{stream, sys};

/// Declares the class and its methods, with those of a context manager that calls `$end`.
macro_rules! owner {
    ($(#[$doc:meta])* $class:ident($handle:ident), $end:ident, $($methods:tt)*) => {
        $(#[$doc])*
        #[pyclass(frozen, module = "actorrt")]
        pub struct $class(pub Handle<sys::$handle>);

        #[pymethods]
        impl $class {
            $($methods)*

            fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
                this
            }

            #[pyo3(signature = (*_exception))]
            fn __exit__(&self, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
                self.$end()
            }
        }
    };
}

owner! {
    /// Watches a descriptor, a signal or a path, until it is stopped or dropped.
    Watcher(actorrt_watcher), stop,

    /// Start no more callbacks, even those that are already due.
    fn stop(&self) -> PyResult<()> {
        Ok(run!(actorrt_watcher_stop(self.0.get()))?)
    }
}

owner! {
    /// Runs its callback once, when its time has passed without a reset.
    InactivityTimeout(actorrt_inactivity), stop,

    /// Count from now, also if it has run out.
    fn reset(&self) -> PyResult<()> {
        Ok(run!(actorrt_inactivity_reset(self.0.get()))?)
    }

    /// Count to `timeout` from now. `None` turns it off.
    fn set(&self, timeout: Time) -> PyResult<()> {
        Ok(run!(actorrt_inactivity_set(self.0.get(), timeout.0))?)
    }

    /// End it for good, as dropping it does.
    fn stop(&self) -> PyResult<()> {
        Ok(run!(actorrt_inactivity_stop(self.0.get()))?)
    }
}

owner! {
    /// Accepts connections, until it is closed or dropped.
    Listener(actorrt_listener), close,

    #[getter]
    fn address(&self) -> PyResult<Address> {
        event::address(|address| run!(actorrt_listener_address(self.0.get(), address)))
    }

    #[getter]
    fn port(&self) -> PyResult<u16> {
        Ok(self.address()?.1)
    }

    /// Accept no more. Its streams go on.
    fn close(&self) -> PyResult<()> {
        Ok(run!(actorrt_listener_close(self.0.get()))?)
    }
}

owner! {
    /// Sends and receives datagrams, until it is closed or dropped.
    UdpSocket(actorrt_udp), close,

    /// Send one datagram, or raise `Full` if the system has no room.
    fn send_to(&self, address: (CString, u16), data: &Object<'_>) -> PyResult<()> {
        let ((host, port), bytes) = (address, stream::bytes_of(data)?);
        let (start, size) = (bytes.as_bytes().as_ptr().cast(), bytes.as_bytes().len());
        Ok(run!(actorrt_udp_try_send(self.0.get(), host.as_ptr(), port, start, size))?)
    }

    #[getter]
    fn address(&self) -> PyResult<Address> {
        event::address(|address| run!(actorrt_udp_address(self.0.get(), address)))
    }

    #[getter]
    fn port(&self) -> PyResult<u16> {
        Ok(self.address()?.1)
    }

    /// Receive and send no more.
    fn close(&self) -> PyResult<()> {
        Ok(run!(actorrt_udp_close(self.0.get()))?)
    }
}
