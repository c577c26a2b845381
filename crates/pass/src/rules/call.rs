//! Holds an op in a rule to its signature: operands, attributes and results.

use std::collections::BTreeMap;

use regraft_ir::{Attr, Attrs, Diagnostic, Module, Node, did_you_mean};
use regraft_ops::Signature;
use regraft_ops::signature::{Arg, ArgType, AttrDef, AttrKind, REGISTRY};
use regraft_tensor::DType;

use super::check::{Checked, Checker};
use super::literal::Scalar;
use super::syntax::{self, At, Span};
use super::types::{TypeVar, Types};
use super::{Call, Setting, Side};
use crate::code;

/// The variables of one node's type attributes.
type TypeAttrs = BTreeMap<&'static str, TypeVar>;

/// Whether a node's operands decide this attribute.
pub(super) fn follows_operands(op: &Signature, attr: &str) -> bool {
    op.operands.iter().any(|arg| arg.type_attr() == Some(attr) || arg.count == Some(attr))
}

impl<'a> Checker<'a> {
    /// The call, and the type of its chosen result; for a pattern's root, of at most `root_results` results.
    pub(super) fn call(
        &mut self,
        written: &syntax::Call<'a>,
        root_results: Option<usize>,
    ) -> Checked<(Call, Vec<TypeVar>)> {
        let ops = self.ops(&written.ops)?;
        let (op, span) = (ops[0], &written.ops[0].1);
        let type_attrs = self.type_attrs(&ops);
        let mut attrs = self.settings(written, &ops, &type_attrs)?;
        let stated = attrs.iter().filter_map(|(name, setting)| match setting {
            Setting::Value(value) => Some((*name, value.clone())),
            _ => None,
        });
        let lengths = self.lengths(op, stated.collect(), written.operands.len(), span)?;
        self.unstated(&ops, &mut attrs, &type_attrs, span)?;

        let mut operands = Vec::new();
        for (position, operand) in written.operands.iter().enumerate() {
            let Some((arg, _)) = op.operand_at(&lengths, position) else {
                return Err(self.misuse(format!("`{}` takes no such operand", op.name), None, &operand.span));
            };
            let expected = self.arg_type(arg, &type_attrs);
            operands.push(self.term(
                operand,
                expected,
                &format!("operand `{}` of `{}`", arg.name, op.name),
            )?);
        }
        let port = if root_results.is_some() { 0 } else { self.port(written, op, &lengths)? };
        let args = (port..port + root_results.unwrap_or(1)).map_while(|port| result_arg(op, &lengths, port));
        let results: Vec<_> = args.map(|arg| self.arg_type(arg, &type_attrs)).collect();
        if results.is_empty() {
            let span = written.port.as_ref().map_or(span, |port| &port.1);
            return Err(self.misuse(format!("`{}` has no result {port}", op.name), results_of(op), span));
        }
        Ok((Call { ops, operands, attrs, port }, results))
    }

