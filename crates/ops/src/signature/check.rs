//! Holds nodes to their signatures, and finishes the ones that are being built.

use regraft_ir::{Attr, Attrs, Diagnostic, Node, Operand, Result, Type};
use regraft_tensor::DType;

use super::{Arg, ArgType, AttrDef, AttrKind, Signature};

impl Signature {
    /// Checks a node's attributes, and the element types of its operands and results.
    pub fn check(&self, node: &Node, operands: &[Operand<'_>]) -> Result<()> {
        self.check_attrs(&node.attrs)?;
        self.check_operands(&node.attrs, operands)?;
        let expected = self.result_types(&node.attrs)?;
        let mismatch = |problem| Err(Diagnostic::new(384, format!("`{}` gives {problem}", self.name)));
        if expected.len() != node.results.len() {
            return mismatch(format!("{}, not {}", counted(expected.len(), "result"), node.results.len()));
        }
        for (port, (&(dtype, is_ref), ty)) in expected.iter().zip(&node.results).enumerate() {
            if !agree(dtype, ty.dtype) || is_ref != ty.is_ref {
                let [expected, found] = [(dtype, is_ref), (ty.dtype, ty.is_ref)].map(type_name);
                return mismatch(format!("{expected} as result {port}, not {found}"));
            }
        }
        Ok(())
    }

    /// Fills in the attributes that a node's operands determine, checks it, and gives its results their
    /// element types and unknown shapes.
    pub fn complete(&self, node: &mut Node, operands: &[Operand<'_>]) -> Result<()> {
        let dtypes: Vec<DType> = operands.iter().map(|operand| operand.ty.dtype).collect();
        self.infer_attrs(&mut node.attrs, &dtypes)?;
        self.check_attrs(&node.attrs)?;
        self.check_operands(&node.attrs, operands)?;
        let results = self.result_types(&node.attrs)?.into_iter();
        node.results = results.map(|(dtype, is_ref)| Type { is_ref, ..Type::of(dtype) }).collect();
        Ok(())
    }

    /// Sets the type and count attributes that operands of these types determine.
    ///
    /// One that is absent and would get its default stays absent: older releases may not know it.
    pub fn infer_attrs(&self, attrs: &mut Attrs, operands: &[DType]) -> Result<()> {
        let mut found: Vec<(&str, Attr)> = Vec::new();
        let mut rest = operands;
        for (arg, length) in self.operands.iter().zip(self.operand_lengths(attrs, operands.len())?) {
            let (types, tail) = rest.split_at(length);
            rest = tail;
            found.extend(arg.count.map(|name| (name, Attr::Int(length as i64))));
            match arg.element {
                ArgType::List(name) if !types.contains(&DType::Unknown) => {
                    found.push((name, types.to_vec().into()))
                }
                ArgType::Attr(name) => {
                    let known = types.iter().find(|&&dtype| dtype != DType::Unknown);
                    found.extend(known.map(|&dtype| (name, dtype.into())));
                }
                _ => {}
            }
        }
        // The first operand decides, so that a mismatch is blamed on a later one.
        for (index, (name, value)) in found.iter().enumerate() {
            let is_first = found[..index].iter().all(|(earlier, _)| earlier != name);
            if is_first && self.value(attrs, name) != Some(value) {
                attrs.insert(*name, value.clone());
            }
        }
        Ok(())
    }

    /// Checks that every attribute without a default is there, and that each holds what it may.
    /// Those that the signature lacks pass: see [`Signature::unknown_attrs`].
    pub fn check_attrs(&self, attrs: &Attrs) -> Result<()> {
        self.attrs.iter().try_for_each(|def| match def.objection(self.required(attrs, def.name)?) {
            Some(problem) => Err(self.bad_attr(def.name, problem)),
            None => Ok(()),
        })
    }

    /// The attributes that the signature lacks, without TensorFlow's own annotations such as `_class`.
    pub fn unknown_attrs<'a>(&'a self, attrs: &'a Attrs) -> impl Iterator<Item = (&'a str, &'a Attr)> {
        let named = attrs.iter().map(|(name, value)| (name.as_str(), value));
        named.filter(|(name, _)| !self.is_opaque && !name.starts_with('_') && self.attr_def(name).is_none())
    }

    fn check_operands(&self, attrs: &Attrs, operands: &[Operand<'_>]) -> Result<()> {
        let expected = self.operand_types(attrs)?;
        if expected.len() != operands.len() {
            return Err(self.wrong_count(&counted(expected.len(), "operand"), operands.len()));
        }
        for (position, (&(dtype, is_ref), Operand { ty, .. })) in expected.iter().zip(operands).enumerate() {
            if ty.dtype == DType::Unknown || agree(dtype, ty.dtype) && (ty.is_ref || !is_ref) {
                continue;
            }
            let [expected, found] = [(dtype, is_ref), (ty.dtype, ty.is_ref)].map(type_name);
            let (arg, _) = self.operand_at(attrs, position).expect("the operands were counted");
            let message =
                format!("operand `{}` of `{}` must be {expected}, not {found}", arg.name, self.name);
            let error = Diagnostic::new(383, message);
            return Err(match arg.type_attr() {
                _ if agree(dtype, ty.dtype) => error.note("`&` marks a reference, which a variable gives"),
                Some(attr) => error.note(format!("its type is set by the attribute `{attr}`")),
                None => error,
            });
        }
        Ok(())
    }

    /// Shares `total` operands among the inputs. Of several lists, the attributes must fix all but one.
    fn operand_lengths(&self, attrs: &Attrs, total: usize) -> Result<Vec<usize>> {
        let lists = || self.operands.iter().filter_map(Arg::length_attr);
        let free = lists().find(|name| attrs.get(name).is_none()).or_else(|| lists().next());
        let fixed = |arg: &Arg| {
            if free.is_some() && arg.length_attr() == free {
                Ok(None)
            } else {
                self.length(arg, attrs).map(Some)
            }
        };
        let lengths = self.operands.iter().map(fixed).collect::<Result<Vec<_>>>()?;
        let taken: usize = lengths.iter().flatten().sum();
        let sharing = lengths.iter().filter(|length| length.is_none()).count();
        match total.checked_sub(taken) {
            Some(left) if left.is_multiple_of(sharing) => {
                Ok(lengths.into_iter().map(|length| length.unwrap_or_else(|| left / sharing)).collect())
            }
            _ if sharing == 0 => Err(self.wrong_count(&counted(taken, "operand"), total)),
            _ => {
                let expected = format!("{} and {}", counted(taken, "operand"), counted(sharing, "list"));
                Err(self.wrong_count(&expected, total))
            }
        }
    }

    fn wrong_count(&self, expected: &str, found: usize) -> Diagnostic {
        let name =
            |arg: &Arg| format!("{}{}", arg.name, if arg.length_attr().is_some() { "..." } else { "" });
        let names: Vec<_> = self.operands.iter().map(name).collect();
        Diagnostic::new(382, format!("`{}` takes {expected}, not {found}", self.name)).note(format!(
            "it is called as {}({})",
            self.name,
            names.join(", ")
        ))
    }
}

impl AttrDef {
    /// Why the attribute may not hold `value`, as in "must be at least 2, not 1"; `None` if it may.
    pub fn objection(&self, value: &Attr) -> Option<String> {
        let items = match value {
            Attr::Placeholder(_) | Attr::Opaque(_) => return None,
            Attr::List(items) if self.is_list => items,
            _ if self.is_list => return Some(self.wrong_kind()),
            _ => std::slice::from_ref(value),
        };
        if !items.iter().all(|item| self.kind.admits(item)) {
            return Some(self.wrong_kind());
        }
        match (self.minimum, value) {
            (Some(least), &Attr::Int(found)) if found < least => {
                return Some(format!("must be at least {least}, not {found}"));
            }
            (Some(least), Attr::List(_)) if (items.len() as i64) < least => {
                return Some(format!(
                    "must have at least {}, not {}",
                    counted(least as usize, "item"),
                    items.len()
                ));
            }
            _ => {}
        }
        let allowed = self.allowed.as_ref()?;
        let found = items.iter().filter(|item| !allowed.contains(item)).find_map(choice_name)?;
        let choices: Vec<_> = allowed.iter().filter_map(choice_name).collect();
        Some(format!("must be one of {}, not {found}", choices.join(", ")))
    }

    fn wrong_kind(&self) -> String {
        let kind = format!("{:?}", self.kind).to_lowercase();
        match (self.is_list, self.kind) {
            (true, _) => format!("must be a list of {kind}s"),
            (false, AttrKind::Int) => format!("must be an {kind}"),
            (false, _) => format!("must be a {kind}"),
        }
    }
}

impl AttrKind {
    fn admits(self, value: &Attr) -> bool {
        self == match value {
            Attr::String(_) => AttrKind::String,
            Attr::Int(_) => AttrKind::Int,
            Attr::Float(_) => AttrKind::Float,
            Attr::Bool(_) => AttrKind::Bool,
            Attr::Type(_) => AttrKind::Type,
            Attr::Shape(_) => AttrKind::Shape,
            Attr::Tensor(_) => AttrKind::Tensor,
            Attr::Function(_) => AttrKind::Function,
            Attr::List(_) => return false,
            Attr::Placeholder(_) | Attr::Opaque(_) => return true,
        }
    }
}

fn choice_name(value: &Attr) -> Option<String> {
    match value {
        Attr::Type(dtype) => Some(dtype.to_string()),
        Attr::String(text) => Some(format!("\"{}\"", text.escape_ascii())),
        _ => None,
    }
}

fn agree(a: DType, b: DType) -> bool {
    a == b || a == DType::Unknown || b == DType::Unknown
}

fn type_name((dtype, is_ref): (DType, bool)) -> String {
    format!("{}{dtype}", if is_ref { "&" } else { "" })
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
