//! Declaring the methods and functions that only pass their arguments on to `capi`.
//!
//! An argument written `&name` is passed by reference.

/// Declares a class that holds a handle, and the conversions between the two. The `forward` methods
/// call the handle's of the same name, and the `block` ones do so without the GIL.
macro_rules! handle_class {
    ($(#[$meta:meta])* $class:ident($handle:ty) in $module:literal
        $(forward {$($(#[$doc:meta])* fn $name:ident(
            $($(&$($l:lifetime)?)? $arg:ident: $type:ty),*
        ) $(-> $output:ty)?;)*})?
        $(block {$(fn $b_name:ident(
            $($(&$($b_l:lifetime)?)? $b_arg:ident: $b_type:ty),*
        ) -> $b_output:ty;)*})?
        $(impl { $($methods:tt)* })?
    ) => {
        $(#[$meta])*
        #[pyclass(frozen, module = $module)]
        pub struct $class(pub $handle);

        #[pymethods]
        impl $class {
            $($($(#[$doc])* fn $name(&self, $($arg: $type),*) -> capi::Result$(<$output>)? {
                self.0.$name($($(&$($l)?)? $arg),*)
            })*)?
            $($(fn $b_name(&self, py: Python<'_>, $($b_arg: $b_type),*)
                -> PyResult<$b_output> {
                block(py, || self.0.$b_name($($(&$($b_l)?)? $b_arg),*))
            })*)?
            $($($methods)*)?
        }

        impl<'py> IntoPyObject<'py> for $handle {
            type Target = $class;
            type Output = Bound<'py, $class>;
            type Error = PyErr;

            fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
                Bound::new(py, $class(self))
            }
        }

        impl FromPyObject<'_, '_> for $handle {
            type Error = PyErr;

            fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
                Ok(object.cast::<$class>()?.get().0.clone())
            }
        }
    };
}

/// Declares a class that is also a context manager, which calls `$end`.
macro_rules! scoped_class {
    ($(#[$doc:meta])* $class:ident($handle:ty), $end:ident
        forward $forward:tt $(impl { $($methods:tt)* })?) => {
        handle_class! {
            $(#[$doc])* $class($handle) in "actorrt" forward $forward
            impl {
                $($($methods)*)?

                fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
                    this
                }

                #[pyo3(signature = (*_exception))]
                fn __exit__(&self, _exception: &Tuple<'_>) -> capi::Result {
                    fork::unless_inherited(self.$end())
                }
            }
        }
    };
}

/// Declares functions that call the one after the `=`.
macro_rules! functions {
    ($($(#[$doc:meta])* fn $name:ident($($(&$($l:lifetime)?)? $arg:ident: $type:ty),*)
        $(-> $output:ty)? = $function:path;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        pub fn $name($($arg: $type),*) $(-> $output)? {
            $function($($(&$($l)?)? $arg),*)
        }
    )*};
}
