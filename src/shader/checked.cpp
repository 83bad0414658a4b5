#include "shader/checked.hpp"

#include <algorithm>

namespace plait::shader {
namespace {

constexpr const char* kReportName = "checked mode's report";  // No Slang parameter can have it.

bool is_buffer(const Parameter& parameter) {
  return parameter.access && parameter.object == ObjectKind::none;
}

}  // namespace

bool can_check(const hal::Signature& signature) {
  const auto& all = signature.parameters;
  const auto is_raw = [](const Parameter& each) { return is_buffer(each) && each.size == 0; };
  return signature.stage == Stage::compute && std::any_of(all.begin(), all.end(), is_buffer) &&
         std::none_of(all.begin(), all.end(), is_raw);
}

void add_report(hal::Signature& signature) {
  signature.parameters.push_back(writes<std::uint32_t>(kReportName));
  signature.placements.push_back({signature.block_bytes, sizeof(std::uint32_t)});
  signature.block_bytes += sizeof(hal::BufferArgument);
}

void remove_report(hal::Signature& signature) {
  signature.parameters.pop_back();
  signature.placements.pop_back();
  signature.block_bytes -= sizeof(hal::BufferArgument);
}

bool has_report(const hal::Signature& signature) {
  return !signature.parameters.empty() && signature.parameters.back().name == kReportName;
}

}  // namespace plait::shader
