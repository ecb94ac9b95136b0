//! The committed `src/sys.rs` is what bindgen makes of the header.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const PREAMBLE: &str = "\
//! The C ABI. Generated from include/actorrt.h by `make header`: do not edit.

#![allow(dead_code, non_camel_case_types, clippy::undocumented_unsafe_blocks)]";

/// Where the C compiler keeps `stddef.h`. The libclang on PyPI comes without one.
fn compiler_include_dir() -> String {
    let output = Command::new("cc").arg("-print-file-name=include").output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn the_committed_declarations_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let generated = bindgen::builder()
        .header(root.join("include/actorrt.h").to_str().unwrap())
        .clang_args(["-isystem", &compiler_include_dir()])
        .detect_include_paths(false)
        .allowlist_item("(actorrt|ACTORRT)_.*")
        // For ACTORRT_FOREVER, which bindgen can't evaluate alone.
        .clang_macro_fallback()
        .clang_macro_fallback_build_dir(env!("CARGO_TARGET_TMPDIR"))
        .prepend_enum_name(false)
        .translate_enum_integer_types(true)
        .derive_default(true)
        .generate_comments(false)
        .layout_tests(false)
        .merge_extern_blocks(true)
        .rust_target(env!("CARGO_PKG_RUST_VERSION").parse().unwrap())
        .rust_edition(bindgen::RustEdition::Edition2024)
        .rustfmt_configuration_file(Some(root.join("rustfmt.toml")))
        .disable_header_comment()
        .raw_line(PREAMBLE)
        .generate()
        .unwrap()
        .to_string();

    let declarations = root.join("bindings/python/src/sys.rs");
    if env::var_os("ACTORRT_WRITE_HEADER").is_some() {
        fs::write(&declarations, &generated).unwrap();
    }
    let is_current = fs::read_to_string(&declarations).unwrap() == generated;
    assert!(is_current, "bindings/python/src/sys.rs is stale: run `make header`");
}
