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

#if defined(PLAIT_X86_64)

constexpr auto kSets = kX86InstructionSets;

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

std::string_view own_name_of(std::string_view set) {
  const auto level = std::ranges::find(kX86Levels, set) - kX86Levels.begin();
  return level < std::ssize(kX86Levels) ? kX86InstructionSets.at(level) : set;
}

bool can_run(std::string_view set) {
  const auto place = std::ranges::find(kSets, set) - kSets.begin();
  return place < std::ssize(kSets) && static_cast<std::size_t>(place) < processor().sets;
}

bool has_fma([[maybe_unused]] std::string_view arch) {
#if defined(PLAIT_X86_64)
  return arch == "native" ? can_run(kSets[2]) : arch >= kSets[2];
#else
  return true;
#endif
}

std::string processor_identity() { return processor().identity; }

}  // namespace plait::compiler
