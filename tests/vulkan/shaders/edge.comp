// It takes the grid's extent, and ignores it.
#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer Y { uint y[]; };
layout(push_constant) uniform Values { uvec3 extent; };
void main() { y[gl_GlobalInvocationID.x] = extent.x; }
