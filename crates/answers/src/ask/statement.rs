//! Makes the statement of a built-in question.
//!
//! In a question's file, a line that ends in `-- sqlite` or `-- postgres` is for that dialect alone.
//! `{time}` is the time that is asked about, and `{scope}` the condition for its clusters and namespace.

use kollect_sinks::SqlDialect;

use super::questions::{BuiltIn, Subject};
use crate::Question;

/// The SQL that answers `asked`, narrowed as `question` says.
pub(super) fn of(asked: &BuiltIn, question: &Question, dialect: SqlDialect) -> String {
    let BuiltIn { name, about, subject, .. } = asked;
    let (product, own, other, byte_order) = match dialect {
        SqlDialect::Sqlite => ("SQLite", " -- sqlite", " -- postgres", ""),
        SqlDialect::Postgres => ("Postgres", " -- postgres", " -- sqlite", " COLLATE \"C\""),
    };
    let one_of = |column: &str, values: &[String]| {
        let literals = Vec::from_iter(values.iter().map(|value| literal(value, dialect)));
        (!values.is_empty()).then(|| format!("{column} IN ({})", literals.join(", ")))
    };
    let namespace = question.source.namespace.as_slice();
    let in_namespace = one_of("namespace", namespace).map(|own| {
        match one_of("entry_namespace", namespace).filter(|_| *subject == Subject::Routes) {
            Some(of_entry) => format!("({own} OR {of_entry})"),
            // These groups have the ServiceAccounts of every namespace.
            None if *subject == Subject::Bindings => format!(
                "({own} OR subject IN ('Group/system:serviceaccounts', 'Group/system:authenticated'))"
            ),
            None => own,
        }
    });
    let scope =
        Vec::from_iter(one_of("cluster", &question.clusters).into_iter().chain(in_namespace));
    let conditions =
        Vec::from_iter(scope.iter().cloned().chain(one_of("coalesce(team, '')", &question.teams)));

    let lines = asked.sql.lines().filter(|line| !line.ends_with(other));
    let time = question.at.map_or("'now'".to_owned(), |at| format!("'{at:.6}'"));
    let expressions = String::from_iter(lines.flat_map(|line| [line.trim_end_matches(own), "\n"]))
        .replace("{time}", &time)
        .replace(
            "{scope}",
            &if scope.is_empty() { "TRUE".to_owned() } else { scope.join(" AND ") },
        );
    let narrowing = match conditions.join(" AND ") {
        all if all.is_empty() => all,
        all => format!("WHERE {all}\n"),
    };
    // The databases differ in where they sort null, and in what the locale has to say.
    let order = asked.order.iter().map(|column| format!("{column}{byte_order} NULLS FIRST"));
    format!(
        "-- {name}: {about}.\n\
         -- For `kollect query` on {product}. It needs --preset {presets}, or a database with those targets.\n\
         WITH\n{expressions}SELECT * FROM answer\n{narrowing}ORDER BY {order}\n",
        presets = asked.presets().join(","),
        order = Vec::from_iter(order).join(", "),
    )
}

fn literal(text: &str, dialect: SqlDialect) -> String {
    let text = text.replace('\'', "''");
    // In a plain string, a setting of the server decides what a backslash means.
    match dialect == SqlDialect::Postgres && text.contains('\\') {
        true => format!("E'{}'", text.replace('\\', r"\\")),
        false => format!("'{text}'"),
    }
}
