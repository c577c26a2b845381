//! A target that is written by hand, in TOML: like another, with less or more.

use std::collections::BTreeMap;
use std::ops::Range;

use regraft_pass::prelude::ops::signature::{AttrKind, Release, Signature, TypeSet};
use regraft_pass::prelude::*;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Target, builtin, derive};

const VERSION: i64 = 1;
const LISTS: [&str; 6] =
    ["only-ops", "without-ops", "extra-ops", "custom-ops", "without-attrs", "without-types"];

type Word = Spanned<String>;
type Ops = BTreeMap<&'static str, Signature>;

pub(super) struct Profile<'a> {
    text: &'a str,
    like: Word,
    has_own_kernels: bool,
    lists: BTreeMap<&'static str, Vec<Word>>,
}

fn mistake(text: &str, span: Range<usize>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(213, message).at_span(text, span, "")
}

impl<'a> Profile<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Profile<'a>> {
        let table = DeTable::parse(text).map_err(|error| {
            mistake(text, error.span().unwrap_or_default(), error.message())
                .help("a target file is TOML, or what `regraft target capture` wrote")
        })?;
        let table = table.get_ref();
        let required = |key: &str, example: &str| {
            let help = || format!("add `{key} = {example}`");
            table
                .get(key)
                .ok_or_else(|| mistake(text, 0..0, format!("the target has no `{key}`")).help(help()))
        };
        // Another version explains any key that is unknown.
        let is_ours =
            |value: &DeValue<'_>| value.as_integer().is_some_and(|n| n.as_str().parse() == Ok(VERSION));
        if let Some(other) = table.get("version").filter(|version| !is_ours(version.get_ref())) {
            let message = format!("this regraft reads target files of `version = {VERSION}` only");
            let help = other.get_ref().is_integer().then(|| "a newer regraft may read it".into());
            return Err(mistake(text, other.span(), message).maybe_help(help));
        }
        let keys = [&["version", "like", "own-kernels"][..], &LISTS].concat();
        let unknown = table.keys().filter(|key| !keys.contains(&key.get_ref().as_ref()));
        if let Some(key) = unknown.min_by_key(|key| key.span().start) {
            let help = did_you_mean(key.get_ref(), keys.iter().copied())
                .unwrap_or_else(|| format!("the keys are `{}`", keys.join("`, `")));
            return Err(mistake(text, key.span(), format!("unknown key `{}`", key.get_ref())).help(help));
        }
        required("version", &VERSION.to_string())?;

