//! Decoding fewer fields never changes a result.

use fastrand::Rng;
use kollect_extract::{Extractor, ExtractorSpec, Fields, Include, SecretAccess};
use serde_json::{Value, json};

use crate::support::{decoded, deployment, export, exporting, pick, profile, run};

/// Few keys, so that expressions often find something, and of any type.
const KEYS: [&str; 4] = ["a", "b", "spec", "data"];

fn tree(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 3 } else { 10 }) {
        0 => json!(rng.u8(..3)),
        1 => json!(pick(rng, &KEYS)),
        2 => json!(rng.bool().then(|| rng.bool())),
        3..6 => (0..rng.u8(..3)).map(|_| tree(rng, depth - 1)).collect(),
        _ => map(rng, depth - 1),
    }
}

fn map(rng: &mut Rng, depth: u8) -> Value {
    let keys: Vec<&str> = KEYS.into_iter().chain(["a.b"]).filter(|_| rng.u8(..5) > 0).collect();
    keys.into_iter().map(|key| (key, tree(rng, depth))).collect()
}

/// Fills a form: `K` with a key, and `#` with what `inner` gives.
fn fill(rng: &mut Rng, forms: &[&str], inner: impl Fn(&mut Rng) -> String) -> String {
    let form = pick(rng, forms);
    let part = |c| match c {
        'K' => pick(rng, &KEYS).to_owned(),
        '#' => inner(rng),
        _ => c.to_string(),
    };
    form.chars().map(part).collect()
}

fn jsonpath(rng: &mut Rng, depth: u8) -> String {
    let forms = [
        ".K#",
        ".K#",
        ".K#",
        ".K",
        "['a.b']#",
        "['K','K']#",
        "[0]#",
        "[*]#",
        ".*#",
        ".K..K#",
        ".K[?(@#)]#",
        ".K[?(@#==1)]#",
        ".K[?(@.K!=@#)]",
    ];
    if depth == 0 { String::new() } else { fill(rng, &forms, |rng| jsonpath(rng, depth - 1)) }
}

fn cel(rng: &mut Rng, depth: u8) -> String {
    let leaves = ["object", "object.K", "object.K.K", "x", "x", "x.K", "x.K"];
    let forms = [
        "#.K",
        "#.K",
        "#['K']",
        "#[0]",
        "#[#]",
        "#.?K.orValue(#)",
        "#[?0].orValue(#)",
        "has(#.K)",
        "size(#)",
        "type(#)",
        "dyn(#)",
        "('K' in #)",
        "(# in #)",
        "(# == #)",
        "(# == null)",
        "(# + #)",
        "[#, #]",
        "{'a': #}",
        "(has(#.K) ? # : #)",
        "(# == 1 || # == 2)",
        "#.map(x, #)",
        "#.map(x, size(x))",
        "#.filter(x, has(#.K))",
        "#.exists(x, # == 1)",
        "#.all(x, x != 'b')",
        "#.transformList(i, x, #)",
        "#.transformMap(i, x, #)",
        "#.sortBy(x, size(#))",
        "cel.bind(x, #, #)",
        "#.?K.optMap(x, #).orValue(0)",
        "[#].flatten()",
        "#.reverse()",
        "#.first().value()",
        "size(#.last().value())",
        "#.distinct()",
        "[?#.?K]",
        "[#.?K, #.?K].unwrapOpt()",
    ];
    fill(rng, if depth == 0 { &leaves } else { &forms }, |rng| {
        let depth = rng.u8(..depth);
        cel(rng, depth)
    })
}

fn spec(rng: &mut Rng) -> ExtractorSpec {
    match rng.u8(..10) {
        0 => {
            let mut export = export(Include::SpecOnly);
            export.json_paths = vec![format!("$.spec{}", jsonpath(rng, 2))];
            export.cel = vec![format!("cel.bind(x, value, key == 'a' && {} == 1)", cel(rng, 2))];
            exporting(export)
        }
        1 => profile(&format!("{{range {}}}{{@{}}},{{end}}", jsonpath(rng, 2), jsonpath(rng, 2))),
        2..5 => profile(&format!("{{{}}}", jsonpath(rng, 3))),
        _ => profile(&format!("cel:cel.bind(x, object.spec, {})", cel(rng, 3))),
    }
}

#[test]
fn own_fields_a_union_of_fields_and_the_whole_object_give_the_same_result() {
    let mut rng = Rng::with_seed(11);
    let objects: Vec<Value> = (0..100).map(|_| map(&mut rng, 3)).collect();
    let (mut values, mut narrow) = (0, 0);
    for _ in 0..250 {
        let specs: Vec<ExtractorSpec> = (0..4).map(|_| spec(&mut rng)).collect();
        let compile =
            |spec| Extractor::compile(spec).unwrap_or_else(|errors| panic!("{spec:?}: {errors:?}"));
        let extractors: Vec<Extractor> = specs.iter().map(compile).collect();
        let mut union = Fields::default();
        extractors.iter().for_each(|extractor| union.merge(extractor.fields()));
        for (spec, extractor) in specs.iter().zip(&extractors) {
            narrow += usize::from(*extractor.fields() != Fields::everything());
            for _ in 0..10 {
                let object = &objects[rng.usize(..objects.len())];
                let access =
                    if rng.u8(..4) == 0 { SecretAccess::Guarded } else { SecretAccess::NotSecret };
                let whole = run(extractor, object, access);
                values += usize::from(whole.as_ref().is_ok_and(|row| !row["a"].is_null()));
                let own = decoded(extractor.fields(), object);
                assert_eq!(own, extractor.fields().project(object), "{spec:?} on {object}");
                for pruned in [own, union.project(object)] {
                    assert_eq!(run(extractor, &pruned, access), whole, "{spec:?} on {object}");
                }
            }
        }
    }
    assert!(values > 2000 && narrow > 700, "only {values} values and {narrow} narrow profiles");
}

#[test]
fn only_the_fields_read_inside_a_list_are_decoded() {
    let images = json!({
        "kind": "Deployment",
        "spec": {"containers": [{"image": "shop/api:1.2.3"}, {"image": "mesh/proxy:v2"}]}
    });
    for path in [
        "$.spec.containers[*].image",
        "cel:object.spec.containers.map(c, c.image)",
        "cel:object.spec.containers.filter(c, has(c.image))[0].image.split(':')",
        "cel:object.?spec.containers.orValue([]).exists(c, c.image.endsWith(':latest'))",
    ] {
        let extractor = Extractor::compile(&profile(path)).unwrap();
        assert_eq!(decoded(extractor.fields(), &deployment()), images, "{path}");
    }
}

#[test]
fn counting_a_maps_keys_decodes_none_of_its_values() {
    let extractor = Extractor::compile(&profile("cel:size(object.data)")).unwrap();
    let pruned = decoded(extractor.fields(), &json!({"data": {"a": "large", "b": "larger"}}));
    assert_eq!(pruned, json!({"data": {"a": null, "b": null}}));
}
