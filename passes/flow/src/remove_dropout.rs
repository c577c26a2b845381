use regraft_pass::prelude::*;

/// Removes dropout, which a model for inference should not have.
///
/// It knows the forms of `tf.nn.dropout` and of Keras: a tensor is scaled by `1 / keep`, and masked by
/// `floor(keep + uniform)` or by `uniform >= 1 - keep`, with a product or a `Select`. `keep` may be a constant
/// or a placeholder. Other random ops stay, and so does a mask whose scale does not match. Each removal is
/// reported. A placeholder that only dropout used stops being an input.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct RemoveDropout {
    /// Keep those placeholders, for callers that still feed them.
    keep_inputs: bool,
    /// Remove nothing, and only say where dropout is.
    only_report: bool,
}

inventory::submit! { PassInfo::module::<RemoveDropout>("remove-dropout") }

/// How many nodes a probability is followed through.
const MAX_DEPTH: usize = 8;

impl Pass for RemoveDropout {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if self.only_report {
            report(cx);
            return Ok(());
        }
        let used = |graph: &Graph, id: NodeId| !graph.uses(id).is_empty();
        let main = &cx.module().main;
        let mut freed: Vec<_> =
            main.interface().inputs.iter().map(|port| port.value.node).filter(|&id| used(main, id)).collect();
        cx.rewrite(&[&Dropout])?;

        let main = &cx.module().main;
        let mut interface = main.interface().clone();
        let is_fetched = |id: NodeId| interface.outputs.iter().any(|port| port.value.node == id);
        freed.retain(|&id| {
            main.get(id).is_some_and(|node| node.op.starts_with("Placeholder"))
                && !used(main, id)
                && !is_fetched(id)
        });
        if !self.keep_inputs && !freed.is_empty() {
            freed.iter().for_each(|&id| cx.notice(format!("`{}` is no longer an input", main[id].name)));
            interface.inputs.retain(|port| !freed.contains(&port.value.node));
            cx.module_mut().main.set_interface(interface);
        }
        Ok(())
    }
}

fn report(cx: &Context<'_>) {
    let mut found = cx.module().graphs().flat_map(|(_, graph)| {
        let reader = Reader(graph);
        let is_dropout = move |id: &NodeId| {
            reader.masked(id.result(0)).is_some_and(|(scaled, keep)| reader.unscaled(scaled, keep).is_some())
        };
        let draws = graph.ops().any(|op| op.contains("RandomUniform"));
        graph
            .nodes_of(move |op| draws && matches!(op, "Mul" | "Select" | "SelectV2"))
            .filter(is_dropout)
            .map(|id| &graph[id].name)
    });
    if let Some(first) = found.next() {
        let others = match found.count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        cx.notice(format!(
            "the model still has dropout, at `{first}`{others}; `--passes remove-dropout,dce` removes it"
        ));
    }
}

struct Dropout;

impl Rewrite for Dropout {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (reader, root) = (Reader(patch.graph()), patch.root().result(0));
        let Some((scaled, keep)) = reader.masked(root) else { return Ok(()) };
        let input = reader
            .unscaled(scaled, keep)
            .or_skip("it is masked at random, but not scaled to make up for that")?;
        patch
            .ty(input)
            .shape
            .is_compatible(&patch.ty(root).shape)
            .or_skip("its mask is larger than its input")?;
        patch.notice(format!("removed the dropout `{}`", patch.root_node().name));
        patch.declare(Accuracy::Lossy);
        patch.replace_with_value(input)
    }
}

/// A scalar, in a form in which two spellings of it can be compared.
#[derive(Clone, Copy, PartialEq)]
enum Scalar {
    Known(f64),
    Of(Value),
    OneMinus(Value),
}

impl Scalar {
    fn complement(self) -> Scalar {
        match self {
            Scalar::Known(number) => Scalar::Known(1.0 - number),
            Scalar::Of(value) => Scalar::OneMinus(value),
            Scalar::OneMinus(value) => Scalar::Of(value),
        }
    }

