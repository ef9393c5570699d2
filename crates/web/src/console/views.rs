//! The answer behind each view, but for rows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kollect_answers::containers::{ImageUse, VersionsRequest, versions, where_is};
use kollect_answers::store::{Field, Filter, Gathering, Page};
use kollect_answers::{CoverageSpan, ObjectChange, causes, changes, coverage_spans, source_json};
use kollect_engine::{CoverageState, SourceCoverage};
use kollect_sinks::{ContainerQuery, ContainerRow, Search, When};
use serde_json::{Value, json};

use super::request::Request;
use super::rows;
use super::view::View;
use crate::sheet::{Line, Sheet};

/// The number of bars in the timeline's chart.
const BARS: usize = 60;

pub(super) async fn answer(request: Request) -> anyhow::Result<Sheet> {
    match request.view {
        View::About => about(&request).await,
        View::Search | View::Workload => search(&request).await,
        View::Versions => matrix(&request).await,
        View::Timeline | View::History => timeline(&request).await,
        View::Names => names(&request).await,
        View::Rows => rows::page(&request).await,
        View::Counts => rows::counts(&request).await,
        View::Fleet => fleet(&request).await,
    }
}

async fn about(request: &Request) -> anyhow::Result<Sheet> {
    let covered = request.covered().await?;
    // A store without history refuses even a question that no version answers.
    let (nothing, past) =
        (Filter::default().with(Field::Uid, [""; 0]), &request.opened.stores.past);
    let has_past = match request.opened.is_live {
        true => request.opened.has_past,
        false => past.versions(&nothing, &Page::default()).await.is_ok(),
    };
    let targets = covered.sources.iter().map(|it| &it.target).filter(|it| !it.is_empty());
    let head = json!({
        "coverage": request.coverage_json(&covered),
        "clusters": covered.clusters(),
        "targets": BTreeSet::from_iter(targets),
        "hasOverview": request.opened.has_overview,
        "isLive": request.opened.is_live,
        "hasPast": has_past,
    });
    Ok(Sheet::new(&head, &[], []))
}

async fn search(request: &Request) -> anyhow::Result<Sheet> {
    let found = where_is(&request.question, &request.image).await?;
    let mut tags = BTreeMap::<_, usize>::new();
    for row in &found.rows {
        *tags.entry(row.tag.as_deref().unwrap_or_default()).or_default() += 1;
    }
    let head = json!({"coverage": request.coverage_json(&found.coverage), "summary": found.summary, "tags": tags});
    let pods = (request.view == View::Workload).then_some("podNames");
    let titles = Vec::from_iter(ImageUse::MEMBERS.into_iter().chain(pods));
    let line = |row: &ImageUse| {
        Line::new(row)
            .found_by(&[&format!("tag={};", row.tag.as_deref().unwrap_or_default())], false)
    };
    Ok(Sheet::new(&head, &titles, found.rows.iter().map(line)))
}

async fn matrix(request: &Request) -> anyhow::Result<Sheet> {
    const LEADING: [&str; 5] = ["namespace", "kind", "name", "repository", "skew"];
    let wanted = VersionsRequest { by: request.columns.clone(), ..VersionsRequest::default() };
    let matrix = versions(&request.question, &wanted).await?;
    let (found, columns) = (matrix.answered, matrix.columns);
    let head = json!({
        "coverage": request.coverage_json(&found.coverage),
        "summary": found.summary,
        "columns": Vec::from_iter(columns.iter().map(|(name, is_whole)| json!({"name": name, "whole": is_whole}))),
    });
    let titles = Vec::from_iter(LEADING.into_iter().chain(columns.keys().map(|it| &**it)));
    let lines = found.rows.into_iter().map(|it| {
        Line::new(&it).found_by(
            &[it.namespace.as_deref().unwrap_or_default(), &it.name, &it.repository],
            it.skew,
        )
    });
    Ok(Sheet::new(&head, &titles, lines).with_record(|row, titles| {
        let cell = |column: &String| match row["versions"].get(column) {
            Some(Value::Null) => "unknown".into(),
            tags => tags.cloned().unwrap_or_default(),
        };
        LEADING
            .iter()
            .map(|it| row[it].clone())
            .chain(titles[LEADING.len()..].iter().map(cell))
            .collect()
    }))
}

