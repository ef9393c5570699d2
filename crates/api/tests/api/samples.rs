use kollect_api::Limits;

use crate::support::*;

#[test]
fn the_go_operators_samples_are_valid_but_for_its_two_broken_ones() {
    let Some(samples) = samples() else { return };
    assert!(samples.len() > 50);
    for (file, manifest) in samples.iter().flat_map(|(f, all)| all.iter().map(move |m| (f, m))) {
        let review = review(manifest, &Limits::default());
        if file == SAMPLE_WITHOUT_TYPE {
            assert_eq!(review.err().unwrap().to_string(), "spec.type: is required");
            continue;
        }
        let review = review.unwrap_or_else(|error| panic!("{file}: {error}"));
        let unknown = if file == SAMPLE_WITH_UNKNOWN_FIELD { "spec.sinkRefs" } else { "" };
        assert_eq!(fields(&review.unknown_fields).join(" "), unknown, "{file}");
        assert_eq!(review.verdict.errors, [], "{file}");

        let again = crate::support::review(&review.written_back, &Limits::default()).unwrap();
        assert_eq!(again.written_back, review.written_back, "{file}");
        assert_eq!(again.unknown_fields, [], "{file}");
    }
}
