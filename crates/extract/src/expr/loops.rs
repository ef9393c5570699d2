//! Evaluates the macros that visit a list or a map.

use std::collections::BTreeMap;

use super::compare;
use super::eval::{Evaluated, Evaluator, truth};
use super::node::{Loop, LoopKind};
use super::value::{Val, expected};
use crate::EvalError;

/// An index or key, and what a loop with one variable binds to it or with two to the second.
type Item<'a> = (Val<'a>, Val<'a>);

impl<'a> Evaluator<'a, '_> {
    pub(super) fn run_loop(&mut self, each: &'a Loop) -> Evaluated<'a> {
        let range = self.eval(&each.range)?;
        let items = self.items(&range, each.two_variables)?;
        match each.kind {
            LoopKind::All => self.quantify(each, items, false),
            LoopKind::Exists => self.quantify(each, items, true),
            _ => {
                let mut results = Vec::with_capacity(items.len());
                for item in items {
                    if let Some(result) = self.visit(each, &item)? {
                        results.push((item, result));
                    }
                }
                self.gather(each.kind, results)
            }
        }
    }

    fn items(&mut self, range: &Val<'a>, two_variables: bool) -> Result<Vec<Item<'a>>, EvalError> {
        match range {
            Val::List(list) => {
                self.budget.step(list.len())?;
                Ok((0..).map(Val::Int).zip(list.iter()).collect())
            }
            Val::Map(map) if two_variables => map.entries(self.budget),
            Val::Map(map) => {
                let entries = map.entries(self.budget)?;
                Ok(entries.into_iter().map(|(key, _)| (key.clone(), key)).collect())
            }
            other => Err(expected("a list or a map to loop over", other)),
        }
    }

    /// Runs the body, unless the guard refuses the item.
    fn visit(
        &mut self,
        each: &'a Loop,
        (key, value): &Item<'a>,
    ) -> Result<Option<Val<'a>>, EvalError> {
        let outer = self.locals.len();
        self.locals.extend(each.two_variables.then(|| key.clone()));
        self.locals.push(value.clone());
        let result = match each.guard.as_ref().map_or(Ok(true), |guard| self.condition(guard)) {
            Ok(true) => self.eval(&each.body).map(Some),
            refused => refused.map(|_| None),
        };
        self.locals.truncate(outer);
        result
    }

    /// `exists` if `decider` is true, else `all`. An item that decides outweighs any error.
    fn quantify(&mut self, each: &'a Loop, items: Vec<Item<'a>>, decider: bool) -> Evaluated<'a> {
        let mut first_error = None;
        for item in &items {
            match self.visit(each, item).and_then(|result| result.as_ref().map(truth).transpose()) {
                Ok(result) if result == Some(decider) => return Ok(Val::Bool(decider)),
                Ok(_) => {}
                Err(error) if error.is_cost_limit() => return Err(error),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        first_error.map_or(Ok(Val::Bool(!decider)), Err)
    }

    fn gather(&mut self, kind: LoopKind, results: Vec<(Item<'a>, Val<'a>)>) -> Evaluated<'a> {
        let (mut list, mut map, mut keyed) = (Vec::new(), BTreeMap::new(), Vec::new());
        for ((key, value), result) in results {
            match (kind, result) {
                (LoopKind::ToList, result) => list.push(result),
                (LoopKind::SortBy, result) => keyed.push((result, value)),
                (LoopKind::ToMap, result) => self.insert(&mut map, &key, result)?,
                (LoopKind::MergeMaps, Val::Map(part)) => {
                    for (key, value) in part.entries(self.budget)? {
                        self.insert(&mut map, &key, value)?;
                    }
                }
                (LoopKind::MergeMaps, other) => return Err(expected("a map", &other)),
                (_, verdict) => list.extend(truth(&verdict)?.then_some(value)),
            }
        }
        match kind {
            LoopKind::ExistsOne => Val::Bool(list.len() == 1),
            LoopKind::ToMap | LoopKind::MergeMaps => Val::map(map),
            LoopKind::SortBy => compare::sort(keyed, self.budget)?,
            _ => Val::list(list),
        }
        .charged(self.budget)
    }
}
