//! Comparing two sets of manifests.

use kollect_answers::Question;
use kollect_answers::diff::{Difference, Report, Request};
use kollect_runtime::difference::Verdict;
use tempfile::TempDir;

use crate::{services, source};

fn request(folder: &TempDir, before: &[(&str, &str)], after: &[(&str, &str)]) -> Request {
    let side = |file, objects| format!("from:{}", services(folder, file, objects).display());
    let sides = [side("before.json", before), side("after.json", after)];
    let question = Question { source: source(Vec::new()), ..Question::default() };
    Request { sides, question, ..Request::default() }
}

async fn diff(request: &Request) -> (Report, Vec<Difference>) {
    kollect_answers::diff::diff(request, Vec::new(), Vec::push).await.unwrap()
}

#[tokio::test]
async fn added_removed_and_changed_rows_come_in_the_order_of_their_objects() {
    let folder = TempDir::new().unwrap();
    let before = [("same", "ClusterIP"), ("edited", "ClusterIP"), ("gone", "ClusterIP")];
    let after = [("same", "ClusterIP"), ("edited", "NodePort"), ("new", "ClusterIP")];
    let (report, differences) = diff(&request(&folder, &before, &after)).await;

    let found = differences.iter().map(|it| (it.row.object().name(), it.kind()));
    assert_eq!(
        Vec::from_iter(found),
        [("edited", "changed"), ("gone", "removed"), ("new", "added")]
    );
    assert_eq!((report.verdict(), report.counts.equal), (Verdict::Different, 1));
    let change = &differences[0].changes[0];
    assert_eq!((change.path.as_str(), &change.after), ("type", &Some("NodePort".into())));
}

#[tokio::test]
async fn an_ignored_attribute_makes_no_difference() {
    let folder = TempDir::new().unwrap();
    let mut request = request(&folder, &[("web", "ClusterIP")], &[("web", "NodePort")]);
    request.ignored = vec!["type".to_owned()];
    assert_eq!(diff(&request).await.0.verdict(), Verdict::Equal);
}

#[tokio::test]
async fn a_namespace_without_rows_does_not_pass_for_equal() {
    let folder = TempDir::new().unwrap();
    let mut request = request(&folder, &[], &[]);
    request.question.source.namespace = Some("mistyped".to_owned());
    assert_eq!(diff(&request).await.0.verdict(), Verdict::Unknown);
}

#[tokio::test]
async fn a_target_that_the_sides_lack_does_not_pass_for_equal() {
    let folder = TempDir::new().unwrap();
    let mut request = request(&folder, &[("web", "ClusterIP")], &[("web", "NodePort")]);
    request.question.targets = vec!["mistyped".to_owned()];
    let (report, differences) = diff(&request).await;
    assert_eq!((report.verdict(), differences.len()), (Verdict::Unknown, 0));
    assert_eq!(report.coverage[0].summary().unwrap(), "the source lacks target mistyped");
}
