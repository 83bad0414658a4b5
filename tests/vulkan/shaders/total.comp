// Values of several kinds in a uniform block, shared memory, and one binding under two types.
#version 450
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 32) in;
struct Weights {
  uint table[64];
  uint bias;
};
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer Pairs { uvec2 pairs[]; };
layout(binding = 1) coherent buffer Total { uint total; };
layout(binding = 2, scalar) uniform Values {
  uint first;
  uvec3 scale;
  Weights weights;
};
shared uint terms[32];
uint term(uint i) { return pairs[i].x * weights.table[2 * i] + words[2 * i + 1] * scale.z; }
void main() {
  terms[gl_LocalInvocationIndex] = term(gl_LocalInvocationIndex);
  barrier();
  if (gl_LocalInvocationIndex != 0) return;
  uint sum = first + weights.bias + pairs.length();
  for (int i = 0; i < 32; ++i) sum += terms[i];
  atomicAdd(total, sum);
}