    fn agrees(self, other: Scalar, dtype: DType) -> bool {
        let rounding = if dtype.byte_size() == Some(2) { 1e-2 } else { 1e-5 };
        match (self, other) {
            (Scalar::Known(a), Scalar::Known(b)) => a > 0.0 && a <= 1.0 && (a - b).abs() <= rounding,
            _ => self == other,
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Graph);

impl<'a> Reader<'a> {
    /// The op and the operands that compute a value. Nothing computes a fed one.
    fn op(self, value: Value) -> (&'a str, &'a [Value]) {
        let node = &self.0[value.node];
        if self.0.is_fed(value) { ("", &[]) } else { (&node.op, &node.operands) }
    }

    /// What a value masks at random, and the probability with which it keeps an element.
    fn masked(self, value: Value) -> Option<(Value, Scalar)> {
        match self.op(value) {
            ("Mul", &[a, b]) => [(a, b), (b, a)]
                .into_iter()
                .find_map(|(scaled, mask)| Some((scaled, self.factor_mask(mask)?))),
            ("Select" | "SelectV2", &[mask, scaled, zero]) if self.is_zero(zero) => {
                self.boolean_mask(mask).map(|keep| (scaled, keep))
            }
            _ => None,
        }
    }

    fn scalar(self, value: Value) -> Scalar {
        self.scalar_within(value, MAX_DEPTH)
    }

    fn scalar_within(self, value: Value, depth: usize) -> Scalar {
        let literal =
            self.0.constant(value).and_then(Tensor::single).and_then(|one| one.to_f64s().ok()?.pop());
        let inner = |value| self.scalar_within(value, depth - 1);
        match (literal, self.op(value)) {
            (Some(number), _) => Scalar::Known(number),
            _ if depth == 0 => Scalar::Of(value),
            (_, ("Identity" | "Switch" | "Enter", &[input, ..])) => inner(input),
            (_, ("Cast", &[input])) if self.0.ty(value).dtype.is_float() => inner(input),
            (_, (op @ ("Sub" | "RealDiv" | "Div"), &[a, b])) => match (op, inner(a), inner(b)) {
                ("Sub", Scalar::Known(a), Scalar::Known(b)) => Scalar::Known(a - b),
                ("Sub", Scalar::Known(1.0), b) => b.complement(),
                (_, Scalar::Known(a), Scalar::Known(b)) => Scalar::Known(a / b),
                _ => Scalar::Of(value),
            },
            _ => Scalar::Of(value),
        }
    }

    fn is_zero(self, value: Value) -> bool {
        self.op(value).0 == "ZerosLike" || self.scalar(value) == Scalar::Known(0.0)
    }

    /// The operand of a commutative op whose other operand is `neutral`.
    fn beside(self, value: Value, ops: &[&str], neutral: f64) -> Value {
        match self.op(value) {
            (op, &[a, b]) if ops.contains(&op) && self.scalar(b) == Scalar::Known(neutral) => a,
            (op, &[a, b]) if ops.contains(&op) && self.scalar(a) == Scalar::Known(neutral) => b,
            _ => value,
        }
    }

    /// Whether a value is uniform in [0, 1). `tf.random_uniform` spells out `draw * (1 - 0) + 0`.
    fn is_uniform(self, value: Value) -> bool {
        let draw = self.beside(self.beside(value, &["Add", "AddV2"], 0.0), &["Mul"], 1.0);
        matches!(self.op(draw).0, "RandomUniform" | "StatelessRandomUniform" | "StatelessRandomUniformV2")
    }

    /// The probability with which a random mask is true.
    fn boolean_mask(self, mask: Value) -> Option<Scalar> {
        match self.op(mask) {
            ("GreaterEqual", &[draw, rate]) if self.is_uniform(draw) => Some(self.scalar(rate).complement()),
            _ => None,
        }
    }

    /// The probability with which a random mask is one, and not zero.
    fn factor_mask(self, mask: Value) -> Option<Scalar> {
        match self.op(mask) {
            ("Cast", &[mask]) => self.boolean_mask(mask),
            ("Floor", &[sum]) => match self.op(sum) {
                ("Add" | "AddV2", &[keep, draw]) if self.is_uniform(draw) => Some(self.scalar(keep)),
                ("Add" | "AddV2", &[draw, keep]) if self.is_uniform(draw) => Some(self.scalar(keep)),
                _ => None,
            },
            _ => None,
        }
    }

    /// `x`, if a value is `x / keep`.
    fn unscaled(self, scaled: Value, keep: Scalar) -> Option<Value> {
        let is_keep = |scalar: Scalar| keep.agrees(scalar, self.0.ty(scaled).dtype);
        let is_inverse = |scale: Value| match (self.scalar(scale), self.op(scale)) {
            (Scalar::Known(scale), _) => is_keep(Scalar::Known(scale.recip())),
            (_, ("RealDiv" | "Div", &[one, divisor])) => {
                self.scalar(one) == Scalar::Known(1.0) && is_keep(self.scalar(divisor))
            }
            _ => false,
        };
        match self.op(scaled) {
            ("RealDiv" | "Div", &[x, divisor]) if is_keep(self.scalar(divisor)) => Some(x),
            ("Mul", &[x, scale]) if is_inverse(scale) => Some(x),
            ("Mul", &[scale, x]) if is_inverse(scale) => Some(x),
            _ => None,
        }
    }
}
