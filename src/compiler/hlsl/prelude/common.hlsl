// FXC would try to unroll every loop, and needs to be told that one may depend on device memory.
#ifdef __hlsl_dx_compiler
#define PLAIT_LOOP
#define PLAIT_LOOP_WITH_BARRIER
#else
#define PLAIT_LOOP [loop] [fastopt] [allow_uav_condition]
#define PLAIT_LOOP_WITH_BARRIER [loop] [fastopt]
#endif

uint plait_lane_of(uint4 words, uint lane) {
  const uint2 pair = lane >= 2u ? words.zw : words.xy;
  return (lane & 1u) != 0u ? pair.y : pair.x;
}

// A driver may take it that no float is NaN or infinite, but does not know that of bits.
bool plait_is_nan(float x) { return (asuint(x) & 0x7fffffffu) > 0x7f800000u; }
bool plait_is_infinite(float x) { return (asuint(x) & 0x7fffffffu) == 0x7f800000u; }

// The nearest half, with ties to even. Direct3D's own conversion rounds toward zero.
float plait_round_to_half(float x) {
  const uint size = asuint(x) & 0x7fffffffu;
  const uint normal = (size + 0xfffu + ((size >> 13) & 1u)) & ~0x1fffu;
  const uint subnormal = asuint(round(asfloat(size) * 16777216.0) * (1.0 / 16777216.0));
  const uint finite = size < 0x38800000u ? subnormal : normal;
  const uint special = size > 0x7f800000u ? 0x7fc00000u : 0x7f800000u;
  return asfloat((normal >= 0x47800000u ? special : finite) | (asuint(x) & 0x80000000u));
}

// Only code with fast_math calls these.
float plait_asinh(float x) { return sign(x) * log(abs(x) + sqrt(x * x + 1)); }
float plait_acosh(float x) { return log(x + sqrt(x * x - 1)); }
float plait_atanh(float x) { return 0.5 * log((1 + x) / (1 - x)); }
