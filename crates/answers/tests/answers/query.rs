//! SQL on a fresh collection of manifests.

use std::ops::ControlFlow;
use std::sync::mpsc;

use kollect_answers::Question;
use kollect_answers::query::{list_views, query};
use kollect_sinks::Answer;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{services, source};

/// The rows of an answer about two Services, which must be whole.
async fn rows(sql: Option<&str>) -> anyhow::Result<Vec<Value>> {
    let folder = TempDir::new().unwrap();
    let file = services(&folder, "objects.json", &[("web", "NodePort"), ("db", "ClusterIP")]);
    let question = Question { source: source(vec![file]), ..Question::default() };
    let (sender, rows) = mpsc::channel();
    let listener = move |answer| {
        if let Answer::Row(cells) = answer {
            sender.send(Value::Array(cells)).unwrap();
        }
        ControlFlow::Continue(())
    };
    match sql {
        Some(sql) => assert!(query(&question, sql, Box::new(listener)).await?.unwrap().is_whole()),
        None => list_views(&question, Box::new(listener)).await?,
    }
    Ok(rows.try_iter().collect())
}

#[tokio::test]
async fn a_target_is_a_view_with_a_column_per_attribute() {
    let rows = rows(Some("SELECT name, type FROM services ORDER BY 1")).await.unwrap();
    assert_eq!(rows, [json!(["db", "ClusterIP"]), json!(["web", "NodePort"])]);
}

#[tokio::test]
async fn without_sql_the_answer_lists_the_views() {
    let rows = rows(None).await.unwrap();
    assert!(rows.iter().any(|row| row[0] == "services" && row[1] == "type"), "{rows:?}");
}

#[tokio::test]
async fn a_statement_that_writes_is_refused() {
    assert!(rows(Some("DELETE FROM inventory_items")).await.is_err());
}
