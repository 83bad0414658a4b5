// What glslang writes and Slang does not. Each result goes to a place of its own.
#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_null_initializer : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#ifdef MODEL
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
#endif
layout(local_size_x_id = 7, local_size_y = 2) in;
layout(constant_id = 0) const int kBase = -7;
layout(constant_id = 1) const float kScale = 1.5;
const int kLength = kBase % 5 + 1;
const float kTable[3] = {2, 4, 8};

layout(buffer_reference, buffer_reference_align = 4, scalar) buffer Word { int value; };
struct Body {
  vec3 place;
  int charge;
  float history[200];
};
layout(binding = 0) coherent buffer Results { int results[]; };
layout(binding = 1) buffer Bodies { Body bodies[]; };
layout(binding = 2, row_major) readonly buffer Rows { mat2x3 rows; };
layout(binding = 3) buffer Bytes { uint8_t bytes[]; };
layout(push_constant) uniform Values {
  Word words;
  int minus_seven;
  float nan;
};
shared int zeroed[gl_WorkGroupSize.x * 5] = {};
shared int sized[kLength];
int calls = 40;

void bump(inout int x, out int old) {
  old = x++;
  ++calls;
}
int collatz(int n) {
  for (int steps = 0; steps < 100; ++steps) {
    switch (n & 1) {
      case 1:
        if (n == 1) return steps;
        n = 3 * n + 1;
        ++steps;
      default:
        n /= 2;
    }
  }
  return -1;
}

void main() {
  const int lanes = subgroupAdd(1);
  const bool counts = lanes == subgroupBallotBitCount(subgroupBallot(true));
  atomicAdd(zeroed[gl_LocalInvocationID.x * 5], counts ? 1 : 100);
  barrier();
  if (gl_LocalInvocationIndex != 0) return;
  results[0] = zeroed[15] + zeroed[19];
  results[1] = minus_seven % 5 + 10 * sized.length();
  int pair[2] = {1, 2}, old;
  bump(pair[minus_seven + 8], old);
  results[2] = 100 * calls + 10 * pair[1] + old;
  results[3] = collatz(-minus_seven);
  results[4] = minus_seven < 0 && collatz(1 - minus_seven) == 3 || bytes[0] == 9 ? 1 : 0;
  results[5] = int(kScale * kTable[minus_seven + 9]);
  results[6] = int(dot(rows * vec2(1, 10), vec3(1, 100, 10000)));
  results[7] = (words + 2).value + (words + 1 + minus_seven + 6).value;
  uint carry, high, low;
  uaddCarry(uint(minus_seven), 8u, carry);
  umulExtended(uint(minus_seven), 3u, high, low);
  int exponent;
  frexp(float(minus_seven), exponent);
  results[8] = int(100 * carry + 10 * high) + exponent;
  results[9] = bitfieldExtract(minus_seven, 1, 3) + findMSB(minus_seven) + abs(minus_seven);
  results[10] = int(packHalf2x16(vec2(minus_seven, 0)));
  results[11] = int(nan != nan) + int(mod(float(minus_seven), 4));

  const Body first = bodies[0];
  bodies[0] = bodies[1];
  bodies[1] = first;
  bytes[2] = bytes[1] + uint8_t(200);
}
