//! `changes`, on either database.

use kollect_answers::{Question, changes};
use kollect_engine::{Coverage, CoverageState, Gap, reason};

use crate::fleet::{Fleet, lines, minute};

const MEMBERS: &str = "time after name change changes by";

async fn listed(question: &Question, since: i64, with_pods: bool) -> Vec<String> {
    lines(&changes(question, minute(since), with_pods).await.unwrap().rows, MEMBERS)
}

#[tokio::test]
async fn a_rollout_and_its_rollback_are_two_lines_and_pods_come_and_go_unseen() {
    for fleet in Fleet::both() {
        for (number, objects) in [
            (0, "Deployment/web by:helm it=web:1; Deployment/old it=old:1"),
            (
                10,
                "Deployment/web by:kubectl-set it=web:2 log=log:1; ReplicaSet/r <Deployment/web; Pod/p it=web:2",
            ),
            (
                11,
                "Deployment/web by:argo it=web:2 log=log:1; ReplicaSet/r <Deployment/web; Pod/p it=web:2#a",
            ),
            (20, "Deployment/web by:argo it=web:1 log=log:1; Pod/p it=web:2#b"),
            (
                30,
                "Deployment/web by:argo label:team=till it=web:1 log=log:1; ops:Deployment/new it=new:1",
            ),
        ] {
            fleet.export("east", number, objects).await;
        }
        let all = [
            "10 - old removed [containers[it].image old:1>-] -",
            "10 - web changed [containers[it].image web:1>web:2,containers[log].image ->log:1] kubectl-set",
            "20 - web changed [containers[it].image web:2>web:1] argo",
            "20 - p changed [containers[it].digest a>b] -",
            "30 - new added [containers[it].image ->new:1] -",
            "30 - web changed [labels.team ->till,team ->till] -",
        ];
        assert_eq!(listed(&fleet.question, 0, false).await, all);
        assert_eq!(listed(&fleet.at(20), 10, false).await, all[2..4]);
        let mut narrow = Question { teams: vec!["till".into()], ..fleet.question.clone() };
        assert_eq!(listed(&narrow, 0, false).await, all[5..]);
        (narrow.teams, narrow.source.namespace) = (Vec::new(), Some("ops".into()));
        assert_eq!(listed(&narrow, 0, false).await, all[4..5]);
        let with_pods = changes(&fleet.at(11), minute(0), true).await.unwrap();
        let expected = ["old removed", "web changed", "p added", "r added", "p changed"];
        assert_eq!(lines(&with_pods.rows, "name change"), expected);
        assert!(with_pods.coverage.is_whole());

        // Neither the first export nor the end of an inventory changes the cluster.
        fleet.sink("east", "kollect-system/containers").retract(minute(40)).await.unwrap();
        let answered = changes(&fleet.question, minute(-5), false).await.unwrap();
        assert_eq!(lines(&answered.rows, MEMBERS), all);
        let notes = answered.coverage.notes.concat();
        assert!(
            notes.contains("added: east at 2020-01-01T00:00:00Z")
                && notes.ends_with("removed: east"),
            "{notes}"
        );
    }
}

