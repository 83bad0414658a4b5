#include "compiler/cpu/instruction_sets.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "os/detection.hpp"
#include "os/system.hpp"

namespace plait::compiler {
namespace {

struct Processor {
  std::string identity;
  std::size_t sets = 1;  ///< How many of instruction_sets() it runs.
};

#if defined(__x86_64__)

constexpr std::array kSets = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

Processor examine() {
  const X86Report& cpu = x86_report();
  return {text("{:x} {:x} {:x} {:x} {:x} {:x} {:x} {:x} {:x} {:x}", cpu.basic.a, cpu.basic.c,
               cpu.basic.d, cpu.more.b, cpu.more.c, cpu.more.d, cpu.newer.a, cpu.newer.d,
               cpu.extended.c, cpu.xcr0),
          static_cast<std::size_t>(x86_level(cpu))};
}

#else

#if defined(__aarch64__)
constexpr std::array kSets = {kArmInstructionSet};
#else
constexpr std::array<const char*, 0> kSets = {};
#endif

Processor examine() { return {instruction_report()}; }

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

bool has_fma([[maybe_unused]] std::string_view arch) {
#if defined(__x86_64__)
  return arch == "native" ? can_run("x86-64-v3") : arch >= "x86-64-v3";
#else
  return true;
#endif
}

std::string processor_identity() { return processor().identity; }

}  // namespace plait::compiler
