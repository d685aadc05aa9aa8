//! Walks and rewrites the tree of an expression.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};

/// Puts a call of `function` in the expression's place, with the expression as its first argument.
pub fn wrap(expression: &mut IdedExpr, function: &str, argument: Option<Expr>) {
    let id = expression.id;
    let argument = argument.map(|expr| IdedExpr { id, expr });
    let args = [std::mem::take(expression)].into_iter().chain(argument);
    expression.expr = Expr::Call(CallExpr {
        func_name: function.into(),
        target: None,
        args: args.collect(),
    });
}

pub fn operands(call: &mut CallExpr) -> impl Iterator<Item = &mut IdedExpr> {
    call.target.as_deref_mut().into_iter().chain(&mut call.args)
}

pub fn children(expression: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut expression.expr {
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Call(call) => operands(call).collect(),
        Expr::Comprehension(each) => vec![&mut each.iter_range, &mut each.loop_step],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let entries = map.entries.iter_mut().map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(_) => Vec::new(),
            });
            entries.flatten().collect()
        }
        Expr::Literal(_) | Expr::Ident(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}

pub fn text_literal(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
