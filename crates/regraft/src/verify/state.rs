//! State that a pass has turned into an input `NAME_in` and an output `NAME_out`, which the caller feeds back.

use regraft_ir::{Graph, Module, Port, Result};
use regraft_tensor::Tensor;

use super::judge::Judge;

pub(super) struct State {
    input: Port,
    output: Port,
    first: Tensor,
}

impl State {
    /// Those whose inputs are not among the original's, `fed`.
    pub(super) fn all(graph: &Graph, fed: &[Port]) -> Vec<State> {
        let interface = graph.interface();
        let new = interface.inputs.iter().filter(|input| fed.iter().all(|old| old.value != input.value));
        let states = new.filter_map(|input| {
            let key = format!("{}_out", input.key.strip_suffix("_in")?);
            let output = interface.outputs.iter().find(|port| port.key == key)?.clone();
            let first = graph.constant(*graph[input.value.node].operands.first()?)?.clone();
            Some(State { input: input.clone(), output, first })
        });
        states.collect()
    }
}

/// Like [`Judge::run`], with each call fed the states that the one before it gave.
pub(super) fn run(
    judge: &Judge,
    mut module: Module,
    states: &[State],
    mut calls: Vec<Vec<Tensor>>,
) -> Result<Result<Vec<Vec<Tensor>>>> {
    if states.is_empty() {
        return judge.run(module, &calls);
    }
    let mut interface = module.main.interface().clone();
    let wanted = interface.outputs.len();
    interface.inputs.extend(states.iter().map(|state| state.input.clone()));
    interface.outputs.extend(states.iter().map(|state| state.output.clone()));
    module.main.set_interface(interface);

    // A judge starts afresh each time, so the earlier calls are repeated for any other state that they leave.
    let (mut results, mut values) = (Vec::new(), Vec::from_iter(states.iter().map(|it| it.first.clone())));
    for call in 0..calls.len() {
        calls[call].append(&mut values);
        let mut last = match judge.run(module.clone(), &calls[..=call])? {
            Ok(mut all) => all.swap_remove(call),
            Err(error) => return Ok(Err(error)),
        };
        values = last.split_off(wanted);
        results.push(last);
    }
    Ok(Ok(results))
}
