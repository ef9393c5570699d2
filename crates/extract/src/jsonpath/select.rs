//! Runs a path's steps over an object.

use std::cmp::Ordering;
use std::sync::LazyLock;

use serde_json::Value;

use super::Step;
use crate::EvalError;
use crate::canonical::sorted_entries;
use crate::error::type_of;
use crate::limits::Budget;
use crate::number::Numeric;

/// `.*` on a string gives its bytes, which need somewhere to be borrowed from.
static BYTES: LazyLock<Vec<Value>> = LazyLock::new(|| (0..=u8::MAX).map(Value::from).collect());

/// Why a path ended early.
pub(super) enum Stop {
    /// No node had the key. The whole path has no value, which is not an error.
    Miss,
    Error(EvalError),
}

impl From<EvalError> for Stop {
    fn from(error: EvalError) -> Self {
        Self::Error(error)
    }
}

/// Turns a miss into an empty result.
pub(super) fn none_if_missed<T>(result: Result<Vec<T>, Stop>) -> Result<Vec<T>, EvalError> {
    match result {
        Ok(nodes) => Ok(nodes),
        Err(Stop::Miss) => Ok(Vec::new()),
        Err(Stop::Error(error)) => Err(error),
    }
}

type Nodes<'a> = Vec<&'a Value>;

pub(super) struct Selector<'b> {
    pub(super) budget: &'b mut Budget,
    /// Pass over a node that a step does not fit, where kubectl would stop.
    pub(super) lenient: bool,
}

impl Selector<'_> {
    pub(super) fn select<'a>(
        &mut self,
        steps: &'a [Step],
        root: &'a Value,
    ) -> Result<Nodes<'a>, Stop> {
        let (mut nodes, mut next) = (vec![root], Vec::new());
        for step in steps {
            self.apply(step, &nodes, &mut next)?;
            std::mem::swap(&mut nodes, &mut next);
            next.clear();
        }
        Ok(nodes)
    }

    /// Like `select`, where a miss only means no nodes.
    pub(super) fn select_any<'a>(
        &mut self,
        steps: &'a [Step],
        root: &'a Value,
    ) -> Result<Nodes<'a>, EvalError> {
        none_if_missed(self.select(steps, root))
    }

    fn apply<'a>(
        &mut self,
        step: &'a Step,
        nodes: &[&'a Value],
        out: &mut Nodes<'a>,
    ) -> Result<(), Stop> {
        self.budget.step(1)?;
        if let Step::Union(members) = step {
            return members.iter().try_for_each(|member| self.apply(member, nodes, out));
        }
        let start = out.len();
        for node in nodes {
            let before = out.len();
            let applied = self.apply_to_node(step, node, out);
            self.forgive(applied, ())?;
            self.budget.step(1 + out.len() - before)?;
        }
        let is_key = matches!(step, Step::Field(_) | Step::Quoted { .. });
        if is_key && !self.lenient && !nodes.is_empty() && out.len() == start {
            return Err(Stop::Miss);
        }
        Ok(())
    }

    fn forgive<T>(&self, result: Result<T, EvalError>, instead: T) -> Result<T, EvalError> {
        match result {
            Err(error) if self.lenient && !error.is_cost_limit() => Ok(instead),
            other => other,
        }
    }

    fn apply_to_node<'a>(
        &mut self,
        step: &'a Step,
        node: &'a Value,
        out: &mut Nodes<'a>,
    ) -> Result<(), EvalError> {
        match (step, node) {
            (Step::Field(name), _) => out.extend(node.get(name)),
            (Step::Quoted { whole, split }, _) => match node.get(whole) {
                Some(value) => out.push(value),
                None => out.extend(self.select_any(split, node)?),
            },
            (Step::Wildcard, Value::String(text)) => {
                out.extend(text.bytes().map(|byte| &BYTES[usize::from(byte)]));
            }
            (Step::Wildcard, _) => push_children(node, out),
            (Step::Descend, _) => self.descend(node, out)?,
            // kubectl fails to filter a null. To the API server it is an absent list.
            (Step::Index(_) | Step::Slice { .. } | Step::Filter { .. }, Value::Null)
            | (Step::Union(_), _) => {}
            (&Step::Index(index), Value::Array(items)) => {
                let item =
                    usize::try_from(from_start(index, items)).ok().and_then(|i| items.get(i));
                out.push(item.ok_or_else(|| out_of_range(&format!("index {index}")))?);
            }
            (&Step::Slice { start, end, stride }, Value::Array(items)) => {
                out.extend(self.slice(items, start, end, stride)?);
            }
            (Step::Filter { left, comparison }, Value::Array(items)) => {
                for item in items {
                    let passes = self.passes(left, comparison.as_ref(), item);
                    out.extend(self.forgive(passes, false)?.then_some(item));
                }
            }
            (Step::Index(_) | Step::Slice { .. } | Step::Filter { .. }, _) => {
                let hint = if node.is_object() { "; use `.key` or `.*` on a map" } else { "" };
                let found = type_of(node);
                return Err(EvalError::new(format!("`[…]` needs a list, found {found}{hint}")));
            }
            (Step::Literal(value), _) => out.push(value),
            (Step::BareWord(word), _) => return Err(EvalError::new(bare_word_message(word))),
        }
        Ok(())
    }

    /// The node and its descendants, parents first, but only those that have children.
    fn descend<'a>(&mut self, root: &'a Value, out: &mut Nodes<'a>) -> Result<(), EvalError> {
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            self.budget.step(1)?;
            let before = pending.len();
            push_children(node, &mut pending);
            pending[before..].reverse();
            if pending.len() > before || node.as_str().is_some_and(|text| !text.is_empty()) {
                out.push(node);
            }
        }
        Ok(())
    }

    fn slice<'a>(
        &self,
        items: &'a [Value],
        start: Option<i64>,
        end: Option<i64>,
        stride: Option<i64>,
    ) -> Result<impl Iterator<Item = &'a Value> + use<'a>, EvalError> {
        let length = items.len() as i64;
        let mut start = start.map_or(0, |bound| from_start(bound, items));
        let mut end = end.map_or(length, |bound| from_start(bound, items));
        if self.lenient {
            (start, end) = (start.clamp(0, length), end.clamp(0, length));
        }
        if start == end {
            return Ok(items[..0].iter().step_by(1));
        }
        if start < 0 || start > end || end > length {
            return Err(out_of_range("the slice"));
        }
        match usize::try_from(stride.unwrap_or(1)) {
            Ok(stride @ 1..) => Ok(items[start as usize..end as usize].iter().step_by(stride)),
            _ => Err(EvalError::new("a slice's step must be 1 or more")),
        }
    }

    fn passes(
        &mut self,
        left: &[Step],
        comparison: Option<&(String, Vec<Step>)>,
        item: &Value,
    ) -> Result<bool, EvalError> {
        self.budget.step(1)?;
        let Some((operator, right)) = comparison else {
            return match self.select_any(left, item) {
                Err(error) if error.is_cost_limit() => Err(error),
                found => Ok(found.is_ok_and(|nodes| !nodes.is_empty())),
            };
        };
        let Some(left) = self.operand(left, item)? else { return Ok(false) };
        let Some(right) = self.operand(right, item)? else { return Ok(false) };
        self.budget.scan(left.as_str().map_or(0, str::len))?;
        compare(left, operator, right)
    }

    fn operand<'a>(
        &mut self,
        steps: &'a [Step],
        item: &'a Value,
    ) -> Result<Option<&'a Value>, EvalError> {
        match self.select_any(steps, item)?[..] {
            [] => Ok(None),
            [node] => Ok(Some(node)),
            _ => {
                Err(EvalError::new("a filter compares one value at a time, but a side has several"))
            }
        }
    }
}

