//! The tensors that both graphs are fed.

use std::collections::BTreeMap;

use regraft_ir::{Attr, Diagnostic, Graph, Interface, Module, Name, Node, Port, Result, SavedValues, Type};
use regraft_pass::state_name;
use regraft_tensor::{Bytes, DType, Shape, Size, Tensor, element_count};

use crate::interface::{self, is_placeholder, needed_values};
use crate::run::{fitted, unknown_feed};
use crate::{Named, code};

/// The shape comes from a file, and must not be able to exhaust the memory.
const MAX_ELEMENTS: usize = 1 << 26;

/// One guess at what a model accepts.
struct Style {
    /// For an unknown size of the first axis, of the fourth, which may hold colours, and of any other.
    sizes: (usize, usize, usize),
    /// For an unknown rank.
    rank: usize,
    floats: (f64, f64),
    /// The end is left out.
    integers: (i64, i64),
}

/// Wide ranges and unequal sizes find the most faults, so they come first, where a flag is once false and
/// once true. The rest suit indices into short axes, logarithms, divisors, equal sizes and images.
const STYLES: [Style; 10] = [
    Style { sizes: (2, 3, 3), rank: 1, floats: (-2.0, 2.0), integers: (-4, 10) },
    Style { sizes: (1, 8, 8), rank: 1, floats: (-8.0, 8.0), integers: (0, 2) },
    Style { sizes: (3, 3, 3), rank: 2, floats: (0.0, 1.0), integers: (0, 8) },
    Style { sizes: (4, 4, 4), rank: 3, floats: (-1.0, 1.0), integers: (0, 2) },
    Style { sizes: (2, 2, 2), rank: 0, floats: (0.5, 2.0), integers: (1, 3) },
    Style { sizes: (1, 1, 1), rank: 2, floats: (0.0, 1.0), integers: (0, 1) },
    Style { sizes: (1, 1, 1), rank: 1, floats: (0.0, 1.0), integers: (1, 2) },
    Style { sizes: (1, 1, 32), rank: 4, floats: (-1.0, 1.0), integers: (0, 2) },
    Style { sizes: (1, 3, 32), rank: 4, floats: (-1.0, 1.0), integers: (0, 2) },
    Style { sizes: (1, 3, 224), rank: 2, floats: (0.0, 1.0), integers: (0, 2) },
];

struct Input {
    key: Name,
    /// The tensor's name in the original graph.
    tensor: String,
    ty: Type,
    given: Option<Tensor>,
}

/// What the original needs to be fed. A call has one tensor for each, in order.
pub(super) struct Inputs(Vec<Input>);

impl Inputs {
    /// `feeds` may leave inputs out. `flags` are the nodes that the passes fixed, with their values.
    pub(super) fn new(original: &Module, feeds: &Named, flags: &BTreeMap<Name, bool>) -> Result<Inputs> {
        let mut typed = original.clone();
        let (graph, mut ports) = (&original.main, original.main.interface().inputs.clone());
        let needed = needed_values(graph);
        let unlisted = graph.nodes().filter(|(id, node)| {
            let is_open = is_placeholder(node) && needed.contains(&id.result(0));
            !graph.is_fed(id.result(0)) && (is_open || flags.contains_key(&node.name))
        });
        ports.extend(unlisted.map(|(id, node)| Port { key: node.name.clone(), value: id.result(0) }));
        typed.main.set_interface(Interface { inputs: ports.clone(), ..graph.interface().clone() });
        regraft_ops::infer_types(&mut typed)?;

        let mut given = BTreeMap::new();
        for (key, tensor) in feeds {
            let port = interface::port(graph, &ports, key).ok().filter(|port| typed.main.is_fed(port.value));
            let port = port.ok_or_else(|| {
                unknown_feed(&ports, key).help("to feed any other tensor, name it in --inputs")
            })?;
            given.insert(port.value, fitted(&typed.main, &port, tensor.clone())?);
        }
        let input = |Port { key, value }| {
            let (tensor, ty) = (graph.value_name(value), typed.main.ty(value).clone());
            let fixed = flags.get(tensor.as_str()).map(|&flag| Tensor::scalar(flag));
            // What is not needed is not made up, since that may be impossible.
            let given = fixed.or_else(|| given.remove(&value));
            (given.is_some() || needed.contains(&value)).then_some(Input { key, tensor, ty, given })
        };
        Ok(Inputs(ports.into_iter().filter_map(input).collect()))
    }

    /// How many different kinds of draw there are.
    pub(super) fn styles(&self) -> usize {
        if self.0.iter().all(|input| input.given.is_some()) { 1 } else { STYLES.len() }
    }

    /// The tensors for one call of one draw.
    pub(super) fn draw(&self, seed: u32, draw: usize, call: usize) -> Result<Vec<Tensor>> {
        let mut flags = 0;
        let make = |(position, input): (usize, &Input)| {
            if let Some(tensor) = &input.given {
                return Ok(tensor.clone());
            }
            // Draws count in binary over the flags, so that each one is both true and false.
            flags += usize::from(input.ty.dtype == DType::Bool);
            let flag = (draw + call) >> ((flags + 1) % 2) & 1 == 1;
            let stream =
                [draw, call, position].iter().fold(seed.into(), |state, &part| mix(state) ^ part as u64);
            made_up(&input.ty, &STYLES[draw % STYLES.len()], stream, flag).ok_or_else(|| {
                let message = format!("cannot make up values of type {} for `{}`", input.ty, input.key);
                Diagnostic::new(code::NO_RANDOM_FEED, message)
            })
        };
        self.0.iter().enumerate().map(make).collect()
    }

