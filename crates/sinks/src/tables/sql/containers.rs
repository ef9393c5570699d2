//! The statements on the rows of the preset `containers`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::connection::{Connection, Value};
use super::coverage::sources;
use super::rows::{Parameters, history, valid_at};
use super::schema::{SOURCE, agree_in};
use crate::tables::store::Result;
use crate::{CONTAINERS, ContainerQuery, ContainerRow, ContainerVisitor, Field, OWNER, POD};
use crate::{Search, When};

pub(super) async fn read<C: Connection>(
    session: &mut C,
    ContainerQuery { filter, when, search, only_images, with_labels }: &ContainerQuery,
    mut visit: ContainerVisitor,
) -> Result<()> {
    let (names, mut parameters) = (Vec::from_iter(names(search)), Parameters::default());
    let sought = parameters.add(match search {
        Search::Segment(text) | Search::Image(text) | Search::Digest(text) => Value::Text(text),
        Search::All | Search::Names(_) => Value::List(&names),
    });
    let (table, valid) = match *when {
        When::Now => (session.tables().items, "1 = 1".to_owned()),
        When::At(time) => (history(session), valid_at(&parameters.time(time))),
        When::Until(time) => (history(session), format!("valid_from <= {}", parameters.time(time))),
    };
    let if_so = |is_wanted: bool, expression| if is_wanted { expression } else { "''".to_owned() };
    let [from, to] = ["valid_from", "valid_to"]
        .map(|time| if_so(matches!(when, When::Until(_)), C::time_text(time)));
    // Postgres overrates how many rows a list of names has, and would read a whole namespace instead.
    let by_index = !matches!(search, Search::Names(_));
    let sql = format!(
        "SELECT cluster, {inventory}, resource_namespace, {kind}, {name}, {owner}, {team}, {labels},
           {containers}, {from}, {to}
         FROM {table} WHERE target_name = '{CONTAINERS}' AND {search} AND {valid} AND {admitted}",
        inventory = parameters.text::<C>(&Field::Inventory),
        kind = C::member("kind"),
        name = C::member("name"),
        owner = C::attribute_text(OWNER),
        team = C::attribute_text("team"),
        labels = if_so(*with_labels, C::attribute_text("labels")),
        containers = if *only_images { C::images() } else { C::attribute_text(CONTAINERS) },
        search = C::search(search, &sought),
        admitted = parameters.condition::<C>(filter, by_index),
    );
    if matches!(search, Search::Segment(_) | Search::Names(_)) {
        session.prefer_indexes().await?;
    }
    let take = &mut |cells: [&str; 11]| {
        let [cluster, inventory, namespace, kind, name, owner, team, labels, containers, from, to] =
            cells;
        let time = |text: &str| Some(text).filter(|it| !it.is_empty())?.parse().ok();
        let valid = time(from).map(|from| (from, time(to)));
        visit(ContainerRow {
            cluster,
            inventory,
            namespace,
            kind,
            name,
            owner,
            team,
            labels,
            containers,
            valid,
        });
    };
    session.each_row(&sql, &parameters.0, take).await
}

fn names(search: &Search) -> impl Iterator<Item = &str> {
    let names = if let Search::Names(names) = search { Some(names) } else { None };
    names.into_iter().flatten().map(String::as_str)
}

/// It stops at each source's first Pod.
pub(super) async fn clusters_with_pods<C: Connection>(
    session: &mut C,
    at: Option<Timestamp>,
) -> Result<BTreeSet<String>> {
    let (table, valid) = match at {
        Some(_) => (history(session), valid_at("$5")),
        None => (session.tables().items, "1 = 1".to_owned()),
    };
    let sql = format!(
        "{} SELECT cluster FROM sources WHERE target_name = '{CONTAINERS}'
         AND (SELECT 1 FROM {table} AS item WHERE {} AND {} = '{POD}' AND {valid}
           ORDER BY source_uid LIMIT 1) IS NOT NULL",
        sources::<C>(&table),
        agree_in(SOURCE, "item", "sources"),
        C::member("kind"),
    );
    let clusters = session.rows(&sql, &[Value::Time(at.map(Into::into))]).await?;
    Ok(clusters.into_iter().map(|[cluster]| cluster).collect())
}
