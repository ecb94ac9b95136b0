//! The committed header is what cbindgen makes of the source.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_committed_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap())
        .with_src(root.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);

    let header = root.join("../include/actorrt.h");
    if env::var_os("ACTORRT_WRITE_HEADER").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    let is_current = fs::read(&header).unwrap() == generated;
    assert!(is_current, "include/actorrt.h is stale: run `make header`");
}
