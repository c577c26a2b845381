//! Typed pictures of common ops, to match nodes and to build them.
//!
//! Fields have the names of TensorFlow's inputs and attributes. `new` takes the operands and the
//! attributes that have no default; type and count attributes follow from the operands.
//!
//! ```
//! use regraft_ir::{NodeId, View};
//! use regraft_ops::views::{MatMul, Mul};
//!
//! let (a, b) = (NodeId::new(0).result(0), NodeId::new(1).result(0));
//! let node = MatMul { transpose_b: true, ..MatMul::new(a, b) }.into_node();
//!
//! assert!(matches!(MatMul::from_node(&node), Some(MatMul { transpose_a: false, .. })));
//! assert_eq!(Mul::from_node(&node), None);
//! ```

mod choices;
#[doc(hidden)]
pub mod declare;
pub(crate) mod description;
#[cfg(test)]
mod tests;

use regraft_ir::FunctionRef;
use regraft_tensor::{Bytes, DType, Shape as TensorShape};

pub use choices::{DataFormat, Padding};

crate::declare_views! {
    // Sources and plumbing
    Placeholder () { dtype: DType; shape: TensorShape }
    PlaceholderWithDefault (input) { shape: TensorShape }
    NoOp () {}
    Identity | StopGradient | Snapshot (input) {}
    IdentityN (input: Vec) {}
    PreventGradient (input) { ; message: String }
    CheckNumerics (tensor) { message: String }
    EnsureShape (input) { shape: TensorShape }
    Assert (condition, data: Vec) { ; summarize: i64 }

    // Element by element
    Abs | Neg | Sign | Floor | Ceil | Round | Rint | Square | Sqrt | Rsqrt | Reciprocal | Inv (x) {}
    Exp | Expm1 | Log | Log1p | Sin | Cos | Tanh | Sigmoid | Erf | Erfc (x) {}
    IsNan | IsInf | IsFinite | LogicalNot | ZerosLike | OnesLike (x) {}
    Add | AddV2 | Sub | Mul | Div | RealDiv | FloorDiv | FloorMod | Pow | SquaredDifference (x, y) {}
    Maximum | Minimum | DivNoNan | MulNoNan | Xdivy | Xlogy (x, y) {}
    Less | LessEqual | Greater | GreaterEqual | LogicalAnd | LogicalOr (x, y) {}
    Equal | NotEqual (x, y) { ; incompatible_shape_error: bool }
    AddN (inputs: Vec) {}
    Select | SelectV2 (condition, t, e) {}
    ClipByValue (t, clip_value_min, clip_value_max) {}
    Cast (x) { to as "DstT": DType; truncate as "Truncate": bool }
    Relu | Relu6 | Elu | Selu | Softplus | Softsign (features) {}
    LeakyRelu (features) { ; alpha: f32 }

    // Reductions and products
    Sum | Mean | Prod | Max | Min | All | Any (input, reduction_indices) { ; keep_dims: bool }
    ArgMax | ArgMin (input, dimension) { ; output_type: DType }
    Cumsum | Cumprod (x, axis) { ; exclusive: bool, reverse: bool }
    Softmax | LogSoftmax (logits) {}
    TopKV2 (input, k) { ; sorted: bool, index_type: DType }
    MatMul (a, b) { ; transpose_a: bool, transpose_b: bool, grad_a: bool, grad_b: bool }
    BatchMatMul | BatchMatMulV2 (x, y) { ; adj_x: bool, adj_y: bool, grad_x: bool, grad_y: bool }
    BatchMatMulV3 (x, y) { to as "Tout": DType; adj_x: bool, adj_y: bool, grad_x: bool, grad_y: bool }
    Einsum (inputs: Vec) { equation: String }

    // Shapes and indexing
    Shape | Size (input) { ; out_type: DType }
    Rank (input) {}
    Reshape (tensor, shape) {}
    ExpandDims (input, dim) {}
    Squeeze (input) { ; squeeze_dims: Vec<i64> }
    Transpose (x, perm) {}
    BroadcastTo (input, shape) {}
    BroadcastArgs (s0, s1) {}
    Tile (input, multiples) {}
    Fill (dims, value) {}
    Range (start, limit, delta) {}
    Pack (values: Vec) { ; axis: i64 }
    Unpack (value) { num: i64; axis: i64 }
    ConcatV2 (values: Vec, axis) {}
    Split (split_dim, value) { num_split: i64 }
    SplitV (value, size_splits, split_dim) { num_split: i64 }
    Slice (input, begin, size) {}
    StridedSlice (input, begin, end, strides) {
        ; begin_mask: i64, end_mask: i64, ellipsis_mask: i64, new_axis_mask: i64, shrink_axis_mask: i64
    }
    ReverseV2 (tensor, axis) {}
    Pad (input, paddings) {}
    PadV2 (input, paddings, constant_values) {}
    MirrorPad (input, paddings) { mode: String }
    Gather (params, indices) { ; validate_indices: bool }
    GatherV2 (params, indices, axis) { ; batch_dims: i64 }
    GatherNd (params, indices) { ; bad_indices_policy: String }
    Where (input) {}
    OneHot (indices, depth, on_value, off_value) { ; axis: i64 }

    // Images
    Conv2D (input, filter) {
        strides: Vec<i64>, padding: Padding;
        explicit_paddings: Vec<i64>, data_format: DataFormat, dilations: Vec<i64>, use_cudnn_on_gpu: bool
    }
    Conv2DBackpropInput (input_sizes, filter, out_backprop) {
        strides: Vec<i64>, padding: Padding;
        explicit_paddings: Vec<i64>, data_format: DataFormat, dilations: Vec<i64>, use_cudnn_on_gpu: bool
    }
    DepthwiseConv2dNative (input, filter) {
        strides: Vec<i64>, padding: Padding;
        explicit_paddings: Vec<i64>, data_format: DataFormat, dilations: Vec<i64>
    }
    Conv3D (input, filter) { strides: Vec<i64>, padding: Padding; data_format: DataFormat, dilations: Vec<i64> }
    BiasAdd (value, bias) { ; data_format: DataFormat }
    FusedBatchNorm | FusedBatchNormV2 | FusedBatchNormV3 (x, scale, offset, mean, variance) {
        ; epsilon: f32, exponential_avg_factor: f32, data_format: DataFormat, is_training: bool
    }
    MaxPool (input) {
        ksize: Vec<i64>, strides: Vec<i64>, padding: Padding;
        explicit_paddings: Vec<i64>, data_format: DataFormat
    }
    AvgPool (value) { ksize: Vec<i64>, strides: Vec<i64>, padding: Padding; data_format: DataFormat }
    SpaceToBatchND (input, block_shape, paddings) {}
    BatchToSpaceND (input, block_shape, crops) {}
    SpaceToDepth | DepthToSpace (input) { block_size: i64; data_format: DataFormat }
    ResizeBilinear | ResizeNearestNeighbor (images, size) { ; align_corners: bool, half_pixel_centers: bool }
    NonMaxSuppressionV2 (boxes, scores, max_output_size, iou_threshold) {}
    NonMaxSuppressionV3 (boxes, scores, max_output_size, iou_threshold, score_threshold) {}

    MaxPool3D | AvgPool3D (input) { ksize: Vec<i64>, strides: Vec<i64>, padding: Padding; data_format: DataFormat }

    // Variables
    VariableV2 () { shape: TensorShape, dtype: DType; container: String, shared_name: String }
    Assign (r#ref, value) { ; validate_shape: bool, use_locking: bool }
    AssignAdd | AssignSub (r#ref, value) { ; use_locking: bool }
    VarHandleOp () {
        dtype: DType, shape: TensorShape;
        container: String, shared_name: String, debug_name: String, allowed_devices: Vec<String>
    }
    ReadVariableOp (resource) { dtype: DType }
    AssignVariableOp (resource, value) { ; validate_shape: bool }
    AssignAddVariableOp | AssignSubVariableOp (resource, value) {}
    ResourceGather (resource, indices) { dtype: DType; batch_dims: i64, validate_indices: bool }

    // Control flow
    Switch (data, pred) {}
    Merge (inputs: Vec) {}
    Enter (data) { frame_name: String; is_constant: bool, parallel_iterations: i64 }
    Exit | NextIteration (data) {}
    LoopCond (input) {}
    If | StatelessIf (cond, input: Vec) {
        then_branch: FunctionRef, else_branch: FunctionRef, result_types as "Tout": Vec<DType>;
        output_shapes: Vec<TensorShape>
    }
    While | StatelessWhile (input: Vec) {
        cond: FunctionRef, body: FunctionRef; output_shapes: Vec<TensorShape>, parallel_iterations: i64
    }
    PartitionedCall | StatefulPartitionedCall (args: Vec) {
        f: FunctionRef, result_types as "Tout": Vec<DType>;
        config: String, config_proto: Bytes, executor_type: String
    }
}
