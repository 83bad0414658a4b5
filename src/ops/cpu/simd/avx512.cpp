#define HWY_BASELINE_TARGETS HWY_AVX3
#include "ops/cpu/simd/tables.hpp"

namespace plait::ops::cpu {

using namespace HWY_NAMESPACE;

constexpr Movers kAvx512Movers = make_movers();
constexpr Loops kAvx512 = all_loops(kAvx512Movers);
constexpr Loops kAvx512Vnni = loops_of<ByteQuads>(kAvx512Movers);
constexpr Loops kAvx512Bf16 = loops_of<Bf16Pairs>(kAvx512Movers);

}  // namespace plait::ops::cpu
