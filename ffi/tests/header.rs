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
    // Rewriting a current one would have every C and C++ file compiled again.
    if !fs::read(&header).is_ok_and(|committed| committed == generated) {
        let may_write = env::var_os("ACTORRT_WRITE_HEADER").is_some();
        assert!(may_write, "include/actorrt.h is stale: run `make header`");
        fs::write(&header, &generated).unwrap();
    }
}