#[tokio::test]
async fn a_change_in_a_gap_or_between_samples_says_when_the_old_value_was_confirmed() {
    let objects =
        |shop, ops| format!("Deployment/web it=web:{shop}; ops:Deployment/log it=log:{ops}");
    let sample = |it: &mut Coverage| *it = it.clone().as_sample();
    let cut_off =
        |it: &mut Coverage| (it.state, it.confirmed_at) = (CoverageState::Stale, Some(minute(5)));
    let refused = |it: &mut Coverage| {
        it.add_gap(Gap { namespace: Some("ops".into()), ..Gap::new(reason::SCOPE_FORBIDDEN, "") });
    };
    for fleet in Fleet::both() {
        fleet.export_as("cron", 0, &objects(1, 1), sample).await;
        fleet.export_as("cron", 10, &objects(1, 1), sample).await;
        fleet.export_as("cron", 20, &objects(2, 1), sample).await;
        for cluster in ["lost", "refused"] {
            fleet.export(cluster, 0, &objects(1, 1)).await;
            fleet.export(cluster, 5, &objects(1, 1)).await;
        }
        fleet.export_as("lost", 10, &objects(1, 1), cut_off).await;
        fleet.export_as("refused", 10, &objects(1, 1), refused).await;
        for cluster in ["lost", "refused"] {
            fleet.export(cluster, 20, &objects(2, 2)).await;
            fleet.export(cluster, 30, &objects(3, 2)).await;
        }

        let answered = changes(&fleet.question, minute(15), false).await.unwrap();
        assert_eq!(
            lines(&answered.rows, "cluster name time after"),
            [
                "cron web 20 10",
                "lost log 20 5",
                "lost web 20 5",
                "refused log 20 5",
                "refused web 20 -",
                "lost web 30 -",
                "refused web 30 -",
            ]
        );
        let summary = "lost had a gap in that time; refused had a gap in that time";
        assert_eq!(answered.coverage.summary().unwrap(), summary);
        // These were stored later, and may have happened by then.
        let early = changes(&fleet.at(12), minute(11), false).await.unwrap().rows;
        assert_eq!(
            lines(&early, "cluster name"),
            ["cron web", "lost log", "lost web", "refused log"]
        );
        let mut shop = fleet.question.clone();
        shop.source.namespace = Some("shop".into());
        let covered = changes(&shop, minute(15), false).await.unwrap().coverage;
        assert_eq!(covered.summary().unwrap(), "lost had a gap in that time");
        assert!(changes(&shop, minute(20), false).await.unwrap().coverage.is_whole());
    }
}

#[tokio::test]
async fn a_team_sees_a_workload_leave_and_nothing_is_told_of_a_time_that_has_expired() {
    for fleet in Fleet::both() {
        for (number, team) in [(0, "a"), (10, "b"), (20, "c")] {
            fleet
                .export("east", number, &format!("Deployment/web label:team={team} it=web:1"))
                .await;
        }
        let former = Question { teams: vec!["a".into()], ..fleet.question.clone() };
        assert_eq!(
            listed(&former, 5, false).await,
            ["10 - web changed [labels.team a>b,team a>b] -"]
        );

        let fleet = Fleet { retention: Some("15m"), ..fleet };
        fleet.export("east", 30, "Deployment/web label:team=c it=web:1").await;
        let answered = changes(&fleet.question, minute(5), false).await.unwrap();
        assert_eq!(lines(&answered.rows, "time change"), ["20 changed"]);
        let cause = answered.coverage.first_cause().unwrap();
        assert!(cause.contains("the history before 2020-01-01T00:15:00Z has expired"), "{cause}");
    }
}

#[tokio::test]
async fn what_a_writer_stored_before_it_was_killed_is_not_in_its_gap() {
    for mut fleet in Fleet::both() {
        fleet.started = Some(minute(0));
        fleet.export("east", 0, "Deployment/web it=web:1").await;
        let lagging = |it: &mut Coverage| it.confirmed_at = Some(minute(5));
        fleet.export_as("east", 10, "Deployment/web it=web:2", lagging).await;
        fleet.started = Some(minute(20));
        fleet.export("east", 20, "Deployment/web it=web:3").await;
        let answered = changes(&fleet.question, minute(1), false).await.unwrap();
        assert_eq!(lines(&answered.rows, "time after"), ["10 -", "20 5"]);
        assert!(!answered.coverage.is_whole());
    }
}

#[tokio::test]
async fn past_a_limit_the_newest_are_kept_and_the_answer_is_not_whole() {
    for fleet in Fleet::both() {
        for number in 0..7 {
            fleet.export("east", number, &format!("Deployment/web it=web:{number}")).await;
        }
        let question = Question { most_rows: Some(4), ..fleet.question.clone() };
        let found = changes(&question, minute(0), false).await.unwrap();
        assert_eq!(lines(&found.rows, "time"), ["3", "4", "5", "6"]);
        assert_eq!(
            (found.coverage.dropped_until, found.coverage.is_whole()),
            (Some(minute(2)), false)
        );
    }
}
