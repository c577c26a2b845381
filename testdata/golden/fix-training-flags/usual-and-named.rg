// run: fix-training-flags(flags=[use_dropout])
// feed: model/is_training = false : bool[]
// feed: use_dropout = false : bool[]
// `training` is an input, and `phase_train` is no scalar.
graph(%training: bool[], %use_dropout: bool[]) {
  %model/is_training = Placeholder {dtype = bool}
  %no = Const {value = false} : bool[]
  %keras_learning_phase = PlaceholderWithDefault(%no) {shape = shape[]}
  %phase_train = Placeholder {dtype = bool, shape = shape[2]}
  %y = Pack(%training, %use_dropout, %model/is_training, %keras_learning_phase)
  fetch %y
}
