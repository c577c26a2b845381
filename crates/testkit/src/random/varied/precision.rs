//! How nearly every correct implementation agrees on a value.

use regraft_tensor::{DType, Tensor};

use super::writer::Val;

/// How nearly every correct implementation agrees on a value. Any NaN stands for any other.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Precision {
    /// Bit for bit.
    Exact,
    /// Exactly, but for the signs of zeros. Such is a sum that is not rounded in any order.
    Signless,
    /// No finite element is further than this from the true result.
    Within(f64),
    /// Not at all, since kernels treat subnormal numbers in ways of their own. An implementation still agrees with itself.
    Own,
}

use Precision::*;

impl Precision {
    /// Says where two results disagree by more than this allows, if they do.
    pub fn compare(self, found: &Tensor, expected: &Tensor) -> Result<(), String> {
        let is_alike = (found.dtype(), found.dims()) == (expected.dtype(), expected.dims());
        if is_alike && self == Own {
            return Ok(());
        }
        if !is_alike || !found.dtype().is_float() {
            return (found == expected)
                .then_some(())
                .ok_or_else(|| format!("found {found:?}, expected {expected:?}"));
        }
        let agree = |a: f64, b: f64| {
            let is_near = self != Exact && (a - b).abs() <= 2.0 * self.error();
            is_near || a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
        };
        match floats(found).into_iter().zip(floats(expected)).enumerate().find(|&(_, (a, b))| !agree(a, b)) {
            Some((at, (a, b))) => Err(format!("element {at} is {a:?}, expected {b:?} ({self:?})")),
            None => Ok(()),
        }
    }

    /// The less precise of the two.
    pub fn or(self, other: Precision) -> Precision {
        if self < other { other } else { self }
    }

    fn error(self) -> f64 {
        if let Within(error) = self { error } else { 0.0 }
    }

    /// That of a node's result; `None` if TensorFlow does not specify it, or if rounding could change it by much.
    pub(super) fn of(op: &str, operands: &[Val], result: &Tensor) -> Option<Precision> {
        let node = Node::new(operands, result);
        let precision = match op {
            "Shape" | "ShapeN" | "Size" | "Rank" | "ZerosLike" | "OnesLike" => return Some(Exact),
            _ if node.floats.is_empty() => {
                // The least integer over -1 traps.
                let is_least = |value: &Val| {
                    value.to_i64s().is_ok_and(|all| all.iter().any(|&one| one <= i32::MIN.into()))
                };
                let divides = op.contains("Div") || op.contains("Mod");
                (!(divides && is_least(&operands[0]))).then_some(Exact)?
            }
            _ => node.precision(op)?,
        };
        if !result.dtype().is_float() {
            return (!matches!(precision, Within(_))).then_some(Exact);
        }
        (precision.error() <= if result.dtype() == DType::F16 { 0.1 } else { 0.01 }).then_some(precision)
    }
}

pub(super) fn may_tie_zeros(op: &str, operands: &[Val]) -> bool {
    let may_be_negative = |value: &Val| {
        floats(value).iter().any(|one| *one == 0.0 && (one.is_sign_negative() || value.precision != Exact))
    };
    matches!(op, "Relu" | "Relu6" | "Maximum" | "Minimum" | "Max" | "Min" | "MaxPool" | "ClipByValue")
        && operands.iter().any(may_be_negative)
}

pub(super) fn least_normal(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 0.5f64.powi(14),
        DType::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    }
}

pub(super) fn has_subnormals(tensor: &Tensor) -> bool {
    floats(tensor).iter().any(|one| *one != 0.0 && one.abs() < least_normal(tensor.dtype()))
}

struct Node<'a> {
    operands: &'a [Val],
    result: &'a Tensor,
    /// The elements of each float operand.
    floats: Vec<(Vec<f64>, Precision)>,
    worst: Precision,
    epsilon: f64,
}

