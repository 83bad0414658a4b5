#include "compiler/bundle/targets.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "compiler/cpu/instruction_sets.hpp"
#include "compiler/hlsl/program.hpp"

namespace plait::compiler {
namespace {

using hal::Format;

constexpr std::string_view kCubin = "sm_", kPtx = "compute_";

/// 90 for "sm_90" after "sm_". Zero if `arch` has another form.
int capability(std::string_view arch, std::string_view prefix) {
  if (!arch.starts_with(prefix)) return 0;
  std::uint16_t number = 0;
  const char* end = arch.data() + arch.size();
  return std::from_chars(arch.data() + prefix.size(), end, number).ptr == end ? number : 0;
}

int cuda_suitability(std::string_view held, std::string_view wanted) {
  const int device = std::max(capability(wanted, kCubin), capability(wanted, kPtx));
  const int cubin = capability(held, kCubin), ptx = capability(held, kPtx);
  // PTX runs on anything newer, and a cubin only within its generation, but it loads at once.
  if (cubin != 0 && cubin <= device && cubin / 10 == device / 10) return 2 * cubin + 1;
  return ptx <= device ? 2 * ptx : 0;
}

/// Whether it has the form of "gfx90a" or "gfx1100".
bool names_amd_chip(std::string_view name) {
  return name.starts_with("gfx") && (name.size() == 6 || name.size() == 7) &&
         name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos;
}

/// One for the baseline instruction set, and so on. Zero for any other name.
int level_of(std::string_view arch) {
  const std::vector<std::string> sets = instruction_sets();
  const auto found = std::find(sets.begin(), sets.end(), arch);
  return found == sets.end() ? 0 : static_cast<int>(found - sets.begin()) + 1;
}

}  // namespace

std::vector<hal::Target> targets_named(std::string_view name) {
  if (name == "spirv") return {{Format::spirv, ""}};
  if (name == "wgsl") return {{Format::wgsl, ""}};
  if (name == "hlsl") return {{Format::direct3d, ""}};
  if (name == hlsl::kDxbc || name == hlsl::kDxil) return {{Format::direct3d, std::string(name)}};
  if (name == "d3d12") return {{Format::direct3d, hlsl::kDxbc}, {Format::direct3d, hlsl::kDxil}};
  // The oldest that CUDA 13 has, and the first whose kernels can overlap their launches.
  if (name == "ptx") return {{Format::cuda, "compute_75"}, {Format::cuda, "compute_90"}};
  if (capability(name, kCubin) != 0 || capability(name, kPtx) != 0) {
    return {{Format::cuda, std::string(name)}};
  }
  if (name == "rocm") return {{Format::hip, ""}};
  if (names_amd_chip(name)) return {{Format::hip, std::string(name)}};
  std::vector<hal::Target> targets;
  std::string known;
  for (const std::string& set : instruction_sets()) {
    if (name == "cpu" || own_name_of(name) == set) targets.push_back({Format::host, set});
    known += set + ", ";
  }
  if (!targets.empty()) return targets;
  fail(Errc::invalid_argument,
       "there is no target '{}'; the targets are cpu, {}ptx, compute_NN, sm_NN, rocm, gfxNNN, "
       "spirv, wgsl, d3d12, dxbc, dxil and hlsl",
       name, known);
}

std::string name_of(const hal::Target& target) {
  if (target.format == Format::direct3d && target.arch.empty()) return "hlsl";
  return target.arch.empty() ? std::string(family_of(target.format)) : target.arch;
}

std::string_view family_of(Format format) {
  switch (format) {
    case Format::host:
      return "cpu";
    case Format::cuda:
      return "ptx";
    case Format::spirv:
      return "spirv";
    case Format::wgsl:
      return "wgsl";
    case Format::direct3d:
      return "d3d12";
    case Format::hip:
      return "rocm";
  }
  return "a target of a later release";
}

int suitability(const hal::Target& held, const hal::Target& wanted) {
  if (held.format != wanted.format) return 0;
  if (held.format == Format::cuda) return cuda_suitability(held.arch, wanted.arch);
  // Every device takes DXBC, and that needs no compiler as HLSL does.
  if (held.format == Format::direct3d) {
    return held.arch == wanted.arch ? 3 : held.arch == hlsl::kDxbc ? 2 : held.arch.empty() ? 1 : 0;
  }
  if (held.format != Format::host) return held.arch == wanted.arch ? 2 : held.arch.empty() ? 1 : 0;
  const int level = level_of(held.arch);
  const bool runs = wanted.arch == "native" ? can_run(held.arch) : level <= level_of(wanted.arch);
  return runs ? level : 0;
}

}  // namespace plait::compiler
