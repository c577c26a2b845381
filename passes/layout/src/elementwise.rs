//! The ops that treat each position alike, and so do not care how a tensor is laid out.

/// Whether each element of an op's one result follows from the operands' elements at that position, after
/// broadcasting. `Select` and `BiasAdd` broadcast in ways of their own, and are left out.
#[rustfmt::skip]
pub(crate) fn is_elementwise(op: &str) -> bool {
    matches!(
        op,
        "Abs" | "Acos" | "Acosh" | "Asin" | "Asinh" | "Atan" | "Atanh" | "Cast" | "Ceil" | "ComplexAbs" | "Conj"
            | "Cos" | "Cosh" | "Digamma" | "Elu" | "Erf" | "Erfc" | "Exp" | "Expm1" | "Floor" | "Identity" | "Imag"
            | "Inv" | "Invert" | "IsFinite" | "IsInf" | "IsNan" | "LeakyRelu" | "Lgamma" | "Log" | "Log1p"
            | "LogicalNot" | "Neg" | "OnesLike" | "Real" | "Reciprocal" | "Relu" | "Relu6" | "Rint" | "Round"
            | "Rsqrt" | "Selu" | "Sigmoid" | "Sign" | "Sin" | "Sinh" | "Softplus" | "Softsign" | "Sqrt" | "Square"
            | "StopGradient" | "Tan" | "Tanh" | "ZerosLike" | "FakeQuantWithMinMaxArgs" | "FakeQuantWithMinMaxVars"
            | "Add" | "AddV2" | "Atan2" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "Complex" | "Div" | "DivNoNan"
            | "Equal" | "FloorDiv" | "FloorMod" | "Greater" | "GreaterEqual" | "LeftShift" | "Less" | "LessEqual"
            | "LogicalAnd" | "LogicalOr" | "Maximum" | "Minimum" | "Mod" | "Mul" | "MulNoNan" | "NotEqual" | "Pow"
            | "RealDiv" | "RightShift" | "SquaredDifference" | "Sub" | "TruncateDiv" | "TruncateMod" | "Xdivy"
            | "Xlog1py" | "Xlogy" | "AddN" | "ClipByValue" | "SelectV2"
    )
}

/// Whether TensorFlow may approximate an elementwise op in one way in a vector, and in another in the elements that
/// are left over. The last bit of a result then depends on its position.
#[rustfmt::skip]
pub(crate) fn is_approximated(op: &str) -> bool {
    matches!(
        op,
        "Acos" | "Acosh" | "Asin" | "Asinh" | "Atan" | "Atan2" | "Atanh" | "ComplexAbs" | "Cos" | "Cosh" | "Digamma"
            | "Elu" | "Erf" | "Erfc" | "Exp" | "Expm1" | "Inv" | "Lgamma" | "Log" | "Log1p" | "Pow" | "Reciprocal"
            | "Rsqrt" | "Selu" | "Sigmoid" | "Sin" | "Sinh" | "Softplus" | "Sqrt" | "Tan" | "Tanh" | "Xlog1py" | "Xlogy"
    )
}
