//! Works out what an expression reads, without running it.
//!
//! Each subexpression gives the places in the object that its value may come from. Lists and
//! optionals are transparent: a list of containers, a filtered copy of it and one of its elements
//! all have the same place. A use that is not understood here reads its places whole.

use cel::common::ast::operators;

use super::functions::fields_read_by;
use super::node::{Constant, Global, Loop, LoopKind, Node};
use crate::Fields;
use crate::fields::{Extent, MAX_DEPTH, MAX_PLACES};

/// What one or more expressions read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reads {
    /// The fields of `object`.
    pub(crate) fields: Fields,
    /// Whether `namespaceObject` is named.
    pub(crate) namespace: bool,
    pub(crate) namespace_fields: Fields,
    /// Whether `team` is named. Which fields that reads depends on the team's keys.
    pub(crate) team: bool,
    /// Whether `path`, `key` or `value` is named.
    pub(crate) entry: bool,
    /// Whether text is decoded or a map built, which may show what scrubbing the object did not see.
    pub(crate) may_uncover: bool,
}

impl Reads {
    pub(super) fn of(root: &Node) -> Self {
        let mut analysis = Analysis { reads: Self::default(), locals: Vec::new() };
        analysis.consume([root], Extent::Whole);
        analysis.reads
    }

    /// Adds what `other` reads of the object and of its Namespace.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.fields.merge(&other.fields);
        self.namespace |= other.namespace;
        self.team |= other.team;
        self.namespace_fields.merge(&other.namespace_fields);
    }
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place<'a> {
    /// The keys start at `namespaceObject`, not at `object`.
    in_namespace: bool,
    keys: Vec<&'a str>,
    /// The value may be an element of the list there, not only the list itself.
    in_list: bool,
}

impl<'a> Place<'a> {
    fn below(&self, keys: &[&'a str]) -> Self {
        Self { keys: [&self.keys, keys].concat(), in_list: false, ..*self }
    }
}

type Places<'a> = Vec<Place<'a>>;

struct Analysis<'a> {
    reads: Reads,
    locals: Vec<Places<'a>>,
}