async fn timeline(request: &Request) -> anyhow::Result<Sheet> {
    let Request { question, since, opened, .. } = request;
    let found = changes(question, *since, request.with_pods).await?;
    let mut head =
        json!({"coverage": request.coverage_json(&found.coverage), "summary": found.summary});
    if request.view == View::Timeline {
        let (until, mut bars) = (found.coverage.at, [0; BARS]);
        for row in &found.rows {
            let share =
                row.time.duration_since(*since).div_duration_f64(until.duration_since(*since));
            bars[((share * BARS as f64) as usize).min(BARS - 1)] += 1;
        }
        let mut gaps = coverage_spans(&*opened.stores.past, question, *since).await?;
        gaps.retain(|span| !span.state.is_whole());
        gaps.extend(found.coverage.dropped_until.map(|to| CoverageSpan {
            cluster: "not shown".to_owned(),
            state: CoverageState::Partial,
            cause: Some("there are too many changes to hold; ask about that time".to_owned()),
            from: *since,
            to,
        }));
        head["chart"] = json!({"from": since, "to": until, "bars": &bars[..], "gaps": gaps});
    }
    let line =
        |it: &ObjectChange| Line::new(it).found_by(&[&it.namespace, &it.kind, &it.name], false);
    Ok(Sheet::new(&head, &ObjectChange::MEMBERS, found.rows.iter().rev().map(line)))
}

/// The workloads that have a name, or once had it.
async fn names(request: &Request) -> anyhow::Result<Sheet> {
    let Request { question, opened, .. } = request;
    let (covered, found) = (request.covered().await?, Gathering::new(BTreeSet::new()));
    let until = When::Until(question.at.unwrap_or(Timestamp::MAX));
    let times = [(&opened.stores.present, When::Now), (&opened.stores.past, until)];
    for (store, when) in times.into_iter().skip(question.at.is_some().into()) {
        let (search, all) = (Search::Names([request.name.clone()].into()), found.clone());
        let query = ContainerQuery {
            filter: question.filter(),
            when,
            search,
            only_images: true,
            with_labels: false,
        };
        let name = request.name.clone();
        let visit = move |row: ContainerRow<'_>| {
            if row.name == name && !matches!(row.containers, "" | "[]") {
                all.with(|it| it.insert([row.namespace, row.kind, row.name].map(str::to_owned)));
            }
        };
        store.containers(query, Box::new(visit)).await?;
    }
    let line = |[namespace, kind, name]: [String; 3]| {
        Line::new(&json!({"namespace": namespace, "kind": kind, "name": name}))
    };
    let head = json!({"coverage": request.coverage_json(&covered)});
    Ok(Sheet::new(&head, &["namespace", "kind", "name"], found.take().into_iter().map(line)))
}

/// A row per cluster, with its sources and its past. Those that are not whole come first.
async fn fleet(request: &Request) -> anyhow::Result<Sheet> {
    let Request { question, since, opened, .. } = request;
    let mut covered = request.covered().await?;
    let reading = coverage_spans(&*opened.stores.past, question, *since);
    let spans = match opened.has_past {
        true => {
            opened.stores.beside_present(reading, &mut covered.notes).await?.unwrap_or_default()
        }
        false => Vec::new(),
    };
    let source = |source: &SourceCoverage| {
        let mut object = source_json(source);
        object["causes"] = causes(source).into();
        // It may be in a namespace that the caller may not see.
        if opened.is_restricted {
            object["inventory"] = Value::Null;
        }
        object
    };
    let cluster = |sources: &[SourceCoverage]| {
        let (label, each) = (&sources[0].cluster, sources.iter().map(|it| &it.coverage));
        let state = each.clone().map(|it| it.state).max().unwrap_or_default();
        let own: Vec<&CoverageSpan> = spans.iter().filter(|it| it.cluster == *label).collect();
        let row = json!({
            "cluster": label,
            "state": state,
            "confirmedAt": each.filter_map(|it| it.confirmed_at).min(),
            "targets": BTreeSet::from_iter(sources.iter().map(|it| &it.target)),
            "causes": BTreeSet::from_iter(sources.iter().flat_map(causes)),
            "sources": Vec::from_iter(sources.iter().map(source)),
            "spans": own,
        });
        (state.is_whole(), Line::new(&row))
    };
    let mut lines =
        Vec::from_iter(covered.sources.chunk_by(|a, b| a.cluster == b.cluster).map(cluster));
    lines.sort_by_key(|(is_whole, _)| *is_whole);
    let head = json!({
        "coverage": request.coverage_json(&covered),
        "whole": lines.iter().filter(|it| it.0).count(),
        "from": since,
        "to": covered.at,
    });
    let titles = ["cluster", "state", "confirmedAt", "targets", "causes", "spans"];
    Ok(Sheet::new(&head, &titles, lines.into_iter().map(|it| it.1)))
}
