// Turns the counts of an indirect grid into those of the dispatches that it is split into.
struct Grid {
  at_most: vec3<u32>,
  first_word: u32,  // Of the counts, within their binding.
  parts: vec3<u32>,
  part_groups: u32,  // On each axis of a whole part.
}

@group(0) @binding(0) var<storage, read_write> counts: array<u32>;
@group(0) @binding(1) var<storage, read_write> clamped: array<u32>;
@group(0) @binding(2) var<uniform> grid: Grid;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let row = id.x / grid.parts.x;
  let part = vec3(id.x % grid.parts.x, row % grid.parts.y, row / grid.parts.y);
  if part.z >= grid.parts.z { return; }

  let at = grid.first_word;
  let wanted = min(vec3(counts[at], counts[at + 1], counts[at + 2]), grid.at_most);
  let first = part * grid.part_groups;
  var groups = min(max(wanted, first) - first, vec3(grid.part_groups));
  if any(groups == vec3(0u)) { groups = vec3(0u); }
  clamped[id.x * 3] = groups.x;
  clamped[id.x * 3 + 1] = groups.y;
  clamped[id.x * 3 + 2] = groups.z;
}
