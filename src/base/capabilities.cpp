// The names of capabilities, in both directions.
#include <algorithm>
#include <array>
#include <ostream>

#include <plait/capabilities.hpp>

#include "base/error.hpp"

namespace plait {
namespace {

// clang-format off
constexpr auto kCpuNames = std::to_array<std::string_view>({
    "serial",
    "avx2", "avx_vnni", "avx_vnni_int8", "avx512", "avx512_vnni", "avx512_bf16",
    "avx512_vp2intersect", "avx512_fp16", "avx10_2", "amx", "amx_fp16", "amx_fp8",
    "neon", "neon_fp16", "neon_bf16", "neon_fhm", "neon_dot", "neon_fp8",
    "sve", "sve_fp16", "sve_bf16", "sve_dot", "sve2", "sme", "sme_f64", "sme_bi32",
    "rvv", "rvv_zvfh", "rvv_zvfbfwma", "rvv_zvbb", "wasm_simd", "wasm_relaxed_simd", "vsx", "lasx"});
constexpr auto kGpuNames = std::to_array<std::string_view>({
    "nvidia", "ampere", "ada", "hopper", "blackwell", "blackwell_ultra", "blackwell_rtx",
    "amd", "cdna3", "cdna4", "cdna5", "apple", "apple9", "apple10", "intel",
    "cooperative_matrices"});
// clang-format on
static_assert(kCpuNames.size() == Capabilities::cpus().size());
static_assert(kGpuNames.size() == Capabilities::gpus().size());

std::string_view trimmed(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of(' '), word.size()));
  return word.substr(0, word.find_last_not_of(' ') + 1);
}

Capabilities named(std::string_view name) {
  if (name == "any") return Capabilities::any();
  if (name == "cpus") return Capabilities::cpus();
  if (name == "gpus") return Capabilities::gpus();
  if (name == "none") return {};
  for (const Capability capability : Capabilities::any()) {
    if (to_string(capability) == name) return capability;
  }
  fail(Errc::invalid_argument, "there is no capability named '{}'; there are any,cpus,gpus,none,{}",
       name.substr(0, 80), to_string(Capabilities::any()));
}

}  // namespace

std::string_view to_string(Capability capability) {
  const auto bit = static_cast<std::size_t>(capability);
  if (bit < kCpuNames.size()) return kCpuNames[bit];
  const std::size_t gpu = bit - static_cast<std::size_t>(Capability::nvidia);
  return gpu < kGpuNames.size() ? kGpuNames[gpu] : "unknown";
}

std::string to_string(Capabilities capabilities) {
  std::string names;
  for (const Capability capability : capabilities) {
    if (!names.empty()) names += ',';
    names += to_string(capability);
  }
  return names.empty() ? "none" : names;
}

std::ostream& operator<<(std::ostream& stream, Capabilities capabilities) {
  return stream << to_string(capabilities);
}

Capabilities Capabilities::parse(std::string_view names) {
  // A list that starts by removing something means "all but".
  Capabilities set = trimmed(names).starts_with('-') ? any() : Capabilities();
  for (std::size_t start = 0; start <= names.size();) {
    const std::size_t end = std::min(names.find(',', start), names.size());
    const std::string_view word = trimmed(names.substr(start, end - start));
    set = word.starts_with('-') ? set.without(named(word.substr(1))) : set | named(word);
    start = end + 1;
  }
  return set;
}

}  // namespace plait
