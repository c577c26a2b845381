//! Reads the text form's statements.

use std::collections::BTreeMap;

use regraft_tensor::{Bytes, DType};

use super::complete::argument;
use super::link::{Draft, DraftNode, Mention, Reference, Results};
use super::scan::Scanner;
use super::tensor::Literal;
use super::{FORMAT_VERSION, USUAL_VERSIONS};
use crate::{Attrs, Diagnostic, Function, Module, Name, Node, Result, Semantics, Versions, did_you_mean};

const MODULE_WORDS: [&str; 4] = ["graph", "function", "versions", "carried"];
const GRAPH_WORDS: [&str; 5] = ["feed", "fetch", "target", "init", "keep"];

/// Whether a file that starts with `head` is meant to be in the text form.
pub fn is_text_form(head: &[u8]) -> bool {
    let head = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let mut scanner = Scanner::new(head);
    let starts_with_comment = head.trim_start_matches('\u{feff}').trim_start().starts_with("//");
    let word = scanner.word();
    scanner.eat_word(word);
    // A text GraphDef may start with `versions {` too.
    starts_with_comment
        || match word {
            "regraft" | "graph" | "function" | "carried" => true,
            "versions" => scanner.sees('(') || scanner.word() == "none",
            _ => false,
        }
}

/// Reads a module. `semantics` supplies the attributes and result types that the text leaves out.
pub fn parse(text: &str, semantics: &dyn Semantics) -> Result<Module> {
    let mut scanner = Scanner::new(text);
    scanner.format_version()?;
    let mut module = Module { versions: Some(USUAL_VERSIONS), ..Module::default() };
    let mut has_main = false;
    while !scanner.rest().is_empty() {
        let start = scanner.start();
        if scanner.eat_word("versions") {
            module.versions = scanner.versions()?;
        } else if scanner.eat_word("carried") {
            scanner.carried(&mut module.carried)?;
        } else if scanner.eat_word("graph") {
            if std::mem::replace(&mut has_main, true) {
                let error = scanner.invalid(scanner.since(start), "a module has only one main graph");
                return Err(error.help("write `function` for the others"));
            }
            if scanner.eat('@') {
                scanner.name("the graph's name")?;
            }
            module.main = scanner.graph(false, semantics)?.body;
        } else if scanner.eat_word("function") {
            scanner.expect('@')?;
            let name = scanner.name("the function's name")?;
            if module.functions.contains_key(&name) {
                return Err(
                    scanner.invalid(scanner.since(start), format!("two functions are named `{name}`"))
                );
            }
            let function = scanner.graph(true, semantics).map_err(|error| error.in_function(name.clone()))?;
            module.functions.insert(name, function);
        } else {
            let help = did_you_mean(scanner.word(), MODULE_WORDS);
            return Err(scanner.expected("`graph` or `function`").maybe_help(help));
        }
    }
    if has_main { Ok(module) } else { Err(scanner.expected("`graph`")) }
}

impl<'a> Scanner<'a> {
    fn format_version(&mut self) -> Result<()> {
        let start = self.start();
        if !self.eat_word("regraft") {
            return Ok(());
        }
        match self.integer::<u32>("the text form's version")? {
            1..=FORMAT_VERSION => Ok(()),
            0 => Err(self.invalid(self.since(start), "the text form's versions start at 1")),
            version => {
                let error =
                    Diagnostic::new(22, format!("this file is in version {version} of the text form"))
                        .note(format!("this regraft reads up to version {FORMAT_VERSION}"))
                        .help("upgrade regraft, or have the one that wrote the file convert it to .pb");
                Err(self.locate(error, self.since(start), ""))
            }
        }
    }

    fn versions(&mut self) -> Result<Option<Versions>> {
        if self.eat_word("none") {
            return Ok(None);
        }
        let mut versions = Versions::default();
        let number = |this: &mut Self| this.integer("a version");
        self.list(['(', ')'], |this| {
            let field = this.word();
            if !matches!(field, "producer" | "min_consumer" | "bad_consumers") {
                return Err(this.expected("`producer`, `min_consumer` or `bad_consumers`"));
            }
            this.eat_word(field);
            this.expect('=')?;
            match field {
                "producer" => versions.producer = number(this)?,
                "min_consumer" => versions.min_consumer = number(this)?,
                _ => versions.bad_consumers = this.list(['[', ']'], number)?,
            }
            Ok(())
        })?;
        Ok(Some(versions))
    }

    fn carried(&mut self, carried: &mut BTreeMap<Name, Bytes>) -> Result<()> {
        let (start, key) = (self.start(), self.name("a key")?);
        if carried.contains_key(&key) {
            return Err(self.invalid(self.since(start), format!("`{key}` is carried twice")));
        }
        self.expect('=')?;
        carried.insert(key, self.string()?);
        Ok(())
    }

