#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#include "ops/cpu/simd/tables.hpp"

namespace plait::ops::cpu {

using namespace HWY_NAMESPACE;

constexpr Movers kNeonMovers = make_movers();
constexpr Loops kNeon = all_loops(kNeonMovers);
constexpr Loops kNeonDot = loops_of<ByteQuads>(kNeonMovers);
constexpr Loops kNeonBf16 = loops_of<Bf16Pairs>(kNeonMovers);

}  // namespace plait::ops::cpu
