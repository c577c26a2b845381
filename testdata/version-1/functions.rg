regraft 1
versions(producer = 2474, min_consumer = 12)

graph @main() {
  %calls/Initializer/initial_value = Const {_class = ["loc:@calls"], value = 0} : i32[]
  %calls = VarHandleOp {_class = ["loc:@calls"], allowed_devices = [], container = "", debug_name = "calls/", dtype = i32, shape = shape[], shared_name = "calls"} : resource[*]
  %calls/IsInitialized/VarIsInitializedOp = VarIsInitializedOp(%calls) : bool[*]
  %calls/Assign = AssignVariableOp(%calls, %calls/Initializer/initial_value) {validate_shape = false} : ()
  %calls/Read/ReadVariableOp = ReadVariableOp(%calls) {dtype = i32} : i32[*]
  %ids = Placeholder {dtype = i32, shape = shape[4]} : i32[*]
  %StatefulPartitionedCall = StatefulPartitionedCall(%ids, %calls) {Tout = [i32], _collective_manager_ids = [], _read_only_resource_inputs = [], config = "", config_proto = "\n\x07\n\x03CPU\x10\x01\n\x07\n\x03GPU\x10\x002\x02J\x008\x01\x82\x01\x00\x92\x01\x02J\x00", executor_type = "", f = @__inference_outer_83} : i32[*]
  %y = Identity(%StatefulPartitionedCall) : i32[*]
}

function @__inference_inner_62(%ids: i32[*] {_output_shapes = [shape[4]], _user_specified_name = "ids"}) {
  %unique = Unique(%ids) {out_idx = i32} : i32[*], i32[*]
  %split/split_dim = Const {value = 0} : i32[]
  %split = Split(%split/split_dim, %ids) {num_split = 2} : i32[*], i32[*]
  %Identity = Identity(%unique:1) : i32[*]
  %Identity_1 = Identity(%split:1) : i32[*]
  fetch %Identity as identity, %Identity_1 as identity_1
  attributes {_construction_context = "kEagerRuntime"}
  carried signature = ""
}

function @__inference_outer_83(%ids: i32[*] {_output_shapes = [shape[4]], _user_specified_name = "ids"}, %assignaddvariableop_calls: resource[*] {_user_specified_name = "calls"}) {
  %Const = Const {value = 1} : i32[]
  %AssignAddVariableOp = AssignAddVariableOp(%assignaddvariableop_calls, %Const) : ()
  %PartitionedCall = PartitionedCall(%ids) {Tout = [i32, i32], _collective_manager_ids = [], _read_only_resource_inputs = [], config = "", config_proto = "\n\x07\n\x03CPU\x10\x01\n\x07\n\x03GPU\x10\x002\x02J\x008\x01\x82\x01\x00\x92\x01\x02J\x00", executor_type = "", f = @__inference_inner_62} : i32[*], i32[*]
  %strided_slice/stack = Const {value = [0]} : i32[1]
  %strided_slice/stack_1 = Const {value = [1]} : i32[1]
  %strided_slice/stack_2 = Const {value = [1]} : i32[1]
  %strided_slice = StridedSlice(%PartitionedCall:1, %strided_slice/stack, %strided_slice/stack_1, %strided_slice/stack_2) {begin_mask = 0, ellipsis_mask = 0, end_mask = 0, new_axis_mask = 0, shrink_axis_mask = 1} : i32[*]
  %Greater/y = Const {value = 0} : i32[]
  %Greater = Greater(%strided_slice, %Greater/y) : bool[*]
  %cond = StatelessIf(%Greater, %PartitionedCall) {Tout = [i32], _lower_using_switch_merge = true, _read_only_resource_inputs = [], else_branch = @cond_false_72, output_shapes = [shape[4]], then_branch = @cond_true_71} : i32[*]
  %cond/Identity = Identity(%cond) : i32[*]
  %Identity = Identity(%cond/Identity) after(%NoOp) : i32[*]
  %NoOp = NoOp after(%AssignAddVariableOp) : ()
  fetch %Identity as identity
  target %AssignAddVariableOp
  attributes {_construction_context = "kEagerRuntime"}
  carried signature = "\x88\x01\x01"
}

function @cond_false_72(%neg_partitionedcall: i32[*] {_output_shapes = [shape[4]], _user_specified_name = "PartitionedCall"}) {
  %Neg = Neg(%neg_partitionedcall) : i32[*]
  %Identity = Identity(%Neg) : i32[*]
  fetch %Identity as identity
  attributes {_construction_context = "kEagerRuntime"}
  carried signature = ""
}

function @cond_true_71(%identity_partitionedcall: i32[*] {_output_shapes = [shape[4]], _user_specified_name = "PartitionedCall"}) {
  %Identity = Identity(%identity_partitionedcall) : i32[*]
  fetch %Identity as identity
  attributes {_construction_context = "kEagerRuntime"}
  carried signature = ""
}

carried graph_def = "\x12Y\n\x10\n\x0e\n\x0ccond_true_71\n\x11\n\x0f\n\rcond_false_72\n\x18\n\x16\n\x14__inference_outer_83\n\x18\n\x16\n\x14__inference_inner_62"
