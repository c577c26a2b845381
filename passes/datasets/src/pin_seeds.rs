use regraft_pass::prelude::ops::datasets::{makes_dataset, operands_named};
use regraft_pass::prelude::*;

/// Gives a seed to each shuffle and random step of a tf.data pipeline that has none, and to each random op in its
/// functions.
///
/// Every run then gives the same elements. A shuffle still differs from epoch to epoch, but as always in
/// TensorFlow, a seeded op in a function draws the same numbers for each new iterator, and a seeded shuffle that
/// is built within `flat_map` or `interleave` has one order for all calls.
#[derive(Default, Deserialize, Describe)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct PinSeeds {
    /// What `tf.random.set_seed` would be given.
    seed: u32,
}

inventory::submit! { PassInfo::module::<PinSeeds>("pin-seeds") }

/// For a step or an op that draws random numbers, its pair of seeds if they are constants. Two zeros mean none.
pub fn seeds(graph: &Graph, node: &Node) -> Option<Option<[i64; 2]>> {
    let seed = |name| match makes_dataset(node) {
        true => {
            let operand = node.operands[operands_named(node, name).next()?];
            Some(graph.constant(operand).and_then(|seed| seed.to_i64s().ok()?.first().copied()))
        }
        false => {
            let seed = ops::attr(node, name)?.to();
            ops::effects(&Module::default(), node).random.then_some(seed)
        }
    };
    Some(seed("seed")?.zip(seed("seed2")?).map(Into::into))
}

impl Pass for PinSeeds {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if !cx.module().main.nodes().any(|(_, node)| makes_dataset(node)) {
            return Ok(());
        }
        let pairs = cx
            .module()
            .graphs()
            .flat_map(|(_, graph)| graph.nodes().filter_map(|(_, node)| seeds(graph, node)?));
        let taken: FxHashSet<_> = pairs.collect();
        let mut fresh = (1..).map(|second| [self.seed.into(), second]).filter(|pair| !taken.contains(pair));
        cx.edit_all(|editor| {
            let graph = editor.graph();
            let drawing: Vec<_> =
                graph.nodes().filter_map(|(id, node)| Some((id, seeds(graph, node)?))).collect();
            drawing.into_iter().try_for_each(|(id, pair)| {
                let stage = |patch: &mut Patch<'_>| {
                    (pair.or_skip("its seeds are computed")? == [0, 0]).or_skip("it has a seed")?;
                    pin(patch, fresh.next().or_skip("every seed is taken")?);
                    Ok(())
                };
                editor.rewrite(id, stage).map(drop)
            })
        })
    }
}

fn pin(patch: &mut Patch<'_>, pair: [i64; 2]) {
    let (id, node) = (patch.root(), patch.root_node());
    for (name, seed) in ["seed", "seed2"].into_iter().zip(pair) {
        match operands_named(node, name).next() {
            Some(position) => patch.node_mut(id).operands[position] = patch.constant(Tensor::scalar(seed)),
            None => _ = patch.node_mut(id).attrs.insert(name, seed),
        }
    }
}