    /// Where each input goes in a later version of the graph, by position. One that is gone is left out.
    pub(super) fn places(&self, graph: &Graph) -> Vec<(usize, Port)> {
        let place = |(position, input): (usize, &Input)| {
            let listed =
                graph.interface().inputs.iter().find(|port| port.key == input.key).map(|port| port.value);
            let open = || {
                graph
                    .resolve(&input.tensor)
                    .ok()
                    .filter(|value| graph[value.node].op.starts_with("Placeholder"))
            };
            let value = listed.or_else(open)?;
            Some((position, Port { key: graph.value_name(value).into(), value }))
        };
        self.0.iter().enumerate().filter_map(place).collect()
    }

    /// `x: f32[2, 3], train = false`
    pub(super) fn describe(&self, call: &[Tensor]) -> String {
        let describe = |(input, tensor): (&Input, &Tensor)| match tensor.values::<bool>() {
            Ok(flag) if tensor.rank() == 0 => format!("`{}` = {}", input.key, flag[0]),
            _ => format!("`{}`: {}", input.key, Type::of_tensor(tensor)),
        };
        self.0.iter().zip(call).map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// Stands in for the checkpoint of a model that has none. A variable's value follows from its name.
#[derive(Debug)]
pub(super) struct MadeUpWeights;

impl SavedValues for MadeUpWeights {
    fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
        // Small, so that a deep network does not overflow; and a vector may be a variance.
        const STYLE: Style = Style { sizes: (0, 0, 0), rank: 0, floats: (-0.1, 0.1), integers: (1, 2) };
        let declared = variable
            .attrs
            .get("dtype")
            .and_then(Attr::to)
            .zip(variable.attrs.get("shape").and_then(Attr::to::<&Shape>));
        let stream = state_name(variable).1.bytes().fold(0, |state, byte| mix(state) ^ u64::from(byte));
        Ok(declared.and_then(|(dtype, shape)| {
            let style =
                if shape.to_known()?.len() < 2 { Style { floats: (0.1, 1.0), ..STYLE } } else { STYLE };
            made_up(&Type::new(dtype, shape.clone()), &style, stream, false)
        }))
    }

    fn origin(&self) -> String {
        "made-up values".into()
    }
}

/// SplitMix64's step.
fn mix(state: u64) -> u64 {
    let state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let state = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let state = (state ^ state >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    state ^ state >> 31
}

fn made_up(ty: &Type, style: &Style, stream: u64, flag: bool) -> Option<Tensor> {
    let guess = |axis| match axis {
        0 => style.sizes.0,
        3 => style.sizes.1,
        _ => style.sizes.2,
    };
    let dims: Vec<usize> = match ty.shape.dims() {
        Some(dims) => {
            let known = dims.iter().map(|dim| dim.as_ref().and_then(Size::to_usize));
            known.enumerate().map(|(axis, size)| size.unwrap_or(guess(axis))).collect()
        }
        None if ty.dtype == DType::Bool && style.rank < 3 => Vec::new(),
        None => (0..style.rank).map(guess).collect(),
    };
    let count = element_count(&dims).filter(|&count| count <= MAX_ELEMENTS)?;
    let words = |count: usize| (0..count as u64).map(move |index| mix(mix(stream).wrapping_add(index)));
    let floats = |dtype, dims: &[usize], count| {
        let (least, most) = style.floats;
        let values: Vec<_> =
            words(count).map(|word| least + (most - least) * (word as f64 / u64::MAX as f64)).collect();
        Tensor::from_f64s(dtype, dims, &values).ok()
    };
    let complex =
        |part| Tensor::from_bytes(ty.dtype, &dims, floats(part, &[count, 2], count * 2)?.bytes().ok()?).ok();
    match ty.dtype {
        DType::Bool if count == 1 => Some(Tensor::new(&dims, vec![flag])),
        DType::Bool => Some(Tensor::new(&dims, words(count).map(|word| word % 2 == 1).collect())),
        // Digits also suit the ops that parse numbers.
        DType::String => Tensor::from_strings(
            &dims,
            words(count).map(|word| Bytes::from((word % 20).to_string())).collect(),
        )
        .ok(),
        DType::C64 => complex(DType::F32),
        DType::C128 => complex(DType::F64),
        dtype if dtype.is_float() => floats(dtype, &dims, count),
        dtype => {
            let (least, end) = match (dtype.storage().integer_range()?, style.integers) {
                ((0, 255), (_, end)) if end > 2 => (0, 256),
                ((lowest, _), (least, end)) => (lowest.max(least.into()) as i64, end),
            };
            let values: Vec<_> =
                words(count).map(|word| least + (word % end.abs_diff(least)) as i64).collect();
            Tensor::from_i64s(dtype.storage(), &dims, &values).ok()?.reinterpret(dtype).ok()
        }
    }
}
