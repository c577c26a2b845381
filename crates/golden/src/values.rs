//! Runs a graph before and after on the same seeded inputs.

use std::hash::{DefaultHasher, Hash, Hasher};

use regraft_ir::{Accuracy, Module, Name, Port, Type, Value};
use regraft_ops::Interpreter;
use regraft_pass::{Gap, is_blank};
use regraft_tensor::{Bytes, DType, Tensor, element_count};

use crate::Verdict;
use crate::fixture::Fixture;

/// Several calls take both sides of a branch, and show state that one call leaves for the next.
const CALLS: usize = 4;

/// How far a rounded result may be off, as a share of the tensor's largest finite value.
const TOLERANCE: f64 = 1e-4;

/// A shape comes from a file, and must not be able to exhaust the memory.
const MAX_ELEMENTS: usize = 1 << 26;

/// A seeded input may never end a loop.
const MAX_ITERATIONS: u64 = 100_000;

/// The first range suits indices. The second tells more functions apart, and counts if the original takes it.
const INTEGERS: [(i64, u64); 2] = [(0, 2), (-3, 12)];

const WAY_OUT: &str = "add `// feed:` lines, or `// unchecked: WHY`";

/// An input's key and tensor name, with its value in each call.
type Feed = (Name, String, Vec<Tensor>);

pub(crate) fn compare(fixture: &Fixture, result: &Module, accuracy: Accuracy) -> Verdict {
    let outputs = &fixture.module.main.interface().outputs;
    let is_new = |key: &Name| outputs.iter().all(|port| port.key != *key);
    let keys = result.main.interface().outputs.iter().map(|port| &port.key);
    if !outputs.iter().map(|port| &port.key).eq(keys.filter(|key| !(is_new(key) && key.ends_with("_out")))) {
        return Err("the outputs are not those of the original".into());
    }
    if accuracy == Accuracy::Lossy && fixture.tolerance.is_none() {
        return Err("a rewrite is lossy; say how far values may move with `// tolerance: SHARE`".into());
    }
    let (original, given) = with_feeds(fixture)?;
    let inputs = &original.main.interface().inputs;
    let has_integers = inputs.iter().any(|port| original.main.ty(port.value).dtype.is_integer());
    let mut has_evidence = false;
    for (round, &integers) in INTEGERS.iter().enumerate().take(1 + usize::from(has_integers)) {
        let feed = |(position, Port { key, value }): (usize, &Port)| {
            let given = given.iter().find(|(fed, _)| fed == value).map(|(_, tensor)| tensor);
            let draw =
                |call| given.cloned().or_else(|| seeded(original.main.ty(*value), integers, position, call));
            let tensors = (0..CALLS).map(draw).collect::<Option<_>>();
            let tensors = tensors.ok_or(format!("cannot make up values for `{key}`; {WAY_OUT}"))?;
            Ok((key.clone(), original.main.value_name(*value), tensors))
        };
        let feeds: Vec<Feed> = inputs.iter().enumerate().map(feed).collect::<Verdict<_>>()?;
        let before = match calls(&original, &feeds) {
            Ok(before) => before,
            Err(_) if round > 0 => break,
            Err(error) => return Err(format!("the original does not run; {WAY_OUT}:\n{error}")),
        };
        let after = calls(result, &feeds).map_err(|error| format!("the result does not run:\n{error}"))?;
        for (call, (before, after)) in before.iter().zip(&after).enumerate() {
            for (Port { key, .. }, (before, after)) in outputs.iter().zip(before.iter().zip(after)) {
                let tolerance =
                    fixture.tolerance.unwrap_or_else(|| usual_tolerance(accuracy, before.dtype()));
                if let Some(gap) = Gap::between(before, after, tolerance) {
                    return Err(format!(
                        "`{key}` differs in call {call}, with rewrites declared {accuracy:?}: {gap}"
                    ));
                }
                has_evidence |= !is_blank(before);
            }
        }
    }
    if has_evidence {
        Ok(())
    } else {
        Err(format!("no output has a value but NaN, so nothing is compared; {WAY_OUT}"))
    }
}

/// The original with every tensor that the fixture feeds as an input, and those tensors.
fn with_feeds(fixture: &Fixture) -> Verdict<(Module, Vec<(Value, Tensor)>)> {
    let (mut original, mut given) = (fixture.module.clone(), Vec::new());
    let mut interface = original.main.interface().clone();
    for (name, tensor) in &fixture.feeds {
        let listed = interface.inputs.iter().find(|port| port.key == *name).cloned();
        let port = listed.map_or_else(|| original.main.port(name), Ok).map_err(|error| error.to_string())?;
        given.push((port.value, tensor.clone()));
        if interface.inputs.iter().all(|input| input.value != port.value) {
            interface.inputs.push(port);
        }
    }
    original.main.set_interface(interface);
    Ok((original, given))
}