    fn ops(&self, names: &[At<&str>]) -> Checked<Vec<&'static Signature>> {
        let mut ops: Vec<&Signature> = Vec::new();
        for At(name, span) in names {
            let Some(op) = regraft_ops::signature(name) else {
                let help = did_you_mean(name, REGISTRY.ops())
                    .unwrap_or_else(|| "ops go by their names in `tf.raw_ops`".into());
                return Err(self.misuse(format!("there is no op named `{name}`"), Some(help), span));
            };
            if !only_computes(op) {
                let help = match *name {
                    "Const" => "write a constant as `0.5` or `[1, 0]`, or as `const c` for any",
                    _ => "rules take ops whose results follow from their operands; write a pass for others",
                };
                return Err(self.misuse(format!("a rule cannot use `{name}`"), Some(help.into()), span));
            }
            let form = |op: &Signature| {
                [&op.operands, &op.results]
                    .map(|args| args.iter().map(|arg| (arg.element, arg.count)).collect::<Vec<_>>())
            };
            match ops.first() {
                Some(_) if self.side == Side::Replacement => return Err(self.only_for_patterns("`|`", span)),
                Some(first) if form(first) != form(op) => {
                    let message =
                        format!("`{}` and `{name}` differ in their operands or results", first.name);
                    return Err(self.misuse(message, Some("write a rule for each".into()), span));
                }
                _ => ops.push(op),
            }
        }
        Ok(ops)
    }

    fn type_attrs(&mut self, ops: &[&'static Signature]) -> TypeAttrs {
        let mut variables = TypeAttrs::new();
        for def in ops[0].attrs.iter().filter(|def| def.kind == AttrKind::Type && !def.is_list) {
            let defs = || ops.iter().filter_map(|op| op.attr_def(def.name));
            let allows = |dtype: DType| defs().any(|def| def.objection(&dtype.into()).is_none());
            let variable = self.typing.fresh(Types::such_that(allows).and(Types::any()));
            self.defaults.extend(def.default.as_ref().and_then(Attr::to).map(|dtype| (variable, dtype)));
            if self.side == Side::Pattern {
                self.revealed.push(variable);
            }
            variables.insert(def.name, variable);
        }
        variables
    }

    fn arg_type(&mut self, arg: &Arg, type_attrs: &TypeAttrs) -> TypeVar {
        match arg.element {
            ArgType::Fixed(dtype) => self.typing.fresh(Types::only(dtype)),
            ArgType::Attr(name) if type_attrs.contains_key(name) => type_attrs[name],
            _ => self.typing.fresh(Types::any()),
        }
    }

    /// The `stated` attributes, with those that say how long the lists of operands are.
    fn lengths(&self, op: &Signature, stated: Attrs, operands: usize, span: &Span) -> Checked<Attrs> {
        let mut attrs = stated.clone();
        let help = "give it the operands that it takes";
        op.infer_attrs(&mut attrs, &vec![DType::F32; operands])
            .map_err(|error| self.at(error.help(help), span))?;
        for name in op.operands.iter().filter_map(|arg| arg.count) {
            let count = op.value(&attrs, name);
            let is_too_few =
                op.attr_def(name).zip(count).is_some_and(|(def, count)| def.objection(count).is_some());
            if is_too_few || stated.get(name).is_some_and(|stated| Some(stated) != count) {
                let message =
                    format!("attribute `{name}` of `{}` does not allow this many operands", op.name);
                return Err(self.misuse(message, Some(help.into()), span));
            }
        }
        Ok(attrs)
    }

    fn settings(
        &mut self,
        written: &syntax::Call<'a>,
        ops: &[&'static Signature],
        type_attrs: &TypeAttrs,
    ) -> Checked<Vec<(&'static str, Setting)>> {
        let mut attrs = Vec::new();
        for (At(name, span), setting) in &written.attrs {
            if attrs.iter().any(|(earlier, _)| earlier == name) {
                return Err(self.misuse(format!("the attribute `{name}` is set twice"), None, span));
            }
            let defs = ops.iter().map(|op| op.attr_def(name).ok_or_else(|| self.no_attr(op, name, span)));
            let def = defs.collect::<Checked<Vec<_>>>()?[0];
            attrs.push((def.name, self.setting(setting, def, type_attrs.get(name).copied())?));
        }
        Ok(attrs)
    }

    fn no_attr(&self, op: &Signature, name: &str, span: &Span) -> super::Mistake {
        let names: Vec<_> = op.attrs.iter().map(|def| def.name).collect();
        let help = did_you_mean(name, names.iter().copied())
            .or_else(|| names.first().map(|_| format!("it has `{}`", names.join("`, `"))));
        self.misuse(format!("`{}` has no attribute `{name}`", op.name), help, span)
    }

    fn setting(
        &mut self,
        At(written, span): &At<syntax::Setting<'a>>,
        def: &'static AttrDef,
        variable: Option<TypeVar>,
    ) -> Checked<Setting> {
        let place = format!("attribute `{}`", def.name);
        let (setting, dtype) = match written {
            syntax::Setting::Any if self.side == Side::Pattern => (Setting::Any, None),
            syntax::Setting::Any => return Err(self.only_for_patterns("`_`", span)),
            syntax::Setting::Capture(name) => {
                if self.side == Side::Replacement && !self.captures.contains_key(name) {
                    return Err(self.unbound(name, "$", self.captures.keys().copied(), span));
                }
                let (source, dtype) = *self.captures.entry(name).or_insert((def, variable));
                if (source.kind, source.is_list) != (def.kind, def.is_list) {
                    let message = format!(
                        "`${name}` comes from `{}`, which is of another kind than {place}",
                        source.name
                    );
                    return Err(self.misuse(message, None, span));
                }
                (Setting::Capture((*name).into()), dtype)
            }
            written => {
                let value = value(written, def.kind);
                if let Some(objection) = def.objection(&value) {
                    return Err(self.misuse(format!("{place} {objection}"), None, span));
                }
                let dtype = value.to().map(|dtype| self.typing.fresh(Types::only(dtype)));
                (Setting::Value(value), dtype)
            }
        };
        if let Some((dtype, variable)) = dtype.zip(variable) {
            self.agree(dtype, variable, &place, span)?;
        }
        Ok(setting)
    }

    /// Refuses to guess an attribute that has no default. A replacement's result types are inferred.
    fn unstated(
        &mut self,
        ops: &[&'static Signature],
        attrs: &mut Vec<(&'static str, Setting)>,
        type_attrs: &TypeAttrs,
        span: &Span,
    ) -> Checked<()> {
        for (op, def) in ops.iter().flat_map(|op| op.attrs.iter().map(move |def| (op, def))) {
            let name = def.name;
            if follows_operands(op, name) || attrs.iter().any(|(stated, _)| *stated == name) {
                continue;
            }
            if let (Side::Replacement, Some(&variable)) = (self.side, type_attrs.get(name)) {
                self.needed.push(At(variable, span.clone()));
                attrs.push((name, Setting::Inferred(variable)));
            } else if def.default.is_none() {
                let help = match self.side {
                    Side::Pattern => format!(
                        "add `{{{name} = VALUE}}` after the operands; `_` allows any, and `$a` captures it"
                    ),
                    Side::Replacement => format!("add `{{{name} = VALUE}}` after the operands"),
                };
                return Err(self.misuse(
                    format!("`{}` needs the attribute `{name}`", op.name),
                    Some(help),
                    span,
                ));
            }
        }
        Ok(())
    }

    fn port(&self, written: &syntax::Call<'a>, op: &Signature, attrs: &Attrs) -> Checked<usize> {
        let Some(At(port, span)) = &written.port else {
            return match result_arg(op, attrs, 1) {
                None => Ok(0),
                Some(_) => Err(self.misuse(
                    format!("`{}` has several results", op.name),
                    results_of(op),
                    &written.ops[0].1,
                )),
            };
        };
        (port.parse::<u16>().ok().map(usize::from).or_else(|| op.result_port(attrs, port, 0)))
            .ok_or_else(|| self.misuse(format!("`{}` has no result `{port}`", op.name), results_of(op), span))
    }

    fn misuse(&self, message: String, help: Option<String>, span: &Span) -> super::Mistake {
        self.at(Diagnostic::new(code::RULE_SIGNATURE, message).maybe_help(help), span)
    }
}

fn only_computes(op: &Signature) -> bool {
    let node = Node::new(op.name, []);
    let touches_state =
        |arg: &Arg| arg.is_ref || matches!(arg.element, ArgType::Fixed(dtype) if dtype.is_handle());
    let has_state = op.is_stateful || op.operands.iter().chain(&op.results).any(touches_state);
    !(op.operands.is_empty() || op.results.is_empty() || has_state || node.is_control_flow())
        && op.attrs.iter().all(|def| def.kind != AttrKind::Function)
        && regraft_ops::effects(&Module::default(), &node).is_pure()
}

/// The output that a port belongs to. A list whose length a match decides may have any port.
fn result_arg<'s>(op: &'s Signature, attrs: &Attrs, port: usize) -> Option<&'s Arg> {
    match &op.results[..] {
        [only] if only.length_attr().is_some_and(|length| op.value(attrs, length).is_none()) => Some(only),
        _ => op.result_at(attrs, port).map(|(arg, _)| arg),
    }
}

fn results_of(op: &Signature) -> Option<String> {
    let names: Vec<_> = op.results.iter().map(|arg| arg.name).collect();
    Some(format!("choose a result after the call, by number (`.0`) or by name (`.{}`)", names.join("`, `.")))
}

fn value(written: &syntax::Setting<'_>, kind: AttrKind) -> Attr {
    match *written {
        syntax::Setting::Scalar(Scalar::Bool(value)) => value.into(),
        syntax::Setting::Scalar(Scalar::Int(value)) if kind == AttrKind::Float => (value as f32).into(),
        syntax::Setting::Scalar(Scalar::Int(value)) => value.into(),
        syntax::Setting::Scalar(Scalar::Float(value)) => (value as f32).into(),
        syntax::Setting::Text(text) => text.into(),
        syntax::Setting::Type(dtype) => dtype.into(),
        syntax::Setting::List(ref items) => Attr::List(items.iter().map(|item| value(item, kind)).collect()),
        syntax::Setting::Any | syntax::Setting::Capture(_) => {
            unreachable!("these are not values, nor items of lists")
        }
    }
}
