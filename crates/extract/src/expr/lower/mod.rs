//! Turns the parser's tree into ours, refusing names that do not exist.

pub(super) mod macros;

use std::fmt::Display;
use std::sync::Arc;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, operators};

use super::node::{Constant, Element, Global, Node};
use super::parse::{self, Positions};
use super::pattern::Pattern;
use super::value::TYPE_NAMES;
use super::{Variables, functions};
use crate::CompileError;
use crate::limits::{self, Budget};

type Lowered<T = Node> = Result<T, CompileError>;

/// The variables. Each of [`Variables`] is a run of them.
const GLOBALS: [(&str, Global); 6] = [
    ("team", Global::Team),
    ("object", Global::Object),
    ("namespaceObject", Global::Namespace),
    ("path", Global::EntryPath),
    ("key", Global::EntryKey),
    ("value", Global::EntryValue),
];

pub(super) struct Lowering<'a> {
    positions: &'a Positions<'a>,
    globals: &'static [(&'static str, Global)],
    locals: Vec<&'a str>,
    depth: u16,
    /// Bounds the work of compiling patterns.
    budget: Budget,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(positions: &'a Positions<'a>, variables: Variables) -> Self {
        let globals = match variables {
            Variables::Attribute => &GLOBALS[..3],
            Variables::Object => &GLOBALS[1..3],
            Variables::MapEntry => &GLOBALS[1..],
        };
        let budget = Budget::new(limits::STEPS);
        Self { positions, globals, locals: Vec::new(), depth: 0, budget }
    }

    fn fail<T>(&self, at: &IdedExpr, message: impl Display) -> Lowered<T> {
        Err(self.positions.error(at, message))
    }

    fn boxed(&mut self, expr: &'a IdedExpr) -> Lowered<Box<Node>> {
        self.lower(expr).map(Box::new)
    }

    pub(super) fn lower(&mut self, expr: &'a IdedExpr) -> Lowered {
        if self.depth >= limits::CEL_DEPTH {
            return self.fail(expr, parse::too_deep());
        }
        let name = self.free_name(expr);
        if let Some(type_name) = TYPE_NAMES.iter().find(|known| Some(**known) == name.as_deref()) {
            return Ok(Node::Constant(Constant::Type(type_name)));
        }
        self.depth += 1;
        let node = match &expr.expr {
            Expr::Literal(literal) => Node::Constant(constant(literal)),
            Expr::Ident(name) => self.variable(expr, name)?,
            Expr::Select(select) => Node::Lookup {
                operand: self.boxed(&select.operand)?,
                key: Box::new(Node::string(&select.field)),
                optional: false,
            },
            Expr::List(list) => self.list(list)?,
            Expr::Map(map) => self.map(map)?,
            Expr::Call(call) => self.call(expr, call)?,
            Expr::Struct(_) | Expr::Comprehension(_) | Expr::Unspecified => {
                return self
                    .fail(expr, "there are no message types; write a map, as in `{'a': 1}`");
            }
        };
        self.depth -= 1;
        Ok(node)
    }

    fn resolve(&self, name: &str) -> Option<Node> {
        let global = name.strip_prefix('.').unwrap_or(name);
        let local = self.locals.iter().rposition(|local| *local == name).map(Node::Local);
        local.or_else(|| {
            self.globals.iter().find(|(n, _)| *n == global).map(|(_, g)| Node::Global(*g))
        })
    }

    /// A dotted name that does not start at a variable: a type, or a function's namespace.
    fn free_name(&self, expr: &IdedExpr) -> Option<String> {
        match &expr.expr {
            Expr::Ident(name) if self.resolve(name).is_none() => {
                Some(name.trim_start_matches('.').into())
            }
            Expr::Select(select) => Some(self.free_name(&select.operand)? + "." + &select.field),
            _ => None,
        }
    }

    fn variable(&self, expr: &IdedExpr, name: &str) -> Lowered {
        if let Some(node) = self.resolve(name) {
            return Ok(node);
        }
        let known = self.globals.iter().map(|(name, _)| *name).chain(self.locals.iter().copied());
        let fix = if self.positions.continues_a_key(expr) {
            "put a key with `-`, `.` or `/` in brackets, as in `labels['cost-center']`".to_owned()
        } else if let Some(near) = nearest(name, known) {
            format!("did you mean `{near}`?")
        } else if matches!(name, "self" | "oldObject" | "oldSelf") {
            "the object is called `object`".to_owned()
        } else {
            format!("write `object.{name}` for a field or `'{name}'` for a string")
        };
        self.fail(expr, format_args!("unknown variable `{name}`; {fix}"))
    }

    fn list(&mut self, list: &'a ListExpr) -> Lowered {
        let elements = list.elements.iter().enumerate().map(|(index, element)| {
            let optional = list.optional_indices.contains(&index);
            Ok(Element { value: self.lower(element)?, optional })
        });
        elements.collect::<Lowered<_>>().map(Node::List)
    }

    fn map(&mut self, map: &'a MapExpr) -> Lowered {
        let mut entries = Vec::new();
        for entry in &map.entries {
            if let EntryExpr::MapEntry(entry) = &entry.expr {
                let (key, value) = (self.lower(&entry.key)?, self.lower(&entry.value)?);
                entries.push((key, Element { value, optional: entry.optional }));
            }
        }
        Ok(Node::Map(entries))
    }

    fn call(&mut self, expr: &IdedExpr, call: &'a CallExpr) -> Lowered {
        let mut name = call.func_name.trim_start_matches('.').to_owned();
        let mut receiver = call.target.as_deref();
        if let Some(namespace) = receiver.and_then(|receiver| self.free_name(receiver)) {
            let prefix = format!("{namespace}.");
            if known_calls().any(|known| known.starts_with(&prefix)) {
                (name, receiver) = (prefix + &name, None);
            }
        }
        if let Some(node) = self.lazy_operator(&name, &call.args)? {
            return Ok(node);
        }
        if let Some(node) = self.expand_macro(expr, &name, receiver, &call.args)? {
            return Ok(node);
        }
        let operands: Vec<&IdedExpr> = receiver.into_iter().chain(&call.args).collect();
        let Some(function) = functions::find(&name, receiver.is_some(), operands.len()) else {
            return self.fail(expr, unknown_call(&name));
        };
        let mut args = operands.iter().map(|arg| self.lower(arg)).collect::<Lowered<Vec<_>>>()?;
        if function.takes_pattern() {
            let pattern = self.pattern(operands[1], args.remove(1))?;
            args.insert(1, pattern);
        }
        Ok(Node::Call { function, args })
    }

    /// The operators that do not simply evaluate all their operands.
    fn lazy_operator(&mut self, name: &str, args: &'a [IdedExpr]) -> Lowered<Option<Node>> {
        Ok(Some(match (name, args) {
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => Node::Logic {
                decider: name == operators::LOGICAL_OR,
                left: self.boxed(left)?,
                right: self.boxed(right)?,
            },
            (operators::CONDITIONAL, [condition, then, otherwise]) => Node::Conditional {
                condition: self.boxed(condition)?,
                then: self.boxed(then)?,
                otherwise: self.boxed(otherwise)?,
            },
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [operand, key]) => {
                let optional = name != operators::INDEX;
                Node::Lookup { operand: self.boxed(operand)?, key: self.boxed(key)?, optional }
            }
            _ => return Ok(None),
        }))
    }

    fn pattern(&mut self, expr: &IdedExpr, node: Node) -> Lowered {
        let Some(text) = node.as_string() else { return Ok(Node::Pattern(Box::new(node))) };
        match Pattern::compile(text, &mut self.budget) {
            Ok(pattern) => Ok(Node::Constant(Constant::Pattern(Arc::new(pattern)))),
            Err(error) => self.fail(expr, error),
        }
    }
}

