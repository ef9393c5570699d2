//! Folder trees, with all else that is in them.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::time::SystemTime;

use kollect_source::files::{Input, fingerprint};

use super::{Folder, names, pod, pod_yaml, read_path};

#[test]
fn manifests_are_read_in_name_order_and_other_files_passed_over() {
    let folder = Folder::new();
    folder.write("c.YML", pod("c").to_string());
    folder.write("b/deep/x.ndjson", pod("b").to_string());
    folder.write("a.yaml", pod_yaml("a"));
    for (name, content) in [
        ("README.md", "# Title: {"),
        ("Chart.yaml", "apiVersion: v2\nname: shop\n"),
        ("values.yaml", "kind: DaemonSet\nitems: [1]\n"),
        ("values-prod.yaml", ""),
        ("kustomization.yaml", "kind: Kustomization\nresources: [a.yaml]\n"),
        ("patch.yaml", "- {op: remove, path: /spec}\n"),
        ("comments.yaml", "# nothing yet\n"),
        ("package.json", r#"{"name": "shop"}"#),
        ("numbers.json", "[1, 2]"),
        (".git/x.yaml", "{"),
        (".hidden.yaml", "{"),
    ] {
        folder.write(name, content);
    }
    let (documents, summary) = folder.read().unwrap();
    assert_eq!(names(&documents), ["a", "b", "c"]);
    assert_eq!((summary.lists, summary.warnings), (0, vec![]));
}

#[test]
fn a_damaged_manifest_fails_the_folder() {
    let half_foreign = format!("{}---\napiVer", pod_yaml("a"));
    for (name, content, expected) in [
        ("x.yaml", "a: 1\nb: c: d\n", "x.yaml:2: invalid YAML"),
        ("x.yaml", "kind: Pod\n", "x.yaml:1: this object has a kind but no apiVersion"),
        ("values.yaml", "kind: Pod\nmetadata: {name: a}", "values.yaml:1: this object has a kind"),
        ("x.yaml", "apiVersion: v1\ndata: {}\n", "x.yaml:1: this object has no kind"),
        ("x.yaml", &half_foreign, "x.yaml:6: this is not a Kubernetes object"),
        ("x.json", "", "x.json:1: the JSON ends too early"),
        ("x.json", "error: timed out", "x.json:1: this is not a Kubernetes object"),
        ("x.json", r#"{"a": tru}"#, "x.json:1: invalid JSON"),
    ] {
        let folder = Folder::new();
        folder.write("good.yaml", pod_yaml("a"));
        folder.write(name, content);
        let error = folder.read().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn links_are_followed_and_each_file_is_read_once() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    folder.write("..2026/a.yaml", pod_yaml("a"));
    elsewhere.write("b.yaml", pod_yaml("b"));
    for (target, link) in [
        ("..2026".into(), "..data"),
        ("..data/a.yaml".into(), "a.yaml"),
        ("a.yaml".into(), "again.yaml"),
        (elsewhere.path(""), "b"),
        (elsewhere.path(""), "b-again"),
        (".".into(), "loop"),
        ("nowhere".into(), ".#a.yaml"),
        ("itself".into(), "itself"),
    ] {
        symlink(target, folder.path(link)).unwrap();
    }
    let (documents, summary) = folder.read().unwrap();
    assert_eq!(names(&documents), ["a", "b"]);
    assert_eq!(summary.warnings.len(), 1);
    assert!(summary.warnings[0].contains("itself: passed over"));

    symlink("nowhere", folder.path("gone.yaml")).unwrap();
    assert!(folder.read().unwrap_err().to_string().contains("gone.yaml: No such file"));
}

#[test]
fn a_missing_path_is_named() {
    let error = read_path(&Folder::new().path("typo")).unwrap_err().to_string();
    assert!(error.starts_with("cannot read ") && error.contains("typo: No such file"), "{error}");
}

#[test]
fn the_fingerprint_changes_only_with_what_would_be_read() {
    let folder = Folder::new();
    let file = folder.write("a.yaml", pod_yaml("a"));
    let inputs = [Input::Path(folder.path(""))];
    let mut last = fingerprint(&inputs).unwrap();
    let mut changed = || std::mem::replace(&mut last, fingerprint(&inputs).unwrap()) != last;
    let backdate = || File::open(&file).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    folder.write("README.md", "text");
    folder.write(".git/x.json", "{}");
    assert!(!changed());
    backdate();
    assert!(changed());
    folder.write("a.yaml", pod_yaml("longer"));
    backdate();
    assert!(changed());
    fs::rename(&file, folder.path("b.yaml")).unwrap();
    assert!(changed());
    fs::remove_file(folder.path("b.yaml")).unwrap();
    assert!(changed());
}