fn push_children<'a>(node: &'a Value, out: &mut Nodes<'a>) {
    match node {
        Value::Array(items) => out.extend(items),
        Value::Object(map) => out.extend(sorted_entries(map).map(|(_, value)| value)),
        _ => {}
    }
}

fn from_start(index: i64, items: &[Value]) -> i64 {
    if index < 0 { index + items.len() as i64 } else { index }
}

fn out_of_range(what: &str) -> EvalError {
    EvalError::new(format!("{what} is outside the list; use `[*]`, or mark the attribute optional"))
}

pub(super) fn bare_word_message(word: &str) -> String {
    format!("`{word}` is neither a field nor a string; write `.{word}` or \"{word}\"")
}

fn compare(left: &Value, operator: &str, right: &Value) -> Result<bool, EvalError> {
    let test = match operator {
        "==" => Ordering::is_eq,
        "!=" => Ordering::is_ne,
        "<" => Ordering::is_lt,
        "<=" => Ordering::is_le,
        ">" => Ordering::is_gt,
        ">=" => Ordering::is_ge,
        _ => {
            let message = format!("`{operator}` is not an operator; use ==, !=, <, <=, > or >=");
            return Err(EvalError::new(message));
        }
    };
    let ordering = match (left, right) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Number(a), Value::Number(b)) => Numeric::from(a).compare(b.into()),
        (Value::Bool(a), Value::Bool(b)) if matches!(operator, "==" | "!=") => Some(a.cmp(b)),
        _ => None,
    };
    ordering.map(test).ok_or_else(|| {
        let (left, right) = (type_of(left), type_of(right));
        EvalError::new(format!("a filter cannot compare {left} {operator} {right}"))
    })
}
