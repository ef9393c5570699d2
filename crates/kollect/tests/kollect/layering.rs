//! No modules of a crate use each other in a circle.
//!
//! It reads the source as text: paths that start with `crate`, `super` or a child module, followed
//! through re-exports. A module may use its parent and its children freely.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

type Name = Vec<String>;

struct Module {
    code: String,
    /// The paths of its `use` items, one per name.
    imports: Vec<String>,
}

struct Crate(BTreeMap<Name, Module>);

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static NOT_CODE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?s)//[^\n]*|'"'|r#".*?"\#|"(\\.|[^"\\])*"|#\[cfg\(test\)\]\s*mod \w+ \{.*"#)
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| regex(r"\buse\s+([^;<]+);"));
static INLINE_PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(crate|super)(::\w+)+"));

/// Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`.
fn flatten(tree: &str) -> Vec<String> {
    let (mut prefixes, mut paths) = (vec![String::new()], Vec::new());
    for piece in format!("{tree},").split_inclusive(['{', '}', ',']) {
        let (text, mark) = piece.split_at(piece.len() - 1);
        let path = format!("{}{}", prefixes.last().unwrap(), text.trim());
        if mark == "{" {
            prefixes.push(path);
            continue;
        }
        paths.extend((!text.trim().is_empty()).then_some(path));
        prefixes.pop_if(|_| mark == "}");
    }
    paths
}

impl Crate {
    fn read(&mut self, path: &Path, name: Name) {
        if path.is_dir() {
            for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
                let stem = entry.file_stem().unwrap().to_str().unwrap().to_owned();
                let child = Some(stem).filter(|it| !["mod", "lib", "main"].contains(&&**it));
                self.read(&entry, name.iter().cloned().chain(child).collect());
            }
        } else if path.extension().is_some_and(|it| it == "rs") {
            self.add(name, &fs::read_to_string(path).unwrap());
        }
    }

    fn add(&mut self, name: Name, source: &str) {
        let code = NOT_CODE.replace_all(source, "");
        let imports = IMPORT.captures_iter(&code).flat_map(|it| flatten(&it[1])).collect();
        self.0.insert(name, Module { code: IMPORT.replace_all(&code, "").into(), imports });
    }

    /// The module that defines what `path` names in module `at`, if that is in this crate.
    fn resolve(&self, at: &Name, path: &str) -> Option<Name> {
        let mut module = at.clone();
        for segment in path.split(" as ").next()?.split("::").map(str::trim) {
            let child = [module.as_slice(), &[segment.to_owned()]].concat();
            match segment {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" | "*" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if path.starts_with(segment) => return None,
                item => return self.find(&module, item, false),
            }
        }
        Some(module)
    }

    /// The module that defines `item` of module `name`. A glob sees no private import.
    fn find(&self, name: &Name, item: &str, in_glob: bool) -> Option<Name> {
        let module = &self.0[name];
        let keywords = ["struct", "enum", "trait", "type", "fn", "const", "static", "mod"];
        let words = Vec::from_iter(module.code.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let leads_down = |path: &&String| !path.starts_with("crate") && !path.starts_with("super");
        let mut imports = module.imports.iter().filter(|path| !in_glob || leads_down(path));
        if let Some(import) = imports.find(|path| path.rsplit([':', ' ']).next() == Some(item)) {
            return self.resolve(name, import);
        } else if words.windows(2).any(|pair| keywords.contains(&pair[0]) && pair[1] == item) {
            return Some(name.clone());
        }
        let globs = module.imports.iter().filter(leads_down).filter(|path| path.ends_with('*'));
        let children = globs.filter_map(|path| self.resolve(name, path));
        children.filter(|child| child != name).find_map(|child| self.find(&child, item, true))
    }

    /// Each use of a module by a sibling that is part of a circle, as `a -> b`.
    fn circles(&self) -> Vec<String> {
        let mut uses = BTreeSet::new();
        for (name, module) in &self.0 {
            let inline = INLINE_PATH.find_iter(&module.code).map(|it| it.as_str());
            for used in inline
                .chain(module.imports.iter().map(String::as_str))
                .filter_map(|it| self.resolve(name, it))
            {
                let fork = name.iter().zip(&used).position(|(a, b)| a != b);
                uses.extend(fork.map(|at| (name[..=at].join("::"), used[..=at].join("::"))));
            }
        }
        // What uses nothing, or is used by nothing, is in no circle.
        loop {
            let (users, used): (BTreeSet<_>, BTreeSet<_>) = uses.iter().cloned().unzip();
            if uses.extract_if(.., |(a, b)| !used.contains(a) || !users.contains(b)).count() == 0 {
                return uses.iter().map(|(a, b)| format!("{a} -> {b}")).collect();
            }
        }
    }
}

#[test]
fn no_modules_use_each_other_in_a_circle() {
    for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap() {
        let (folder, mut modules) = (folder.unwrap().path(), Crate(BTreeMap::new()));
        modules.read(&folder.join("src"), Name::new());
        assert_eq!(modules.circles(), [""; 0], "in {}", folder.display());
    }
}

#[test]
fn a_circle_is_found_through_re_exports() {
    let mut modules = Crate(BTreeMap::new());
    for (name, source) in [
        ("", "pub use a::*; pub use b::B;"),
        ("a", "pub use inner::A;"),
        ("a inner", "use crate::{B, c::{C}}; pub struct A;"),
        ("b", "pub struct B(crate::A);"),
        ("c", "pub struct C; // crate::A"),
    ] {
        modules.add(name.split_whitespace().map(str::to_owned).collect(), source);
    }
    assert_eq!(modules.circles(), ["a -> b", "b -> a"]);
}
