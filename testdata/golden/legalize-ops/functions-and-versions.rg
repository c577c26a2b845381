// run: legalize-ops
// target: tf-1.3
// Nothing calls `unused`, but an old importer would read it.
versions(producer = 2474, min_consumer = 100)

graph(%x: f32[2]) {
  %y = twice(%x) : f32[2]
  %both = IdentityN(%x, %y)
  %sum = AddV2(%both, %both:1)
  fetch %sum
}

function @twice(%v: f32[*]) {
  %sum = AddV2(%v, %v)
  fetch %sum as doubled
}

function @unused(%v: f32[*]) {
  %sum = AddV2(%v, %v)
  fetch %sum as doubled
}
