//! Seeded values for a model's inputs.

use regraft_ir::text::{Mark, show_node};
use regraft_ir::{Diagnostic, Module, Port, Result, Type};
use regraft_tensor::{DType, Size, Tensor, element_count};

use crate::interface::needed_values;
use crate::{Named, code};

/// The shape comes from a file, and must not be able to exhaust the memory.
const MAX_ELEMENTS: usize = 1 << 28;

/// Floats from 0 to 1, and integers that are 0 or 1 so that they can serve as indices.
pub(super) fn feeds(module: &mut Module) -> Result<Named> {
    regraft_ops::infer_types(module)?;
    let (graph, needed, mut state) = (&module.main, needed_values(&module.main), 0);
    let feed = |Port { key, value }: &Port| {
        let ty = graph.ty(*value);
        let tensor = tensor(ty, &mut state).map_err(|reason| {
            let error = Diagnostic::new(code::NO_RANDOM_FEED, format!("cannot make up values for `{key}`"));
            show_node(
                error.help("give the inputs with --feed IN.npz"),
                graph,
                value.node,
                Mark::Results,
                reason,
            )
        })?;
        tracing::warn!("feeding `{key}` random values of type {}", Type::of_tensor(&tensor));
        Ok((key.to_string(), tensor))
    };
    graph.interface().inputs.iter().filter(|port| needed.contains(&port.value)).map(feed).collect()
}

fn tensor(ty: &Type, state: &mut u64) -> Result<Tensor, &'static str> {
    let sizes = ty.shape.dims().ok_or("its rank is unknown")?.iter().enumerate();
    let dims = sizes.map(|(axis, dim)| dim.as_ref().and_then(Size::to_usize).or((axis == 0).then_some(1)));
    let dims: Vec<usize> = dims.collect::<Option<_>>().ok_or("a size other than the batch is unknown")?;
    let count = element_count(&dims).filter(|&count| count <= MAX_ELEMENTS).ok_or("it is too large")?;
    let draws = (0..count).map(|_| uniform(state));
    let tensor = match ty.dtype {
        DType::Bool => Ok(Tensor::new(&dims, draws.map(|draw| draw < 0.5).collect())),
        dtype if dtype.is_float() => Tensor::from_f64s(dtype, &dims, &draws.collect::<Vec<_>>()),
        dtype => Tensor::from_i64s(dtype, &dims, &draws.map(|draw| (draw < 0.5).into()).collect::<Vec<_>>()),
    };
    tensor.map_err(|_| "only real numbers and booleans are made up")
}

/// A linear congruential generator, whose high bits are even enough for timing.
fn uniform(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*state >> 40) as f64 / f64::from(1 << 24)
}