/// The outputs of each call.
fn calls(module: &Module, feeds: &[Feed]) -> Verdict<Vec<Vec<Tensor>>> {
    let (mut module, mut interface) = (module.clone(), module.main.interface().clone());
    // A placeholder that is not among the inputs, such as a training flag, is fed for as long as it is there.
    for (key, name, _) in feeds {
        let open =
            module.main.find(name).filter(|&id| module.main[id].op == "Placeholder").map(|id| id.result(0));
        let open = open.filter(|&value| !module.main.is_fed(value));
        interface.inputs.extend(open.map(|value| Port { key: key.clone(), value }));
    }
    let source = |port: &Port| match feeds.iter().find(|(key, ..)| *key == port.key) {
        Some((.., tensors)) => Ok((tensors.clone(), None)),
        None => carried_state(&module, port).ok_or(format!("`{}` is a new input", port.key)),
    };
    let mut inputs: Vec<_> = interface.inputs.iter().map(source).collect::<Verdict<_>>()?;
    module.main.set_interface(interface);
    regraft_ops::seed_random_ops(&mut module, 0).map_err(|error| error.to_string())?;
    let mut interpreter = Interpreter::new(&module).map_err(|error| error.to_string())?;
    interpreter.limit_iterations(MAX_ITERATIONS);
    let call = |call: usize| {
        let fed: Vec<_> = inputs.iter().map(|(tensors, _)| tensors[call].clone()).collect();
        let outputs = interpreter.run(&fed).map_err(|error| error.to_string())?;
        inputs.iter_mut().for_each(|(tensors, from)| tensors.extend(from.map(|at| outputs[at].clone())));
        Ok(outputs)
    };
    (0..CALLS).map(call).collect()
}

/// For a new input `NAME_in`: its default, and the position of the output `NAME_out` that feeds the next call.
fn carried_state(module: &Module, input: &Port) -> Option<(Vec<Tensor>, Option<usize>)> {
    let (graph, output) = (&module.main, format!("{}_out", input.key.strip_suffix("_in")?));
    let position = graph.interface().outputs.iter().position(|port| port.key == output)?;
    let first = graph.constant(*graph[input.value.node].operands.first()?)?;
    Some((vec![first.clone()], Some(position)))
}

fn usual_tolerance(accuracy: Accuracy, dtype: DType) -> f64 {
    match (accuracy, dtype.byte_size()) {
        (Accuracy::Exact, _) => 0.0,
        (_, Some(2)) => 100.0 * TOLERANCE,
        _ => TOLERANCE,
    }
}

/// Floats in [-2, 2), and `count` integers from `least` on.
fn seeded(ty: &Type, (least, count): (i64, u64), input: usize, call: usize) -> Option<Tensor> {
    let unknown = 2 + call % 2;
    let dims: Vec<_> = match ty.shape.dims() {
        Some(dims) => {
            dims.iter().map(|dim| dim.as_ref().and_then(|size| size.to_usize()).unwrap_or(unknown)).collect()
        }
        None if ty.dtype == DType::Bool => Vec::new(),
        None => vec![unknown],
    };
    let draws = (0..element_count(&dims).filter(|&count| count <= MAX_ELEMENTS)?).map(|index: usize| {
        let mut hasher = DefaultHasher::new();
        (input, call, index).hash(&mut hasher);
        hasher.finish()
    });
    match ty.dtype {
        // The first element counts in binary, so that two flags meet in all four ways.
        DType::Bool => {
            let counted =
                |(index, draw)| if index == 0 { call >> (input % 2) & 1 == 1 } else { draw % 2 == 1 };
            Some(Tensor::new(&dims, draws.enumerate().map(counted).collect()))
        }
        DType::String => {
            Tensor::from_strings(&dims, draws.map(|draw| Bytes::from((draw % 3).to_string())).collect()).ok()
        }
        dtype if dtype.is_float() => {
            let floats: Vec<_> = draws.map(|draw| draw as f64 / u64::MAX as f64 * 4.0 - 2.0).collect();
            Tensor::from_f64s(dtype, &dims, &floats).ok()
        }
        dtype => {
            let lowest = dtype.integer_range()?.0 as i64;
            Tensor::from_i64s(
                dtype,
                &dims,
                &draws.map(|draw| (draw % count) as i64 + least.max(lowest)).collect::<Vec<_>>(),
            )
            .ok()
        }
    }
}
