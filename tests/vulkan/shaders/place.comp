// Counts each thread within the extent at its place, and notes the number of groups.
#version 450
layout(local_size_x = 2) in;
layout(binding = 0) buffer Seen {
  uint groups[3];
  uint hits[];
};
layout(push_constant) uniform Values { uvec3 extent; };
void main() {
  const uvec3 id = gl_WorkGroupID * gl_WorkGroupSize + gl_LocalInvocationID;
  if (any(greaterThanEqual(id, extent)) || id != gl_GlobalInvocationID) return;
  const uint index = (id.z * extent.y + id.y) * extent.x + id.x;
  if (index < hits.length()) atomicAdd(hits[index], 1);
  if (index != 0) return;
  for (int axis = 0; axis < 3; ++axis) groups[axis] = gl_NumWorkGroups[axis];
}