fn constant(literal: &LiteralValue) -> Constant {
    match literal {
        LiteralValue::Null => Constant::Null,
        LiteralValue::Boolean(value) => Constant::Bool(*value.inner()),
        LiteralValue::Int(value) => Constant::Int(*value.inner()),
        LiteralValue::UInt(value) => Constant::Uint(*value.inner()),
        LiteralValue::Double(value) => Constant::Double(*value.inner()),
        LiteralValue::String(value) => Constant::String(value.inner().to_owned()),
        LiteralValue::Bytes(value) => Constant::Bytes(value.inner().into()),
    }
}

fn known_calls<'a>() -> impl Iterator<Item = &'a str> {
    let macros = macros::USAGE.iter().map(|(name, _)| *name);
    functions::all().map(|function| function.name).chain(macros)
}

fn unknown_call(name: &str) -> String {
    let functions = functions::all().filter(|function| function.name == name);
    let mut usages = Vec::from_iter(functions.flat_map(|function| function.usages()));
    let macros = macros::USAGE.iter().filter(|(known, _)| *known == name);
    usages.extend(macros.map(|(_, usage)| format!("`{usage}`")));
    if !usages.is_empty() {
        return format!("`{name}` is not called this way; write {}", usages.join(" or "));
    }
    let habit = match name {
        "len" | "length" | "count" => Some("size"),
        "lower" | "toLower" | "toLowerCase" => Some("lowerAscii"),
        "upper" | "toUpper" | "toUpperCase" => Some("upperAscii"),
        "toString" => Some("string"),
        "any" => Some("exists"),
        _ => None,
    };
    match habit.or_else(|| nearest(name, known_calls())) {
        Some(near) => format!("unknown function `{name}`; did you mean `{near}`?"),
        None => format!("unknown function `{name}`; docs/extraction.md lists those that exist"),
    }
}

fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.map(|candidate| (strsim::jaro_winkler(name, candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.88)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, near)| near)
}
