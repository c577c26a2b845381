use regraft_pass::prelude::*;

use crate::rebuild::{names_state, rebuild};

/// Gives nodes short names without meaning, which makes the file smaller and tells less about the model.
///
/// What callers know by name keeps it: inputs, outputs, other placeholders, initializers and the saver. So do
/// variables and tables, which a checkpoint knows by name, and the functions themselves.
#[derive(Deserialize, Describe)]
struct ObfuscateNames;

inventory::submit! { PassInfo::module::<ObfuscateNames>("obfuscate-names") }

impl Pass for ObfuscateNames {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let plans = cx.module().graphs().map(|(function, graph)| Ok((function.cloned(), new_names(graph)?)));
        for (function, names) in plans.collect::<Result<Vec<_>>>()? {
            if !names.is_empty() {
                rebuild(cx, function.as_ref(), &names)?;
            }
        }
        Ok(())
    }
}

fn new_names(graph: &Graph) -> Result<FxHashMap<Name, Name>> {
    let stays = |id: NodeId| {
        graph.is_pinned(id) || graph[id].op.starts_with("Placeholder") || names_state(&graph[id])
    };
    let free = (0..).map(numeral).filter(|name| !graph.find(name).is_some_and(stays));
    let old =
        graph.topological_order()?.into_iter().filter(|&id| !stays(id)).map(|id| graph[id].name.clone());
    Ok(old.zip(free).filter(|(old, new)| old != new).collect())
}

fn numeral(number: usize) -> Name {
    const DIGITS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let rests = std::iter::successors(Some(number), |rest| (rest / DIGITS.len()).checked_sub(1));
    rests.map(|rest| char::from(DIGITS[rest % DIGITS.len()])).collect()
}
