#include "compiler/cpu/instruction_sets.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace plait::compiler {
namespace {

struct Processor {
  std::string identity;
  std::size_t sets = 1;  ///< How many of instruction_sets() it runs.
};

#if defined(__x86_64__)

constexpr std::array kSets = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

struct Leaf {
  unsigned a = 0, b = 0, c = 0, d = 0;
  explicit Leaf(unsigned leaf, unsigned part = 0) { __get_cpuid_count(leaf, part, &a, &b, &c, &d); }
};

bool has(unsigned word, unsigned bits) { return (word & bits) == bits; }

// The levels are those of the x86-64 psABI.
Processor examine() {
  const Leaf basic(1);
  const Leaf more(7);
  const Leaf newer(7, 1);
  const Leaf extended(0x80000001);
  unsigned saved = 0;  // The registers that the system keeps across a switch of threads.
  if (has(basic.c, bit_OSXSAVE)) asm("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  const bool v2 =
      has(basic.c, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) &&
      has(extended.c, bit_LAHF_LM);
  const bool v3 = v2 && has(saved, 0x6) && has(basic.c, bit_AVX | bit_F16C | bit_FMA | bit_MOVBE) &&
                  has(more.b, bit_AVX2 | bit_BMI | bit_BMI2) && has(extended.c, bit_LZCNT);
  const bool v4 =
      v3 && has(saved, 0xe0) &&
      has(more.b, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
  return {text("{:x} {:x} {:x} {:x} {:x} {:x} {:x} {:x} {:x} {:x}", basic.a, basic.c, basic.d,
               more.b, more.c, more.d, newer.a, newer.d, extended.c, saved),
          std::size_t{1} + v2 + v3 + v4};
}

#else

#if defined(__aarch64__)
constexpr std::array kSets = {"aarch64"};
#else
constexpr std::array<const char*, 0> kSets = {};
#endif

Processor examine() { return {text("{:x} {:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2))}; }

#endif

const Processor& processor() {
  static const Processor* const examined = new Processor(examine());  // Usable during exit.
  return *examined;
}

}  // namespace

std::vector<std::string> instruction_sets() { return {kSets.begin(), kSets.end()}; }

bool can_run(std::string_view set) {
  const auto* found = std::find(kSets.begin(), kSets.end(), set);
  return found != kSets.end() && static_cast<std::size_t>(found - kSets.begin()) < processor().sets;
}

std::string processor_identity() { return processor().identity; }

}  // namespace plait::compiler
