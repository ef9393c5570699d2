//! Functions on images and workloads.

use super::{Fault, Function, Outcome, global};
use crate::expr::value::{Key, Map, Text, Val};
use crate::image::Image;
use crate::limits::Budget;
use crate::workload;

pub(super) const FUNCTIONS: &[Function] = &[
    global("image", 1..=1, |args, _| Ok(map(parts(args[0].as_str()?, None)))),
    global("containers", 1..=1, containers),
    global("owner", 1..=1, |args, _| Ok(text(workload::owner(object(args)?).as_deref()))),
    global("changedBy", 1..=1, |args, _| {
        Ok(workload::changed_by(object(args)?).map_or(Val::Null, Val::of_json))
    }),
];

/// The fields of its argument that a function reads, if it is one of those on objects.
pub(in crate::expr) fn fields_read_by(function: &str) -> Option<Vec<workload::Keys>> {
    match function {
        "containers" => Some(workload::containers_reads()),
        "owner" => Some(workload::owner_reads()),
        "changedBy" => Some(workload::changed_by_reads()),
        _ => None,
    }
}

fn object<'a>(args: &[Val<'a>]) -> Outcome<&'a serde_json::Map<String, serde_json::Value>> {
    if let Val::Map(Map::Json(object)) = args[0] { Ok(object) } else { Err(Fault::Mismatch) }
}

fn containers<'a>(args: &[Val<'a>], budget: &mut Budget) -> Outcome<Val<'a>> {
    let mut all = Vec::new();
    for container in workload::containers(object(args)?) {
        let image = container.image.as_str().unwrap_or_default();
        budget.allocate(image.len())?;
        let [cpu_limit, memory_limit] = container.limits.map(quantity);
        let own = [
            ("container", Val::of_json(container.name)),
            ("role", Val::String(Text::Borrowed(container.role))),
            ("image", Val::of_json(container.image)),
            ("cpu_limit", cpu_limit),
            ("memory_limit", memory_limit),
        ];
        all.push(
            map(own.into_iter().chain(parts(image, container.running_digest))).charged(budget)?,
        );
    }
    Ok(Val::list(all))
}

/// A quantity as text. A manifest may have it as a number.
fn quantity(value: &serde_json::Value) -> Val<'_> {
    value.as_number().map_or_else(|| Val::of_json(value), |number| Val::string(number.to_string()))
}

/// The parts of a reference, all null if it is none. A digest that it pins comes before `running`.
fn parts<'a>(reference: &str, running: Option<&str>) -> [(&'static str, Val<'a>); 4] {
    let parsed = Image::parse(reference);
    let image = parsed.as_ref();
    [
        ("registry", text(image.map(|it| it.registry))),
        ("repository", text(image.map(|it| it.repository.as_str()))),
        ("tag", text(image.and_then(|it| it.tag))),
        ("digest", text(image.and_then(|it| it.digest.or(running)))),
    ]
}

fn map<'a>(entries: impl IntoIterator<Item = (&'static str, Val<'a>)>) -> Val<'a> {
    let key = |name| Key::String(Text::Borrowed(name));
    Val::map(entries.into_iter().map(|(name, value)| (key(name), value)).collect())
}

fn text<'a>(text: Option<&str>) -> Val<'a> {
    text.map_or(Val::Null, Val::string)
}
