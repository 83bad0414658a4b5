#version 450
layout(local_size_x = 64) in;
layout(binding = 0) restrict readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Values { float a; };
void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i < y.length()) y[i] += a * x[i];
}
