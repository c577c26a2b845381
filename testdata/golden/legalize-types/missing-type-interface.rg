// run: legalize-types(interface)
// target: tf-1.3
// unchecked: the input and the output change type
graph(%ids: u32[4]) {
  %least = Const {value = 7} : u32[]
  %y = Maximum(%ids, %least)
  fetch %y
}
