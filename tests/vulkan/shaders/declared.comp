// Bindings of any number, in two sets, with values in three blocks.
#version 450
layout(local_size_x = 4) in;
struct Span {
  float low;
  vec2 ends;
};
layout(set = 0, binding = 1) uniform First { float gain; };
layout(set = 0, binding = 5) readonly buffer Input { Span spans[]; };
layout(set = 2, binding = 0) buffer Output { float data[]; } sums;
layout(set = 2, binding = 3) uniform Second { float weights[2]; };
layout(push_constant) uniform Pushed { int shift; };
void main() {
  const uint i = gl_GlobalInvocationID.x;
  sums.data[i] = gain * spans[i].low + weights[i % 2] * spans[i].ends.y + shift;
}