impl<'a> Node<'a> {
    fn new(operands: &'a [Val], result: &'a Tensor) -> Node<'a> {
        let of_floats = operands.iter().filter(|value| value.dtype().is_float());
        let floats = of_floats.map(|value| (floats(value), value.precision)).collect();
        let worst = operands.iter().fold(Exact, |worst, value| worst.or(value.precision));
        let epsilon = match result.dtype() {
            DType::F16 => 1e-3,
            DType::F64 => f64::EPSILON,
            _ => f32::EPSILON.into(),
        };
        Node { operands, result, floats, worst, epsilon }
    }

    fn precision(&self, op: &str) -> Option<Precision> {
        let (x, worst) = (&self.operands[0], self.worst);
        let longest = x.dims().iter().copied().max().unwrap_or(1);
        let reduced = x.len() / self.result.len().max(1);
        let rounded = |gain: f64| {
            let size = largest(&floats(self.result)).max(gain * largest(&floats(x))).max(1.0);
            Within(gain * worst.error() + 4.0 * self.epsilon * size)
        };
        let has_nan = self.any(f64::is_nan);
        let has_negative_zero = self.any(|one| one == 0.0 && one.is_sign_negative());
        let has_both_zeros = has_negative_zero && self.any(|one| one.to_bits() == 0);
        let is_moderate = !self.any(|one| one.is_finite() && one.abs() > 60.0);
        match op {
            "Add" | "AddV2" | "Sub" | "BiasAdd" if worst == Exact => Some(Exact),
            "Mul" | "Square" | "SquaredDifference" | "LeakyRelu" if worst == Exact => Some(Exact),
            "Add" | "AddV2" | "Sub" | "BiasAdd" | "AddN" => self.sum(self.operands.len()),
            "Sum" => self.sum(reduced),
            "Cumsum" => self.sum(longest),
            "ScatterNd" | "TensorScatterAdd" | "UnsortedSegmentSum" => self.sum(4),
            "Mean" | "AvgPool" => self.sum(reduced.max(9)).map(|sum| sum.or(rounded(1.0))),
            "Mul" => self.products(1),
            "MatMul" | "BatchMatMul" | "BatchMatMulV2" | "Einsum" => self.products(longest),
            "Conv2D" | "DepthwiseConv2dNative" => {
                self.products(self.operands[1].dims()[..3].iter().product())
            }
            "Prod" | "Cumprod" => (self.is_on_grid() && reduced.max(longest) <= 3).then_some(Signless),
            "Square" | "SquaredDifference" => {
                let size: f64 = self.floats.iter().map(|(all, _)| largest(all)).sum();
                is_moderate.then(|| rounded(4.0 * size + 1.0))
            }
            "RealDiv" | "Div" if worst != Exact => {
                let is_safe = floats(&self.operands[1]).iter().all(|one| one.abs() >= 0.5);
                (is_safe && self.operands[1].precision.error() == 0.0).then(|| rounded(2.0))
            }
            // The quotient might be subnormal.
            "FloorDiv" if self.any(|one| one.is_finite() && one.abs() > 1e30) => None,
            "RealDiv" | "Div" | "DivNoNan" | "MulNoNan" | "FloorDiv" | "FloorMod" => {
                (worst == Exact).then_some(Exact)
            }
            "Floor" | "Ceil" | "Round" | "Rint" | "Sign" => (worst.error() == 0.0).then_some(worst),
            "Cast" => match self.result.dtype().integer_range() {
                Some((least, most)) => {
                    let is_outside = |one: f64| !(least as f64..most as f64).contains(&one);
                    (!self.any(is_outside)).then_some(worst)
                }
                None if worst.error() > 0.0 => is_moderate.then(|| rounded(1.0)),
                None => Some(worst),
            },
            // Which zero is the greater, and where a NaN sorts, depends on the processor.
            "Maximum" | "Minimum" | "Max" | "Min" => (!has_both_zeros).then_some(worst),
            "Relu" | "Relu6" => Some(if has_negative_zero { worst.or(Signless) } else { worst }),
            "MaxPool" | "ClipByValue" => {
                (!has_nan && !has_both_zeros && !self.any(f64::is_infinite)).then_some(worst)
            }
            "TopKV2" => (!has_nan && !has_both_zeros && worst.error() == 0.0).then_some(worst),
            "ArgMax" | "ArgMin" => (!has_nan && !self.any(|one| one.abs() > 6e4)).then_some(worst),
            "Tanh" | "Sigmoid" | "Softsign" | "Softplus" | "Elu" | "Selu" | "Sin" | "Cos" | "Atan"
            | "LeakyRelu" => is_moderate.then(|| rounded(2.0)),
            "Softmax" | "LogSoftmax" | "Erf" => {
                (is_moderate && !self.any(f64::is_infinite)).then(|| rounded(2.0))
            }
            "FusedBatchNorm" | "FusedBatchNormV3" => (!self.any(f64::is_infinite)).then(|| rounded(8.0)),
            // These have poles, or grow too fast for an operand that is rounded.
            "Exp" | "Expm1" | "Log" | "Log1p" | "Sqrt" | "Rsqrt" | "Reciprocal" | "Pow" => {
                (worst == Exact && is_moderate).then(|| rounded(1.0))
            }
            // The others move elements, or compare them.
            _ => Some(worst),
        }
    }

    fn any(&self, test: impl Fn(f64) -> bool) -> bool {
        self.floats.iter().flat_map(|(all, _)| all).any(|&one| test(one))
    }

    /// Whether products have at most 16 bits, so that 256 of them add up exactly in any order.
    fn is_on_grid(&self) -> bool {
        let is_off = |one: f64| one.is_finite() && (one.abs() > 32.0 || (one * 8.0).fract() != 0.0);
        self.worst.error() == 0.0 && self.result.dtype() != DType::F16 && !self.any(is_off)
    }

    fn sum(&self, terms: usize) -> Option<Precision> {
        if self.is_on_grid() && terms <= 256 {
            return Some(Signless);
        }
        let size = self.floats.iter().map(|(all, _)| largest(all)).fold(0.0, f64::max);
        let terms = terms as f64;
        Some(Within(terms * (self.worst.error() + terms.sqrt() * self.epsilon * size)))
    }

    /// Of a sum of products of the two operands' elements.
    fn products(&self, terms: usize) -> Option<Precision> {
        if self.is_on_grid() && terms <= 256 {
            return Some(Signless);
        }
        // Infinity times a number that is nearly zero may be anything.
        let ([(a, of_a), (b, of_b)], false) = (&self.floats[..], self.any(f64::is_infinite)) else {
            return None;
        };
        let (a, b, terms) = (largest(a) + of_a.error(), largest(b) + of_b.error(), terms as f64);
        Some(Within(terms * (a * of_b.error() + b * of_a.error() + terms.sqrt() * self.epsilon * a * b)))
    }
}

fn floats(tensor: &Tensor) -> Vec<f64> {
    tensor.to_f64s().unwrap_or_default()
}

fn largest(numbers: &[f64]) -> f64 {
    numbers.iter().filter(|one| one.is_finite()).fold(0.0, |most, one| one.abs().max(most))
}
