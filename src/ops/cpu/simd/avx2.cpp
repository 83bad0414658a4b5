#define HWY_BASELINE_TARGETS HWY_AVX2
#include "ops/cpu/simd/tables.hpp"

namespace plait::ops::cpu {

using namespace HWY_NAMESPACE;

constexpr Movers kAvx2Movers = make_movers();
constexpr Loops kAvx2 = all_loops(kAvx2Movers);
constexpr Loops kAvxVnni = loops_of<ByteQuads>(kAvx2Movers);

}  // namespace plait::ops::cpu
