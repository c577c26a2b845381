//! What the passes share: which constants are weights, and the report of what was gained and lost.

use regraft_pass::prelude::*;

/// The default of `min-elements`.
pub(crate) const MIN_ELEMENTS: usize = 1024;

/// A dense `f32` or `f64` constant whose elements are all finite.
pub(crate) struct Weight<'a> {
    pub(crate) tensor: &'a Tensor,
    pub(crate) values: Vec<f64>,
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Weight<'_> {
    pub(crate) fn magnitude(&self) -> f64 {
        self.most.max(-self.least)
    }

    /// A number as the weight's type holds it.
    pub(crate) fn rounded(&self, number: f64) -> f64 {
        if self.tensor.dtype() == DType::F32 { f64::from(number as f32) } else { number }
    }

    /// A tensor of the weight's type.
    pub(crate) fn like(&self, dims: &[usize], values: &[f64]) -> Outcome<Tensor> {
        Tensor::from_f64s(self.tensor.dtype(), dims, values).or_skip("it is not of floats")
    }

    /// The farthest that an element has moved.
    pub(crate) fn error(&self, decoded: impl IntoIterator<Item = f64>) -> f64 {
        let distances = self.values.iter().zip(decoded).map(|(old, new)| (old - new).abs());
        distances.max_by(f64::total_cmp).unwrap_or_default()
    }
}

/// What stands for a weight.
pub(crate) struct Compressed {
    pub(crate) value: Value,
    /// The bytes before and after.
    pub(crate) sizes: [usize; 2],
    pub(crate) error: f64,
}

/// One pass's choice of weights.
pub(crate) struct Compression<'a> {
    /// What becomes of them, as in "rounded".
    pub(crate) done: &'a str,
    /// What their sizes count.
    pub(crate) unit: &'a str,
    pub(crate) min_elements: usize,
    pub(crate) keep: &'a [String],
}

#[derive(Default)]
struct Tally {
    count: usize,
    sizes: [usize; 2],
    /// The greatest error as a share of its weight's largest magnitude, that error itself, and the weight's name.
    worst: Option<(f64, f64, Name)>,
}

impl Compression<'_> {
    /// Replaces each weight with what `encode` builds, and reports the total.
    pub(crate) fn run(
        &self,
        cx: &mut Context<'_>,
        encode: impl Fn(&Weight<'_>, &mut Patch<'_>) -> Outcome<Compressed>,
    ) -> Result<()> {
        self.check_keep(cx.module())?;
        let (mut tally, mut has_large) = (Tally::default(), false);
        cx.edit_all(|editor| {
            let graph = editor.graph();
            let is_large =
                |tensor: &Tensor| tensor.dtype().is_float() && tensor.len() >= self.min_elements.max(2);
            let constants = graph.nodes_of(|op| op == "Const");
            let large: Vec<_> = constants.filter(|&id| graph[id].literal().is_some_and(is_large)).collect();
            has_large |= !large.is_empty();
            for id in large {
                let mut outcome = None;
                let change = editor.rewrite(id, |patch| {
                    let weight = self.weight(patch.graph(), id)?;
                    let compressed = encode(&weight, patch)?;
                    compressed.error.is_finite().or_skip("an element would overflow")?;
                    patch.declare(Accuracy::Lossy);
                    patch.replace([compressed.value]);
                    outcome = Some((compressed, weight.magnitude(), patch.root_node().name.clone()));
                    Ok(())
                })?;
                if let Some((compressed, magnitude, name)) = change.and(outcome) {
                    tally.add(&compressed, magnitude, name);
                }
            }
            Ok(())
        })?;
        if !has_large {
            cx.notice(format!(
                "no float constant has {} elements; freeze the variables, or lower `min-elements`",
                self.min_elements.max(2)
            ));
        }
        self.report(cx, tally);
        Ok(())
    }

    fn weight<'a>(&self, graph: &'a Graph, id: NodeId) -> Outcome<Weight<'a>> {
        (!self.keep.iter().any(|scope| covers(scope, &graph[id].name))).or_skip("`keep` names it")?;
        let tensor = graph.constant(id.result(0)).or_skip("it is fed")?;
        (!tensor.is_splat()).or_skip("it is stored as one value already")?;
        matches!(tensor.dtype(), DType::F32 | DType::F64).or_skip("it has only 16 bits")?;
        (!graph.users(id.result(0)).any(|user| decodes(graph, user)))
            .or_skip("it decodes an eight-bit weight")?;
        let values = tensor.to_f64s().or_skip("it is too large to read")?;
        values.iter().all(|value| value.is_finite()).or_skip("it holds NaN or an infinity")?;
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let most = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        Ok(Weight { tensor, values, least, most })
    }

    /// A misspelt name would let the very weight go that was to stay.
    fn check_keep(&self, module: &Module) -> Result<()> {
        let names =
            || module.graphs().flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node.name.as_str());
        match self.keep.iter().find(|scope| !names().any(|name| covers(scope, name))) {
            None => Ok(()),
            Some(scope) => Err(Diagnostic::new(470, format!("there is no node or scope named `{scope}`"))
                .help(did_you_mean(scope, names()).unwrap_or_else(|| "take it out of `keep`".into()))),
        }
    }

    fn report(&self, cx: &Context<'_>, Tally { count, sizes: [before, after], worst }: Tally) {
        let Compression { done, unit, .. } = self;
        if let Some((share, error, name)) = worst {
            let (plural, left) = (if count == 1 { "" } else { "s" }, 100.0 * after as f64 / before as f64);
            cx.notice(format!(
                "{count} weight{plural} {done}: {before} -> {after} {unit} ({left:.1}%); the worst is `{name}`, \
                 off by up to {error:.2e}, or {:.2}% of its largest value",
                100.0 * share
            ));
        }
        if cx.module().main.nodes_of(|op| op.starts_with("Var")).any(|id| is_variable(&cx.module().main[id]))
        {
            cx.notice(format!("variables are not {done}; `--pipeline inference` makes them constants first"));
        }
    }
}

impl Tally {
    fn add(&mut self, compressed: &Compressed, magnitude: f64, name: Name) {
        self.count += 1;
        self.sizes = [0, 1].map(|side| self.sizes[side] + compressed.sizes[side]);
        let share = compressed.error / magnitude.max(f64::MIN_POSITIVE);
        if self.worst.as_ref().is_none_or(|(worst, ..)| share > *worst) {
            self.worst = Some((share, compressed.error, name));
        }
    }
}

fn covers(scope: &str, name: &str) -> bool {
    name.strip_prefix(scope.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether a node is the shift or the scaling of `(Cast(codes) - zero) * scale`.
fn decodes(graph: &Graph, id: NodeId) -> bool {
    let is_codes = |value: &Value| {
        let cast = ops::Cast::from_node(&graph[value.node]);
        cast.and_then(|cast| graph.constant(cast.x)).is_some_and(|codes| codes.dtype().byte_size() == Some(1))
    };
    let steps = |id: NodeId| matches!(graph[id].op.as_str(), "Sub" | "Mul").then_some(&graph[id].operands);
    let is_shifted = |value: &Value| steps(value.node).is_some_and(|operands| operands.iter().any(is_codes));
    steps(id).is_some_and(|operands| operands.iter().any(|value| is_codes(value) || is_shifted(value)))
}
