//! The rules of the core's layout, checked against its source.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// The top-level directories. Each may use only those that come before it.
const LAYERS: [&str; 15] = [
    "sys",
    "base",
    "exec",
    "scheduler",
    "hosted",
    "pool",
    "space",
    "actor",
    "supervision",
    "batcher",
    "topic",
    "io",
    "scope",
    "simulation",
    "top",
];

fn source_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file under `dir`, by its path in `src`, with its tokens. Comments are not among those.
fn sources(dir: &Path) -> Vec<(PathBuf, TokenStream)> {
    let entries = fs::read_dir(source_dir().join(dir)).unwrap().map(Result::unwrap);
    let read = |entry: fs::DirEntry| match dir.join(entry.file_name()) {
        path if entry.path().is_dir() => sources(&path),
        path => vec![(path, fs::read_to_string(entry.path()).unwrap().parse().unwrap())],
    };
    entries.flat_map(read).collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn after_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(colon), TokenTree::Punct(_), rest @ ..] if colon.as_char() == ':' => {
            Some(rest)
        }
        _ => None,
    }
}

/// Adds the top-level names that the path in `tokens` reaches. It starts `depth` modules down.
fn follow(tokens: &[TokenTree], depth: usize, reached: &mut Vec<String>) {
    match tokens {
        [TokenTree::Group(group), ..] => {
            let inner = Vec::from_iter(group.stream());
            let is_comma =
                |it: &TokenTree| matches!(it, TokenTree::Punct(it) if it.as_char() == ',');
            inner.split(is_comma).for_each(|path| follow(path, depth, reached));
        }
        [first, rest @ ..] if is_word(first, "crate") || is_word(first, "super") => {
            let depth = if is_word(first, "crate") { 0 } else { depth.saturating_sub(1) };
            after_separator(rest).inspect(|rest| follow(rest, depth, reached));
        }
        [first, ..] if depth == 0 => reached.push(first.to_string()),
        _ => {}
    }
}

/// The top-level names that a module `depth` down mentions, in imports or anywhere else.
fn top_level_names(tokens: TokenStream, depth: usize) -> Vec<String> {
    let (tokens, mut reached) = (Vec::from_iter(tokens), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_module = at >= 2 && is_word(&tokens[at - 2], "mod");
            reached.extend(top_level_names(group.stream(), depth + usize::from(is_module)));
        } else if is_word(token, "crate") || is_word(token, "super") {
            follow(&tokens[at..], depth, &mut reached);
        }
    }
    reached
}

fn upward_names(path: &Path, tokens: TokenStream) -> Vec<String> {
    let own = LAYERS.iter().position(|layer| path.starts_with(layer)).unwrap();
    let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
    // `crate::error!` is a macro of `base`, and a glob would bring in every layer.
    let is_upward = |name: &String| match name.as_str() {
        "error" => own == 0,
        name => name == "*" || LAYERS[own + 1..].contains(&name),
    };
    top_level_names(tokens, depth).into_iter().filter(is_upward).collect()
}

fn mentions(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), word),
        token => is_word(&token, word),
    })
}

/// The files that have `word` in their code, and are not under one of `allowed`.
fn strays(word: &str, allowed: &[&str]) -> Vec<String> {
    let is_stray = |(path, tokens): &(PathBuf, TokenStream)| {
        !allowed.iter().any(|home| path.starts_with(home)) && mentions(tokens.clone(), word)
    };
    sources(Path::new(""))
        .into_iter()
        .filter(is_stray)
        .map(|(path, _)| path.display().to_string())
        .collect()
}

#[test]
fn every_module_is_in_a_layer() {
    let names = fs::read_dir(source_dir()).unwrap().map(|it| it.unwrap().file_name());
    let unknown = names.filter(|name| name != "lib.rs" && !LAYERS.iter().any(|it| name == it));
    assert_eq!(Vec::from_iter(unknown), [""; 0]);
}

#[test]
fn no_layer_uses_a_later_one() {
    let mut upward = Vec::new();
    for (path, tokens) in LAYERS.iter().flat_map(|layer| sources(Path::new(layer))) {
        let names = upward_names(&path, tokens);
        upward.extend(names.iter().map(|name| format!("{} uses {name}", path.display())));
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn each_way_to_name_a_later_layer_is_found() {
    let found = |path: &str, source: &str| upward_names(Path::new(path), source.parse().unwrap());
    for source in [
        "use crate::actor::Actor;",
        "use crate::{base::log, actor::{self, Actor}};",
        "use super::super::actor as it;",
        "use super::{wait, super::actor};",
        "fn it() { crate::actor::wait() }",
        "macro_rules! it { () => { $crate::actor::wait() } }",
        "mod tests { use super::super::super::actor; }",
    ] {
        assert!(found("exec/call.rs", source).contains(&"actor".into()), "{source}");
    }
    assert_eq!(found("exec/mod.rs", "use super::actor;"), ["actor"]);
    assert_eq!(found("exec/call.rs", "use crate::*;"), ["*"]);
    assert_eq!(found("exec/call.rs", "use super::actor; use crate::base::top;"), [""; 0]);
}

#[test]
fn a_threads_state_is_in_its_context() {
    // `sys` lies below the context, and the exit needs a destructor, which the context must not have.
    let allowed = ["sys", "base/context.rs", "top/shutdown/exit.rs"];
    assert_eq!(strays("thread_local", &allowed), [""; 0]);
}

#[test]
fn the_state_of_a_process_is_in_the_runtime() {
    assert_eq!(strays("PerProcess", &["sys", "base/runtime.rs"]), [""; 0]);
}

#[test]
fn only_the_executor_seam_knows_of_simulations() {
    for word in ["Simulation", "SimHooks", "sim_hooks", "is_simulation_thread"] {
        assert_eq!(strays(word, &["base", "exec", "simulation"]), [""; 0], "{word}");
    }
}

#[test]
fn only_sys_names_an_operating_system() {
    for word in ["libc", "inotify", "unix", "linux", "windows_sys", "target_os", "target_env"] {
        assert_eq!(strays(word, &["sys"]), [""; 0], "{word}");
    }

    assert_eq!(strays("os", &["sys"]), [""; 0]);
}
