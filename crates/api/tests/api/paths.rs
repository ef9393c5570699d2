use kollect_api::{PathError, PathValues, render_path};

const VALUES: PathValues<'_> =
    PathValues { cluster: "", namespace: "shop", name: "all", generation: 4, extension: ".yaml" };

#[test]
fn placeholders_are_filled_in() {
    for (template, path) in [
        ("", "inventory/shop/all.yaml"),
        ("{cluster}/{namespace}/{name}-{generation}{extension}", "default/shop/all-4.yaml"),
        ("./a//{name}/", "a/all"),
        ("{Name}/{{name}}/{}/é{", "{Name}/{all}/{}/é{"),
        (".github/{name}.git", ".github/all.git"),
    ] {
        assert_eq!(render_path(template, &VALUES).as_deref(), Ok(path));
    }
}

#[test]
fn a_value_is_trimmed_but_never_expanded_again() {
    let values = PathValues { cluster: " {name} ", ..VALUES };
    assert_eq!(render_path("{cluster}/{name}", &values).as_deref(), Ok("{name}/all"));
}

#[test]
fn a_path_cannot_leave_the_destination_or_enter_its_records() {
    let refusal =
        |template, cluster| render_path(template, &PathValues { cluster, ..VALUES }).unwrap_err();
    assert!(matches!(refusal("/{name}", ""), PathError::Escapes(_)));
    assert!(matches!(refusal("{cluster}/{name}", "a/../.."), PathError::Escapes(_)));
    assert!(matches!(refusal(".{cluster}/{name}", "."), PathError::Escapes(_)));
    assert!(matches!(refusal("{cluster}", "a\nb"), PathError::BadCharacter(_)));
    assert!(matches!(refusal("a\\{name}", ""), PathError::BadCharacter(_)));
    for folder in [".git", ".GIT", "a/.git", ".git.", "git~1", ".kollect"] {
        assert!(matches!(refusal("{cluster}/{name}", folder), PathError::Reserved(_)), "{folder}");
    }
    assert_eq!(refusal("./", ""), PathError::Empty);
    assert_eq!(refusal("{team}", ""), PathError::UnknownPlaceholder("team".into()));
    assert_eq!(render_path(&"{name}".repeat(2000), &VALUES), Err(PathError::TooLong));
}
