//! Holds evaluation, type inference and symbolic lowering to what real TensorFlow did.

mod damaged;
mod manual;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regraft_ir::{Module, Type};
use regraft_ops::{LowerError, evaluate, evaluated_ops, infer_types, lower};
use regraft_prim::{Builder, Folding, Program};
use regraft_tensor::{Shape, Size, Symbol, Tensor};
use regraft_testkit::recorded::{self, Case, Operand};

static CASES: LazyLock<Vec<Case>> = LazyLock::new(recorded::cases);

/// Runs every case, and reports all that fail.
fn for_all(test: impl Fn(&Case) -> Result<(), String>) {
    let failures: Vec<_> = CASES.iter().filter_map(|case| test(case).err()).collect();
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n"));
}

/// How much of a case's operands is known before the run.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Known {
    /// Every size, and the constants.
    Sizes,
    /// All but the first size of the first fed operand.
    AllButBatch,
    /// The ranks of the fed operands, and the constants.
    Ranks,
    /// Only the constants.
    Constants,
    /// Every size, but no constant's value.
    NoValues,
    Nothing,
}

impl Known {
    /// An operand's declared shape, or `None` if it is a constant.
    fn declare(self, case: &Case, index: usize, operand: &Operand) -> Option<Shape> {
        let is_first = case.operands.iter().position(|operand| !operand.is_constant) == Some(index);
        let sizes = operand.value.dims().iter().enumerate();
        match self {
            Known::NoValues => Some(operand.value.shape()),
            Known::Nothing => Some(Shape::UNKNOWN),
            _ if operand.is_constant => None,
            Known::Sizes => Some(operand.value.shape()),
            Known::AllButBatch => {
                Some(Shape::new(sizes.map(|(axis, &size)| (axis > 0 || !is_first).then(|| size.into()))))
            }
            Known::Ranks => Some(Shape::of_rank(operand.value.rank())),
            Known::Constants => Some(Shape::UNKNOWN),
        }
    }

    fn inferred(self, case: &Case) -> Module {
        let mut module = case.module_with(|index, operand| self.declare(case, index, operand));
        infer_types(&mut module).expect("one node has no cycle");
        module
    }
}

/// Checks a type's claims against a tensor. A symbol that is seen for the first time takes its value from it.
fn holds(ty: &Type, tensor: &Tensor, symbols: &mut BTreeMap<Symbol, i64>) -> bool {
    let sizes = tensor.dims().iter().map(|&size| size as i64);
    let mut claims: Vec<_> = ty.shape.dims().into_iter().flatten().zip(sizes).collect();
    claims.extend(ty.elements.iter().flat_map(|all| all.iter()).zip(tensor.to_i64s().unwrap_or_default()));
    let mut agrees = |size: &Size, actual: i64| {
        size.as_symbol().map(|symbol| symbols.entry(symbol).or_insert(actual));
        size.evaluate(&|symbol| symbols.get(&symbol).copied()) == Some(actual)
    };
    ty.dtype == tensor.dtype()
        && ty.shape.rank().is_none_or(|rank| rank == tensor.rank())
        && claims.into_iter().all(|(claim, actual)| claim.as_ref().is_none_or(|size| agrees(size, actual)))
}

/// Lowers a case over parameters. `None` if it needs more to be known, or is computed without a lowering.
fn compile(case: &Case, known: Known) -> Option<Result<Program, String>> {
    let (mut builder, mut next_symbol) = (Builder::new(Folding::Compact), 0);
    let mut operands = Vec::new();
    for (index, operand) in case.operands.iter().enumerate() {
        operands.push(match known.declare(case, index, operand) {
            None => builder.constant(operand.value.clone()),
            Some(shape) => {
                let dims: Vec<_> = shape.dims()?.iter().map(|dim| dim.as_ref()?.to_usize()).collect();
                builder.parameter_with_symbols(operand.value.dtype(), &dims, &mut next_symbol)
            }
        });
    }
    Some(match lower(&case.node, &operands, &mut builder) {
        Ok(results) => Ok(builder.finish(&results)),
        Err(LowerError::NotStatic(_) | LowerError::Unsupported(_)) => return None,
        Err(error) => Err(error.into_diagnostic(&case.node).to_string()),
    })
}

fn is_computed(case: &Case) -> bool {
    let mut builder = Builder::new(Folding::All);
    let operands: Vec<_> =
        case.operands.iter().map(|operand| builder.constant(operand.value.clone())).collect();
    matches!(lower(&case.node, &operands, &mut builder), Err(LowerError::Unsupported(_)))
}

#[test]
fn every_evaluated_op_has_a_recorded_result() {
    let recorded: BTreeSet<_> =
        CASES.iter().filter(|case| case.expected.is_ok()).map(|case| &*case.node.op).collect();
    assert_eq!(recorded, BTreeSet::from_iter(evaluated_ops()));
}

#[test]
fn evaluation_matches_tensorflow() {
    for_all(|case| {
        let operands: Vec<_> = case.operands.iter().map(|operand| operand.value.clone()).collect();
        let outcome = evaluate(&case.node, &operands);
        // A rejection must be one: "not implemented" does not count.
        match &outcome {
            Err(error) if error.code() != 301 => Err(format!("{case}: {error}")),
            _ => case.check(outcome),
        }
    });
}

#[test]
fn lowered_programs_match_tensorflow() {
    for_all(|case| {
        [Known::Sizes, Known::AllButBatch, Known::Ranks].into_iter().try_for_each(|known| {
            let run = |program: Program| program.run(&case.inputs()).map_err(|error| error.to_string());
            match compile(case, known).map(|program| program.and_then(run)) {
                Some(outcome) => case.check(outcome).map_err(|problem| format!("{problem} ({known:?})")),
                None if known == Known::Sizes && case.node.op != "Assert" && !is_computed(case) => {
                    Err(format!("{case} is not static"))
                }
                None => Ok(()),
            }
        })
    });
}

#[test]
fn known_operands_give_known_shapes() {
    for_all(|case| {
        let graph = Known::Sizes.inferred(case).main;
        let results = graph.interface().outputs.iter().map(|port| graph.ty(port.value));
        // A caller may feed it whatever its attribute allows.
        let mut results =
            results.filter(|_| case.node.op != "PlaceholderWithDefault").zip(case.expected.iter().flatten());
        // The data may decide the sizes of a computed result.
        let is_vague = |ty: &Type, tensor: &Tensor| match is_computed(case) {
            true => ty.shape.rank() != Some(tensor.rank()),
            false => ty.shape != tensor.shape(),
        };
        match results.find(|(ty, tensor)| is_vague(ty, tensor)) {
            Some((ty, tensor)) => Err(format!("{case}: inferred {ty} for {tensor:?}")),
            None => Ok(()),
        }
    });
}

#[test]
fn inference_claims_nothing_false_however_little_is_known() {
    let levels =
        [Known::Sizes, Known::AllButBatch, Known::Ranks, Known::Constants, Known::NoValues, Known::Nothing];
    for_all(|case| {
        levels.into_iter().try_for_each(|known| {
            let (graph, mut symbols) = (known.inferred(case).main, BTreeMap::new());
            let types = graph.nodes().flat_map(|(_, node)| &node.results);
            let tensors =
                case.operands.iter().map(|operand| &operand.value).chain(case.expected.iter().flatten());
            match types.zip(tensors).find(|(ty, tensor)| !holds(ty, tensor, &mut symbols)) {
                Some((ty, tensor)) => {
                    Err(format!("{case}: inferred {ty} for {tensor:?} ({known:?}, {symbols:?})"))
                }
                None => Ok(()),
            }
        })
    });
}
