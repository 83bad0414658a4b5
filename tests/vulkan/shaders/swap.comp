#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) restrict readonly buffer From { vec4 from[]; };
layout(binding = 1) restrict writeonly buffer To { vec4 to[]; };
void main() {
  const uint i = (gl_WorkGroupID.x + 1) * gl_WorkGroupSize.x - 1 - gl_LocalInvocationID.x;
  const vec4 old = from[i];
  to[i] = old.yxwz;
}
