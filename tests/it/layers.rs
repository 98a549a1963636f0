//! Imports point only downward.

use std::{fs, path::Path};

/// Highest first. A module may use only those after it.
const LAYERS: &[&str] = &[
    "cli",
    "console",
    "api",
    "operations",
    "app",
    "processes",
    "analysis",
    "feeds",
    "pipelines",
    "connectors",
    "ledger",
    "events",
    "queue",
    "outbound",
    "access",
    "secrets",
    "db",
    "bpmn",
    "declarations",
    "shares",
    "page",
    "problem",
    "matching",
    "statements",
    "money",
];

fn sources(path: &Path) -> Vec<(String, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(fs::read_to_string(path).ok().map(|text| (path.display().to_string(), text))),
    }
}

/// The top-level modules named after each `crate::`, alone or in braces.
fn used_modules(source: &str) -> Vec<String> {
    let first_word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let mut used = Vec::new();
    for path in source.split("crate::").skip(1) {
        let mut depth = 0;
        used.push(first_word(path));
        for (at, c) in path.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => used.push(first_word(&path[at + 1..])),
                _ => {}
            }
        }
    }
    used.retain(|word: &String| !word.is_empty());
    used
}

#[test]
fn each_module_uses_only_those_below_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let declared = fs::read_to_string(src.join("lib.rs")).unwrap().matches("pub mod ").count();
    assert_eq!(declared, LAYERS.len(), "every module needs a place in the layers");
    for (level, module) in LAYERS.iter().enumerate() {
        for (file, source) in [sources(&src.join(module)), sources(&src.join(format!("{module}.rs")))].concat() {
            for used in used_modules(&source) {
                assert!(LAYERS[level..].contains(&used.as_str()), "{file} uses {used}, which is above it");
            }
        }
    }
}

#[test]
fn doors_reach_the_database_and_the_roles_only_through_operations() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    // These two work jobs and start the server, and the third words the database's errors.
    let exempt = ["cli/attend.rs", "cli/serve.rs", "api/error.rs"];
    for (file, source) in ["cli", "api", "console"].into_iter().flat_map(|door| sources(&src.join(door))) {
        for forbidden in ["sqlx", "pool()", " Role::", "(Role::"] {
            assert!(
                !source.contains(forbidden) || exempt.iter().any(|one| file.ends_with(one)),
                "{file} has {forbidden}"
            );
        }
    }
}