        let word = |item: &Spanned<DeValue<'_>>| match item.get_ref().as_str().map(str::trim) {
            Some(word) if !word.is_empty() => Ok(Spanned::new(item.span(), word.to_owned())),
            _ => {
                Err(mistake(text, item.span(), "expected a string").help("write it in quotes, and not empty"))
            }
        };
        let mut lists = BTreeMap::new();
        for (key, item) in LISTS.into_iter().filter_map(|key| Some((key, table.get(key)?))) {
            let items = item.get_ref().as_array().map_or(std::slice::from_ref(item), |items| items);
            lists.insert(key, items.iter().map(word).collect::<Result<_>>()?);
        }
        let flag = |item: &Spanned<DeValue<'_>>| {
            item.get_ref().as_bool().ok_or_else(|| mistake(text, item.span(), "expected `true` or `false`"))
        };
        let has_own_kernels = table.get("own-kernels").map_or(Ok(false), flag)?;
        Ok(Profile { text, like: word(required("like", "\"tf-1.15\"")?)?, has_own_kernels, lists })
    }

    /// Whether it only reads TensorFlow's files, so that the faults of TensorFlow's kernels are not its own.
    pub(super) fn has_own_kernels(&self) -> bool {
        self.has_own_kernels
    }

    pub(super) fn like(&self) -> &str {
        self.like.get_ref()
    }

    pub(super) fn locate_like(&self, error: Diagnostic) -> Diagnostic {
        error.at_span(self.text, self.like.span(), "")
    }

    /// What is left of the target that it is like.
    pub(super) fn apply(&self, like: Target) -> Result<Release> {
        let (mut header, mut ops) = (like.release().header().clone(), self.ops(like)?);
        self.list("without-attrs").try_for_each(|word| self.remove_attr(&mut ops, word))?;
        let removed = self.list("without-types").map(|word| self.dtype(word)).collect::<Result<Vec<_>>>()?;
        header.types.retain(|dtype| !removed.contains(dtype));
        if !removed.is_empty() {
            ops.values_mut().for_each(|signature| keep_types(signature, &header.types));
        }
        Ok(Release::from_parts(header, ops.into_values()))
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &Word> {
        self.lists.get(key).into_iter().flatten()
    }

    fn ops(&self, like: Target) -> Result<Ops> {
        let (release, mut ops) = (like.release(), Ops::new());
        if !self.lists.contains_key("only-ops") {
            ops.extend(release.signatures().map(|signature| (signature.name, signature.clone())));
        }
        for word in self.list("only-ops") {
            let signature = release.signature(word.get_ref()).ok_or_else(|| {
                self.unknown_op(word, &format!("{like} has no op"), release.ops())
                    .maybe_help(Target::any_has(word.get_ref()).then(|| "list it in `extra-ops`".into()))
            })?;
            ops.insert(signature.name, signature.clone());
        }
        for word in self.list("extra-ops") {
            let mut releases = [release].into_iter().chain(builtin::releases());
            let signature =
                releases.find_map(|release| release.signature(word.get_ref())).ok_or_else(|| {
                    self.unknown_op(word, "TensorFlow has no op", builtin::releases().flat_map(Release::ops))
                        .help("an op from a library belongs in `custom-ops`")
                })?;
            ops.insert(signature.name, signature.clone());
        }
        for word in self.list("custom-ops") {
            if Target::any_has(word.get_ref()) {
                let message = format!("`{}` is one of TensorFlow's own ops", word.get_ref());
                return Err(mistake(self.text, word.span(), message).help("list it in `extra-ops`"));
            }
            // A plugin may define the op.
            let signature = ops::signature(word.get_ref()).cloned().unwrap_or_else(|| {
                let name = word.get_ref().clone().leak();
                Signature { name, kernels: vec![Vec::new()], is_opaque: true, ..Default::default() }
            });
            ops.insert(signature.name, signature);
        }
        for word in self.list("without-ops") {
            let op = word.get_ref().as_str();
            if ops.remove(op).is_none() && release.signature(op).is_none() && !Target::any_has(op) {
                return Err(self.unknown_op(word, "there is no op", release.ops()));
            }
        }
        Ok(ops)
    }

    fn unknown_op(&self, word: &Word, problem: &str, ops: impl Iterator<Item = &'static str>) -> Diagnostic {
        mistake(self.text, word.span(), format!("{problem} `{}`", word.get_ref()))
            .maybe_help(did_you_mean(word.get_ref(), ops))
    }

    fn remove_attr(&self, ops: &mut Ops, word: &Word) -> Result<()> {
        let refuse = |message: String| mistake(self.text, word.span(), message);
        let Some((op, attr)) = word.get_ref().split_once('.') else {
            return Err(
                refuse("expected an op and an attribute".into()).help("write it as in `Conv2D.dilations`")
            );
        };
        let Some(signature) = ops.get(op) else {
            let help = did_you_mean(op, ops.keys().copied());
            return Err(refuse(format!("the target has no op `{op}`")).maybe_help(help));
        };
        if signature.attr_def(attr).is_none() {
            // It may be one that came later, which the target lacks as it is.
            if ops::signature(op).is_some_and(|newest| newest.attr_def(attr).is_some()) {
                return Ok(());
            }
            let help = did_you_mean(attr, signature.attrs.iter().map(|def| def.name));
            return Err(refuse(format!("`{op}` has no attribute `{attr}`")).maybe_help(help));
        }
        let rest = derive::without_attr(signature.clone(), attr).ok_or_else(|| {
            refuse(format!("`{op}` cannot do without `{attr}`")).help("list the op in `without-ops` instead")
        })?;
        ops.insert(rest.name, rest);
        Ok(())
    }

    fn dtype(&self, word: &Word) -> Result<DType> {
        DType::from_name(word.get_ref()).filter(|&dtype| dtype != DType::Unknown).ok_or_else(|| {
            let help = did_you_mean(word.get_ref(), DType::ALL.iter().map(|dtype| dtype.python_name()));
            mistake(self.text, word.span(), format!("there is no type `{}`", word.get_ref())).maybe_help(help)
        })
    }
}

/// Leaves an op no kernel, and no choice of an attribute, in any other type.
fn keep_types(signature: &mut Signature, types: &[DType]) {
    let mut remaining = Vec::new();
    for def in signature.attrs.iter_mut().filter(|def| def.kind == AttrKind::Type) {
        let set = TypeSet { attr: def.name, types: types.to_vec() };
        def.allowed.iter_mut().for_each(|allowed| allowed.retain(|item| set.admits(item)));
        remaining.push(set);
    }
    for kernels in [&mut signature.kernels, &mut signature.gpu_kernels] {
        *kernels = derive::common_kernels(kernels, std::slice::from_ref(&remaining));
    }
}
