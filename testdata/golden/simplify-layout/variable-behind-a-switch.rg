// run: simplify-layout
// feed: p = true : bool[]
// A Switch hands on the variable's own memory, so the copy stays.
regraft 1

graph @main(%x: f32[2, 16], %p: bool[]) {
  %v = VariableV2 {dtype = f32, shape = shape[2, 16]} : &f32[2, 16]
  %z = Const {value = 1.0} : f32[2, 16]
  %init = Assign(%v, %z) : &f32[2, 16]
  %read = Identity(%v) : f32[2, 16]
  %s = Switch(%read, %p) : f32[2, 16], f32[2, 16]
  %perm = Const {value = [1, 0]} : i32[2]
  %t1 = Transpose(%s:1, %perm) : f32[16, 2]
  %t2 = Transpose(%t1, %perm) : f32[2, 16]
  %a = AssignAdd(%v, %x) after(%t2) : &f32[2, 16]
  %y = Neg(%t2) after(%a) : f32[2, 16]
  fetch %y
  init %init
}