impl<'a> Analysis<'a> {
    fn read(&mut self, places: &[Place<'_>], extent: Extent) {
        for place in places {
            let of_element = place.in_list && extent == Extent::Keys;
            let Reads { fields, namespace_fields, .. } = &mut self.reads;
            let fields = if place.in_namespace { namespace_fields } else { fields };
            fields.read(&place.keys, if of_element { Extent::ElementKeys } else { extent });
        }
    }

    /// Reads values that go no further.
    fn consume(&mut self, nodes: impl IntoIterator<Item = &'a Node>, extent: Extent) -> Places<'a> {
        let places = self.union(nodes);
        self.read(&places, extent);
        Vec::new()
    }

    fn union(&mut self, nodes: impl IntoIterator<Item = &'a Node>) -> Places<'a> {
        nodes.into_iter().flat_map(|node| self.places(node)).collect()
    }

    fn field(&mut self, operand: &'a Node, key: &'a str) -> Places<'a> {
        let places: Places<'a> = self.places(operand).iter().map(|it| it.below(&[key])).collect();
        self.read(&places, Extent::Shape);
        places
    }

    /// The shape of every place given back is already read.
    fn places(&mut self, node: &'a Node) -> Places<'a> {
        let mut places = self.sources(node);
        places.sort_unstable();
        places.dedup();
        if places.len() > MAX_PLACES || places.iter().any(|place| place.keys.len() > MAX_DEPTH) {
            self.read(&places, Extent::Whole);
            places.clear();
        }
        places
    }

    fn sources(&mut self, node: &'a Node) -> Places<'a> {
        match node {
            Node::Constant(_) => Vec::new(),
            Node::Global(Global::Object) => vec![Place::default()],
            Node::Global(Global::Namespace) => {
                self.reads.namespace = true;
                vec![Place { in_namespace: true, ..Place::default() }]
            }
            Node::Global(Global::Team) => {
                self.reads.team = true;
                Vec::new()
            }
            Node::Global(Global::EntryPath | Global::EntryKey | Global::EntryValue) => {
                self.reads.entry = true;
                Vec::new()
            }
            Node::Local(index) => self.locals[*index].clone(),
            Node::Lookup { operand, key, .. } => match &**key {
                Node::Constant(Constant::String(key)) => self.field(operand, key),
                Node::Constant(_) => elements(self.places(operand)),
                _ => {
                    self.places(key);
                    self.consume([&**operand], Extent::Whole)
                }
            },
            Node::Has { operand, field } => {
                self.field(operand, field);
                Vec::new()
            }
            Node::Logic { left, right, .. } => {
                self.union([&**left, right]);
                Vec::new()
            }
            Node::Conditional { condition, then, otherwise } => {
                self.places(condition);
                self.union([&**then, otherwise])
            }
            Node::List(items) => self.union(items.iter().map(|item| &item.value)),
            Node::Map(entries) => {
                self.reads.may_uncover |= !entries.is_empty();
                let parts = entries.iter().flat_map(|(key, entry)| [key, &entry.value]);
                self.consume(parts, Extent::Whole)
            }
            Node::Loop(each) => self.each(each),
            Node::Bind { value, body, .. } => {
                let value = self.places(value);
                self.locals.push(value);
                let result = self.places(body);
                self.locals.pop();
                result
            }
            Node::OrElse { optional, fallback, .. } => self.union([&**optional, fallback]),
            Node::Pattern(text) => self.consume([&**text], Extent::Shape),
            Node::Call { function, args } => self.call(function.name, args),
        }
    }

    fn each(&mut self, each: &'a Loop) -> Places<'a> {
        let range = self.places(&each.range);
        // The range may turn out to be a map, whose keys or entries are then visited.
        self.read(&range, if each.two_variables { Extent::Whole } else { Extent::Keys });
        let items = elements(range);
        let outer = self.locals.len();
        self.locals.resize(outer + 1 + usize::from(each.two_variables), items.clone());
        self.union(&each.guard);
        let body = self.places(&each.body);
        self.locals.truncate(outer);
        match each.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Vec::new(),
            LoopKind::Filter | LoopKind::SortBy => items,
            LoopKind::ToList => body,
            LoopKind::ToMap | LoopKind::MergeMaps => {
                self.reads.may_uncover = true;
                self.read(&body, Extent::Whole);
                Vec::new()
            }
        }
    }

    fn call(&mut self, name: &str, args: &'a [Node]) -> Places<'a> {
        self.reads.may_uncover |= matches!(name, "base64.decode" | "image" | "containers");
        if let Some(fields) = fields_read_by(name) {
            let objects = self.union(args);
            for keys in fields {
                let below = Vec::from_iter(objects.iter().map(|place| place.below(&keys)));
                self.read(&below, Extent::Whole);
            }
            return Vec::new();
        }
        match (name, args) {
            ("size", [operand]) => self.consume([operand], Extent::Keys),
            ("type" | "hasValue", [operand])
            | (operators::EQUALS | operators::NOT_EQUALS, [operand, Node::Constant(_)]) => {
                self.consume([operand], Extent::Shape)
            }
            (operators::IN, [Node::Constant(Constant::String(key)), container]) => {
                self.field(container, key);
                Vec::new()
            }
            ("optional.of" | "optional.unwrap" | "unwrapOpt" | "value", _) => self.union(args),
            (operators::ADD | "dyn" | "slice" | "reverse" | "flatten", _) => self.union(args),
            ("first" | "last", _) => elements(self.union(args)),
            _ => self.consume(args, Extent::Whole),
        }
    }
}

fn elements(places: Places<'_>) -> Places<'_> {
    places.into_iter().map(|place| Place { in_list: true, ..place }).collect()
}