    /// What follows a graph's or a function's name.
    fn graph(&mut self, in_function: bool, semantics: &dyn Semantics) -> Result<Function> {
        let (mut draft, mut attrs, mut carried) = (Draft::default(), Attrs::new(), BTreeMap::new());
        if self.sees('(') {
            self.list(['(', ')'], |this| this.argument(&mut draft, in_function))?;
        }
        self.expect('{')?;
        while !self.eat('}') {
            if self.sees('%') {
                draft.nodes.push(self.node()?);
            } else if self.eat_word("feed") {
                draft.inputs.extend(self.series(|this| this.keyed(Self::value))?);
            } else if self.eat_word("fetch") {
                draft.outputs.extend(self.series(|this| this.keyed(Self::value))?);
            } else if self.eat_word("target") {
                draft.targets.extend(self.series(|this| this.keyed(Self::whole_node))?);
            } else if self.eat_word("init") {
                draft.initializers.extend(self.series(Self::whole_node)?);
            } else if self.eat_word("keep") {
                draft.kept.extend(self.series(Self::whole_node)?);
            } else if in_function && attrs.is_empty() && self.eat_word("attributes") {
                attrs = self.attrs()?;
            } else if in_function && self.eat_word("carried") {
                self.carried(&mut carried)?;
            } else {
                let help = did_you_mean(self.word(), GRAPH_WORDS);
                return Err(self.expected("`%name = ...`, `fetch` or `}`").maybe_help(help));
            }
        }
        let graph = draft.link(self, semantics)?;
        Ok(Function { body: if in_function { graph.into_body() } else { graph }, attrs, carried })
    }

    fn argument(&mut self, draft: &mut Draft, in_function: bool) -> Result<()> {
        let reference = self.whole_node()?;
        self.expect(':')?;
        let mut node = argument(self.ty()?, draft.inputs.len(), in_function).named(reference.name.clone());
        if in_function {
            let stated = self.attrs()?;
            let attrs = stated.iter().chain(node.attrs.iter());
            node.attrs = attrs.map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        let span = reference.span.clone();
        let (operands, controls) = (Vec::new(), Vec::new());
        draft.nodes.push(DraftNode { node, operands, controls, results: Results::Verbatim, span });
        draft.inputs.push(self.keyed(|_| Ok(reference))?);
        Ok(())
    }

    fn node(&mut self) -> Result<DraftNode> {
        let (start, name) = (self.start(), self.whole_node()?.name);
        self.expect('=')?;
        let mut node = Node::new(self.name("an op such as `MatMul`")?, []).named(name);
        let span = self.since(start);
        let operands = if self.sees('(') { self.list(['(', ')'], Self::value)? } else { Vec::new() };
        let controls =
            if self.eat_word("after") { self.list(['(', ')'], Self::whole_node)? } else { Vec::new() };
        let verbatim = self.eat_word("verbatim");
        let mut literal = None;
        node.attrs = self.attrs_with(|this, name| {
            if node.op != "Const" || name != "value" || verbatim || DType::from_name(this.word()).is_some() {
                return this.attr().map(Some);
            }
            literal = Some(this.literal()?);
            Ok(None)
        })?;
        if self.eat_word("on") {
            node.device = self.name("a device")?;
        }
        if self.eat_word("carrying") {
            node.carried = Some(Box::new(self.string()?));
        }
        let stated = self.eat(':');
        if stated {
            let types =
                if self.sees('(') { self.list(['(', ')'], Self::ty)? } else { self.series(Self::ty)? };
            node.results = types.into();
        }
        if let Some(literal) = literal {
            self.set_value(&mut node, &literal)?;
        }
        let results = match (verbatim, stated) {
            (true, _) => Results::Verbatim,
            (false, true) => Results::Stated,
            (false, false) => Results::LeftOut,
        };
        Ok(DraftNode { node, operands, controls, results, span })
    }

    /// Gives a constant's bare elements the type of its result, as far as that is stated.
    fn set_value(&self, node: &mut Node, literal: &Literal<'_>) -> Result<()> {
        let (dtype, dims) = literal.natural_type();
        let result = node.results.first();
        let dtype = result.map(|ty| ty.dtype).or_else(|| node.attrs.get("dtype")?.to()).unwrap_or(dtype);
        let stated_dims = result.and_then(|ty| ty.shape.to_known());
        node.attrs.insert("value", self.tensor(literal, dtype, stated_dims.as_deref().unwrap_or(dims))?);
        Ok(())
    }

    fn whole_node(&mut self) -> Result<Reference> {
        let start = self.start();
        if !self.eat('%') {
            return Err(self.expected("a name such as `%x`"));
        }
        Ok(Reference { name: self.name("a node's name")?, port: 0, span: self.since(start) })
    }

    fn value(&mut self) -> Result<Reference> {
        let Reference { name, span, .. } = self.whole_node()?;
        Ok(Reference { name, port: self.port()?, span: self.since(span.start) })
    }

    fn keyed(&mut self, reference: impl FnOnce(&mut Self) -> Result<Reference>) -> Result<Mention> {
        let reference = reference(self)?;
        let key = if self.eat_word("as") { Some(self.name("a key")?) } else { None };
        Ok(Mention { reference, key })
    }
}
