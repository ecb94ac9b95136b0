//! Compiles the C shim, reads the version, and links the module to the shared library.

use std::{env, fs};

fn main() {
    pyo3_build_config::use_pyo3_cfgs();

    // With exceptions, `pthread_cleanup_push` would rely on unwinding instead of `setjmp`.
    println!("cargo::rerun-if-changed=src/shim.c");
    cc::Build::new().file("src/shim.c").flag("-fno-exceptions").compile("shim");

    println!("cargo::rerun-if-changed=../../Cargo.toml");
    let manifest = fs::read_to_string("../../Cargo.toml").expect("the library has a manifest");
    let version = manifest.lines().find_map(|line| line.strip_prefix("version = "));
    let version = version.expect("the library has a version").trim_matches('"');
    println!("cargo::rustc-env=ACTORRT_VERSION={version}");

    // CMake sets this. Clippy links nothing, and does without.
    println!("cargo::rerun-if-env-changed=ACTORRT_LIB_DIR");
    if let Ok(directory) = env::var("ACTORRT_LIB_DIR") {
        println!("cargo::rustc-link-search=native={directory}");
    }
    println!("cargo::rustc-link-lib=dylib=actorrt");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-rpath,$ORIGIN/lib");
}
