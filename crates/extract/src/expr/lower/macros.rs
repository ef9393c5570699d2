//! Recognises the calls that bind variables or leave arguments unevaluated.

use cel::IdedExpr;
use cel::common::ast::Expr;

use super::{Lowered, Lowering};
use crate::expr::node::{BindKind, Loop, LoopKind, Node};

/// Each macro, and how to call it.
pub(in crate::expr) const USAGE: [(&str, &str); 16] = [
    ("has", "has(object.field)"),
    ("all", "list.all(x, condition)"),
    ("exists", "list.exists(x, condition)"),
    ("exists_one", "list.exists_one(x, condition)"),
    ("existsOne", "list.existsOne(x, condition)"),
    ("filter", "list.filter(x, condition)"),
    ("map", "list.map(x, result)"),
    ("sortBy", "list.sortBy(x, key)"),
    ("transformList", "map.transformList(k, v, result)"),
    ("transformMap", "map.transformMap(k, v, result)"),
    ("transformMapEntry", "map.transformMapEntry(k, v, {key: result})"),
    ("cel.bind", "cel.bind(x, value, result)"),
    ("optMap", "optional.optMap(x, result)"),
    ("optFlatMap", "optional.optFlatMap(x, result)"),
    ("or", "optional.or(other)"),
    ("orValue", "optional.orValue(default)"),
];

impl<'a> Lowering<'a> {
    /// Gives `None` if the call is not a macro.
    pub(super) fn expand_macro(
        &mut self,
        call: &IdedExpr,
        name: &str,
        receiver: Option<&'a IdedExpr>,
        args: &'a [IdedExpr],
    ) -> Lowered<Option<Node>> {
        Ok(Some(match (name, receiver, args) {
            ("has", None, [IdedExpr { expr: Expr::Select(select), .. }]) => {
                Node::Has { operand: self.boxed(&select.operand)?, field: select.field.clone() }
            }
            ("has", None, [_]) => {
                let fix = "`has` takes a field, as in `has(a.b)`; for a key, write `'key' in a`";
                return self.fail(call, fix);
            }
            ("or" | "orValue", Some(optional), [fallback]) => Node::OrElse {
                optional: self.boxed(optional)?,
                fallback: self.boxed(fallback)?,
                unwraps: name == "orValue",
            },
            ("cel.bind", None, [variable, value, body]) => {
                self.bind(BindKind::Plain, variable, value, body)?
            }
            ("optMap", Some(value), [variable, body]) => {
                self.bind(BindKind::OptMap, variable, value, body)?
            }
            ("optFlatMap", Some(value), [variable, body]) => {
                self.bind(BindKind::OptFlatMap, variable, value, body)?
            }
            (_, Some(range), [head @ .., body]) => {
                let Some((kind, variables)) = loop_form(name, args.len()) else { return Ok(None) };
                let (variables, guard) = head.split_at(variables);
                let range = self.lower(range)?;
                let outer = self.locals.len();
                variables.iter().try_for_each(|variable| self.declare(variable))?;
                let guard = guard.first().map(|guard| self.lower(guard)).transpose()?;
                let body = self.lower(body)?;
                self.locals.truncate(outer);
                let two_variables = variables.len() == 2;
                Node::Loop(Box::new(Loop { kind, range, two_variables, guard, body }))
            }
            _ => return Ok(None),
        }))
    }

    fn bind(
        &mut self,
        kind: BindKind,
        variable: &'a IdedExpr,
        value: &'a IdedExpr,
        body: &'a IdedExpr,
    ) -> Lowered {
        let value = self.boxed(value)?;
        self.declare(variable)?;
        let body = self.boxed(body)?;
        self.locals.pop();
        Ok(Node::Bind { kind, value, body })
    }

    fn declare(&mut self, variable: &'a IdedExpr) -> Lowered<()> {
        let Expr::Ident(name) = &variable.expr else {
            return self
                .fail(variable, "a variable's name belongs here, as `c` in `list.map(c, c.name)`");
        };
        self.locals.push(name);
        Ok(())
    }
}

/// A loop's kind and its number of variables. An argument between them and the body is a guard.
fn loop_form(name: &str, arguments: usize) -> Option<(LoopKind, usize)> {
    Some(match (name, arguments) {
        ("all", 2 | 3) => (LoopKind::All, arguments - 1),
        ("exists", 2 | 3) => (LoopKind::Exists, arguments - 1),
        ("exists_one" | "existsOne", 2 | 3) => (LoopKind::ExistsOne, arguments - 1),
        ("filter", 2) => (LoopKind::Filter, 1),
        ("map", 2 | 3) => (LoopKind::ToList, 1),
        ("sortBy", 2) => (LoopKind::SortBy, 1),
        ("transformList", 3 | 4) => (LoopKind::ToList, 2),
        ("transformMap", 3 | 4) => (LoopKind::ToMap, 2),
        ("transformMapEntry", 3 | 4) => (LoopKind::MergeMaps, 2),
        _ => return None,
    })
}
