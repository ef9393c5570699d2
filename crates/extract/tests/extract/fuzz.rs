//! Seeded mutations of valid input. Each parser must answer, never panic.

use fastrand::Rng;
use kollect_extract::{
    Extractor, ExtractorSpec, Fields, Include, ResourceExport, SecretAccess, write_canonical,
};
use serde_json::{Value, json};

use crate::support::{deployment, export, exporting, pick, profile, row, run};
use crate::{cel, helm};

const PATHS: [&str; 7] = [
    "$.spec.containers[?(@.name==\"a\\u00e9\\x41\\101\")].ports[-1:2:1].port",
    "{range .spec.containers[*]}{.name}{'\\t'}{..port}{end}",
    r"{.metadata.labels.app\.kubernetes\.io/name}",
    "metadata['labels', \"a.b\"].*",
    "$.spec.containers[0,1].ports[?(@.port >= 80.5)]",
    "$..containers[?(@.ports[?(@.port)])]",
    "helm:release.chart.metadata.name",
];

fn mutate(rng: &mut Rng, seed: &str) -> String {
    const SPLICES: [&str; 8] = [
        "9223372036854775807",
        "-9223372036854775808",
        "99999999999999999999999999999999999999",
        "..",
        "[?(",
        "e-",
        r"\u",
        "null",
    ];
    let alphabet: Vec<char> = "{}[]()'\"\\.,:*?@$!<>=&|~-+%/ \n\0é😀019aZ".chars().collect();
    let mut text: Vec<char> = seed.chars().collect();
    for _ in 0..rng.u8(1..3) {
        let at = rng.usize(..=text.len());
        let end = text.len().min(at + rng.usize(..3));
        let new: Vec<char> = match rng.u8(..5) {
            0 => Vec::new(),
            1 => pick(rng, &SPLICES).chars().collect(),
            2 => text[rng.usize(..=at)..at].to_vec(),
            _ => vec![alphabet[rng.usize(..alphabet.len())]],
        };
        text.splice(at..end, new);
    }
    text.into_iter().collect()
}

/// Runs the profiles that compile, and checks that there were some of each sort.
fn survive(rounds: usize, mut generate: impl FnMut(&mut Rng) -> ExtractorSpec) {
    let (mut rng, object, mut compiled) = (Rng::with_seed(3), deployment(), 0);
    for _ in 0..rounds {
        let spec = generate(&mut rng);
        match Extractor::compile(&spec) {
            Ok(extractor) => {
                compiled += 1;
                let run = |object| run(&extractor, object, SecretAccess::NotSecret);
                assert_eq!(run(&extractor.fields().project(&object)), run(&object), "{spec:?}");
            }
            Err(errors) => assert!(!errors[0].message.contains("parser failed"), "{spec:?}"),
        }
    }
    assert!((rounds / 20..rounds).contains(&compiled), "{compiled} of {rounds} compiled");
}

#[test]
fn mutated_paths_compile_or_are_refused() {
    survive(10_000, |rng| {
        let seed = pick(rng, &PATHS);
        profile(&mutate(rng, seed))
    });
}

#[test]
fn mutated_prune_rules_compile_or_are_refused() {
    survive(3000, |rng| {
        let seed = pick(rng, &PATHS);
        let (json_paths, json_pointers) =
            (vec![mutate(rng, seed)], vec![mutate(rng, "/spec/containers/0/a~1b~0")]);
        exporting(ResourceExport { json_paths, json_pointers, ..export(Include::All) })
    });
}

#[test]
fn mutated_cel_compiles_or_is_refused() {
    let seeds: Vec<&str> = cel::lines(cel::TRUE).flat_map(|line| line.split(" && ")).collect();
    survive(2000, |rng| {
        let seed = pick(rng, &seeds);
        profile(&format!("cel:{}", mutate(rng, seed)))
    });
}

#[test]
fn cel_functions_parse_or_refuse_mutated_text() {
    let mut rng = Rng::with_seed(5);
    for (expression, seed) in [
        ("quantity(#).add(quantity(#))", "-1.5e3"),
        ("quantity(#)", "1.5Ei"),
        ("timestamp(0) - duration(#)", "-1h2.5m3us"),
        ("[timestamp(#), timestamp(#).getHours('Asia/Tokyo')]", "9999-12-31T23:59:59.5+01:00"),
        ("timestamp(0).getHours(#)", "-05:30"),
        (
            "[url(#).getHostname(), url(#).getEscapedPath(), url(#).getQuery()]",
            "https://u@[::1]:8/a%20?b=c#d",
        ),
        ("cidr(#).masked()", "2001:db8::1/64"),
        ("semver(#, true).major()", "v1.02.3-rc.1+b"),
        ("#.findAll(#)", r"^\Qa\E[]\w[:alpha:]-]{1,2}\p{L}"),
        ("#.format([1.5, -2, 'é'])", "%.2f %x %s %%"),
        ("[#.lastIndexOf('é', 2), #.substring(1, 3), #.split('', 2)]", "aéé"),
    ] {
        let extractor = Extractor::compile(&profile(&format!(
            "cel:{}",
            expression.replace('#', "object.text")
        )))
        .unwrap();
        let parses =
            |text: &str| run(&extractor, &json!({"text": text}), SecretAccess::NotSecret).is_ok();
        assert!(parses(seed), "{expression}");
        let parsed = (0..500).filter(|_| parses(&mutate(&mut rng, seed))).count();
        assert!((1..500).contains(&parsed), "{expression}: {parsed}");
    }
}

#[test]
fn mutated_json_decodes_and_encodes_as_serde_json_reads_it() {
    let (mut rng, seed) = (Rng::with_seed(9), deployment().to_string());
    for _ in 0..2000 {
        let text = mutate(&mut rng, &seed);
        let expected = serde_json::from_str(&text).ok().filter(Value::is_object);
        assert_eq!(Fields::everything().decode(text.as_bytes()).ok(), expected, "{text}");
        let mut encoded = Vec::new();
        write_canonical(&mut encoded, &json!(text));
        assert_eq!(serde_json::from_slice::<String>(&encoded).unwrap(), text);
    }
}

#[test]
fn a_mutated_helm_release_gives_the_true_value_or_an_error() {
    let (mut rng, seed) = (Rng::with_seed(13), helm::gzip(&helm::release()));
    for _ in 0..300 {
        let mut bytes = seed.clone();
        bytes[rng.usize(..seed.len())] = rng.u8(..);
        let outcome =
            row(&profile("helm:release.revision"), &helm::stored(&bytes), SecretAccess::Guarded);
        assert!(outcome.is_err() || outcome == Ok(json!({"a": 7})), "{outcome:?}");
    }
}
