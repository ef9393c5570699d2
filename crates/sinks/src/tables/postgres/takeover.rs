//! Gives the rows in the Go operator's parts the inventory's own name.

use crate::tables::plan::Outcome;
use crate::tables::sql::connection::{Connection, Value};
use crate::tables::sql::schema::Usable;
use crate::tables::store::Result;
use crate::tables::takeover::PART_SUFFIX;

/// The condition for the rows in the inventory's parts.
pub(super) fn parts(tables: &Usable) -> String {
    // The bounds let the index find the parts. They hold in collations that skip punctuation too.
    let mut parts = format!(
        "inventory_namespace = $1 AND cluster = $3
         AND inventory_name > $2 || '.part' AND inventory_name < $2 || '.paru'
         AND left(inventory_name, length($2)) = $2
         AND substr(inventory_name, length($2) + 1) ~ '{PART_SUFFIX}'"
    );
    if let Some(status) = &tables.status {
        // An inventory may really have such a name.
        parts += &format!(
            " AND inventory_name NOT IN (SELECT inventory_name FROM {status}
                WHERE inventory_namespace = $1 AND cluster = $3)"
        );
    }
    parts
}

/// Renames the rows, newest part first, and deletes those whose key the inventory has already.
pub(super) async fn rename_parts(
    session: &mut impl Connection,
    key_lacks_cluster: bool,
) -> Result<Outcome> {
    let (items, parts) = (session.tables().items, parts(&session.tables()));
    let list = format!(
        "SELECT inventory_name FROM {items} WHERE {parts} GROUP BY 1
         ORDER BY max(exported_at) DESC, 1"
    );
    let part = "part.inventory_namespace = $1 AND part.inventory_name = $5 AND part.cluster = $3";
    let whole = format!(
        "SELECT true FROM {items} WHERE inventory_namespace = $1 AND inventory_name = $2
         AND target_name = part.target_name AND source_uid = part.source_uid"
    );
    let delete = format!("DELETE FROM {items} AS part WHERE {part} AND ({whole} AND cluster = $3)");
    // Under the old key, another cluster's row may be in the way. Then ours keeps its name.
    let in_the_way = if key_lacks_cluster { "" } else { "AND cluster = $3" };
    let rename = format!(
        "UPDATE {items} AS part SET inventory_name = $2
         WHERE {part} AND ({whole} {in_the_way}) IS NULL"
    );
    let mut outcome = Outcome::default();
    for [name] in session.rows(&list, &[]).await? {
        outcome.deleted += session.execute(&[&delete], &[Value::Text(&name)]).await?[0];
        outcome.written += session.execute(&[&rename], &[Value::Text(&name)]).await?[0];
    }
    Ok(outcome)
}
