//! Runs a graph before and after on the same seeded inputs.

use std::hash::{DefaultHasher, Hash, Hasher};

use regraft_ir::{Accuracy, Module, Type};
use regraft_ops::Interpreter;
use regraft_tensor::{Bytes, DType, Tensor};

use super::fixture::Fixture;

/// Several calls take both sides of a branch, and show state that one call leaves for the next.
const CALLS: usize = 4;

/// How far a rounded result may be off, as a share of the tensor's largest finite value.
const TOLERANCE: f64 = 1e-4;

pub(super) fn compare(fixture: &Fixture, result: &Module, accuracy: Accuracy) -> Result<(), String> {
    let mut original = fixture.module.clone();
    let mut interface = original.main.interface().clone();
    for name in fixture.feeds.keys() {
        if interface.inputs.iter().all(|port| port.key != *name) {
            interface.inputs.push(original.main.port(name).map_err(|error| error.to_string())?);
        }
    }
    original.main.set_interface(interface);
    let (inputs, outputs) = (&original.main.interface().inputs, &original.main.interface().outputs);
    if !outputs.iter().map(|port| &port.key).eq(result.main.interface().outputs.iter().map(|port| &port.key))
    {
        return Err("the outputs are not those of the original".into());
    }

    let calls = |module: &Module| -> Result<Vec<Vec<Tensor>>, String> {
        let mut interpreter = Interpreter::new(module).map_err(|error| error.to_string())?;
        let mut call = |call| {
            let feed = |key| {
                let position = inputs
                    .iter()
                    .position(|port| port.key == key)
                    .ok_or(format!("`{key}` is a new input"))?;
                let seeded = || seeded(original.main.ty(inputs[position].value), position, call);
                let feed = fixture.feeds.get(&key).cloned().or_else(seeded);
                feed.ok_or(format!("no seeded value has the type of `{key}`; add a `// feed:` line"))
            };
            let feeds = module.main.interface().inputs.iter().map(|port| feed(port.key.clone()));
            interpreter.run(&feeds.collect::<Result<Vec<_>, _>>()?).map_err(|error| error.to_string())
        };
        (0..CALLS).map(&mut call).collect()
    };
    let before = calls(&original).map_err(|error| {
        format!("the original does not run; add `// feed:` lines, or `// unchecked: WHY`:\n{error}")
    })?;
    let after = calls(result).map_err(|error| format!("the result does not run:\n{error}"))?;
    for (call, (before, after)) in before.iter().zip(&after).enumerate() {
        for (port, (before, after)) in outputs.iter().zip(before.iter().zip(after)) {
            if !agree(before, after, accuracy) {
                let key = &port.key;
                return Err(format!(
                    "`{key}` differs in call {call}, with rewrites declared {accuracy:?}:\n  {before:?} became\n  {after:?}"
                ));
            }
        }
    }
    Ok(())
}

/// Floats in [-2, 2), and integers that are small enough to be indices.
fn seeded(ty: &Type, input: usize, call: usize) -> Option<Tensor> {
    let unknown = 2 + call % 2;
    let dims: Vec<_> = match ty.shape.dims() {
        Some(dims) => {
            dims.iter().map(|dim| dim.as_ref().and_then(|size| size.to_usize()).unwrap_or(unknown)).collect()
        }
        None if ty.dtype == DType::Bool => Vec::new(),
        None => vec![unknown],
    };
    let draws = (0..dims.iter().product()).map(|index: usize| {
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
            Tensor::from_i64s(dtype, &dims, &draws.map(|draw| (draw % 2) as i64).collect::<Vec<_>>()).ok()
        }
    }
}

fn agree(before: &Tensor, after: &Tensor, accuracy: Accuracy) -> bool {
    if accuracy == Accuracy::Lossy || (before.dtype(), before.dims()) != (after.dtype(), after.dims()) {
        return accuracy == Accuracy::Lossy && before.dims() == after.dims();
    }
    let (true, Ok(ours), Ok(theirs)) = (before.dtype().is_float(), before.to_f64s(), after.to_f64s()) else {
        return before == after;
    };
    let largest =
        ours.iter().filter(|value| value.is_finite()).fold(0.0, |largest, value| value.abs().max(largest));
    let tolerance = if before.dtype().byte_size() == Some(2) { 100.0 * TOLERANCE } else { TOLERANCE };
    ours.iter().zip(theirs).all(|(a, b)| {
        a.to_bits() == b.to_bits()
            || a.is_nan() && b.is_nan()
            || accuracy == Accuracy::Rounding && (a - b).abs() <= tolerance * largest
    })
}
