//! Evaluates an expression.
//!
//! Each kind of node has a function of its own. That keeps the frames on the recursive path
//! small, so that the deepest expression fits a 2 MiB stack even without optimisation.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Bindings;
use super::functions::Function;
use super::node::{BindKind, Constant, Element, Global, Node};
use super::pattern::Pattern;
use super::value::{Key, Text, Val, content, expected};
use crate::EvalError;
use crate::limits::Budget;
use crate::team::team;

pub(super) type Evaluated<'a> = Result<Val<'a>, EvalError>;

pub(super) struct Evaluator<'a, 'b> {
    bindings: Bindings<'a>,
    pub(super) budget: &'b mut Budget,
    pub(super) locals: Vec<Val<'a>>,
    /// The patterns compiled during this evaluation.
    patterns: BTreeMap<Text<'a>, Arc<Pattern>>,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    pub(super) fn new(bindings: Bindings<'a>, budget: &'b mut Budget) -> Self {
        Self { bindings, budget, locals: Vec::new(), patterns: BTreeMap::new() }
    }

    pub(super) fn eval(&mut self, node: &'a Node) -> Evaluated<'a> {
        self.budget.step(1)?;
        match node {
            Node::Constant(constant) => Ok(constant_value(constant)),
            Node::Global(global) => Ok(self.global(*global)),
            Node::Local(index) => Ok(self.locals[*index].clone()),
            Node::Lookup { operand, key, optional } => self.lookup(operand, key, *optional),
            Node::Has { operand, field } => self.has(operand, field),
            Node::Logic { decider, left, right } => self.logic(*decider, left, right),
            Node::Conditional { condition, then, otherwise } => {
                let branch = if self.condition(condition)? { then } else { otherwise };
                self.eval(branch)
            }
            Node::List(elements) => self.list(elements),
            Node::Map(entries) => self.map(entries),
            Node::Loop(each) => self.run_loop(each),
            Node::Bind { kind, value, body } => self.bind(*kind, value, body),
            Node::OrElse { optional, fallback, unwraps } => {
                self.or_else(optional, fallback, *unwraps)
            }
            Node::Pattern(text) => self.pattern(text),
            Node::Call { function, args } => self.call(function, args),
        }
    }

    pub(super) fn condition(&mut self, node: &'a Node) -> Result<bool, EvalError> {
        truth(&self.eval(node)?)
    }

    fn global(&self, global: Global) -> Val<'a> {
        let Bindings { object, namespace, team_keys, entry } = self.bindings;
        match (global, entry) {
            (Global::Object, _) => Val::of_json(object),
            (Global::Namespace, _) => Val::of_json(namespace),
            (Global::Team, _) => Val::of_json(team(object, namespace, team_keys)),
            (Global::EntryPath, Some(entry)) => Val::String(Text::Borrowed(entry.path)),
            (Global::EntryKey, Some(entry)) => Val::String(Text::Borrowed(entry.key)),
            (Global::EntryValue, Some(entry)) => Val::of_json(entry.value),
            (_, None) => Val::Null,
        }
    }

    fn lookup(&mut self, operand: &'a Node, key_node: &'a Node, optional: bool) -> Evaluated<'a> {
        let operand = self.eval(operand)?;
        let key = self.eval(key_node)?;
        self.budget.scan(key.text_bytes())?;
        // Once a chain of lookups is optional, the rest of it is too. To Kubernetes, a field that
        // is null is an absent one.
        if optional || matches!(operand, Val::Optional(_)) {
            return Ok(Val::optional(member(&operand, &key).filter(|it| !matches!(it, Val::Null))));
        }
        member(&operand, &key).ok_or_else(|| missing(&operand, &key, key_node))
    }

    fn has(&mut self, operand: &'a Node, field: &'a str) -> Evaluated<'a> {
        let field = Val::String(Text::Borrowed(field));
        Ok(Val::Bool(member(&self.eval(operand)?, &field).is_some()))
    }

    /// Either side can decide the result, even when the other fails.
    fn logic(&mut self, decider: bool, left: &'a Node, right: &'a Node) -> Evaluated<'a> {
        let left = match self.condition(left) {
            Ok(left) if left == decider => return Ok(Val::Bool(decider)),
            Err(error) if error.is_cost_limit() => return Err(error),
            undecided => undecided,
        };
        match self.condition(right) {
            Ok(right) if right == decider => Ok(Val::Bool(decider)),
            Err(error) if error.is_cost_limit() => Err(error),
            right => left.and(right).map(Val::Bool),
        }
    }

    fn element(&mut self, element: &'a Element) -> Result<Option<Val<'a>>, EvalError> {
        let value = self.eval(&element.value)?;
        if element.optional { content(&value) } else { Ok(Some(value)) }
    }

    fn list(&mut self, elements: &'a [Element]) -> Evaluated<'a> {
        let mut items = Vec::with_capacity(elements.len());
        for element in elements {
            items.extend(self.element(element)?);
        }
        Val::list(items).charged(self.budget)
    }

    fn map(&mut self, entries: &'a [(Node, Element)]) -> Evaluated<'a> {
        let mut map = BTreeMap::new();
        for (key, element) in entries {
            let key = self.eval(key)?;
            if let Some(value) = self.element(element)? {
                self.insert(&mut map, &key, value)?;
            }
        }
        Val::map(map).charged(self.budget)
    }

    pub(super) fn insert(
        &mut self,
        map: &mut BTreeMap<Key<'a>, Val<'a>>,
        key: &Val<'a>,
        value: Val<'a>,
    ) -> Result<(), EvalError> {
        self.budget.scan(key.text_bytes())?;
        let key =
            Key::of(key).ok_or_else(|| expected("a string, integer or bool as a map key", key))?;
        match map.insert(key, value) {
            None => Ok(()),
            Some(_) => Err(EvalError::new("a map gets the same key twice; make the keys distinct")),
        }
    }

    fn bind(&mut self, kind: BindKind, value: &'a Node, body: &'a Node) -> Evaluated<'a> {
        let value = self.eval(value)?;
        let value = if kind == BindKind::Plain { Some(value) } else { content(&value)? };
        let Some(value) = value else { return Ok(Val::Optional(None)) };
        self.locals.push(value);
        let result = self.eval(body);
        self.locals.pop();
        match kind {
            BindKind::Plain => result,
            BindKind::OptMap => Val::optional(Some(result?)).charged(self.budget),
            BindKind::OptFlatMap => content(&result?).map(Val::optional),
        }
    }

    fn or_else(&mut self, optional: &'a Node, fallback: &'a Node, unwraps: bool) -> Evaluated<'a> {
        match content(&self.eval(optional)?)? {
            Some(value) if unwraps => Ok(value),
            Some(value) => Ok(Val::optional(Some(value))),
            None if unwraps => self.eval(fallback),
            None => content(&self.eval(fallback)?).map(Val::optional),
        }
    }

    fn pattern(&mut self, text: &'a Node) -> Evaluated<'a> {
        let text = match self.eval(text)? {
            Val::String(text) => text,
            other => return Err(expected("a string as the pattern", &other)),
        };
        self.budget.scan(text.len())?;
        if let Some(pattern) = self.patterns.get(&text) {
            return Ok(Val::Pattern(pattern.clone()));
        }
        let pattern = Arc::new(Pattern::compile(&text, self.budget)?);
        self.patterns.insert(text, pattern.clone());
        Ok(Val::Pattern(pattern))
    }

    fn call(&mut self, function: &Function, args: &'a [Node]) -> Evaluated<'a> {
        let mut values = Vec::with_capacity(args.len());
        for arg in args {
            values.push(self.eval(arg)?);
        }
        function.call(&values, self.budget)
    }
}

fn constant_value(constant: &Constant) -> Val<'_> {
    match constant {
        Constant::Null => Val::Null,
        Constant::Bool(flag) => Val::Bool(*flag),
        Constant::Int(int) => Val::Int(*int),
        Constant::Uint(uint) => Val::Uint(*uint),
        Constant::Double(double) => Val::Double(*double),
        Constant::String(text) => Val::String(Text::Borrowed(text)),
        Constant::Bytes(bytes) => Val::Bytes(bytes.clone()),
        Constant::Type(name) => Val::Type(name),
        Constant::Pattern(pattern) => Val::Pattern(pattern.clone()),
    }
}

fn member<'a>(operand: &Val<'a>, key: &Val<'a>) -> Option<Val<'a>> {
    match operand {
        Val::Map(map) => map.get(key),
        Val::List(list) => list.get(key.as_whole_number()?.try_into().ok()?),
        Val::Optional(Some(operand)) => member(operand, key),
        _ => None,
    }
}

/// The error for a key that is not there. A computed key is not named: it may be the object's.
fn missing(operand: &Val<'_>, key: &Val<'_>, key_node: &Node) -> EvalError {
    let name =
        key_node.as_string().map_or_else(|| "a computed key".to_owned(), |key| format!("`{key}`"));
    EvalError::new(match operand {
        Val::Map(_) => format!("no such key: {name}; test it with `has()` or `in`, or use `.?`"),
        Val::List(_) if key.as_whole_number().is_some() => {
            "the index is outside the list; test `size()`, or use `[?index]`".to_owned()
        }
        Val::List(_) => format!("cannot read {name} of a list; use an index or `.map()`"),
        other => format!(
            "cannot read {name} of a {}; test it with `has()`, or use `.?`",
            other.type_name()
        ),
    })
}

pub(super) fn truth(value: &Val<'_>) -> Result<bool, EvalError> {
    match value {
        Val::Bool(flag) => Ok(*flag),
        other => Err(expected("a bool", other)),
    }
}
