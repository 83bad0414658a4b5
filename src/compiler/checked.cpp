#include "compiler/checked.hpp"

#include <algorithm>

#include "base/math.hpp"
#include "compiler/kernel_info.hpp"

namespace plait::compiler {
namespace {

constexpr const char* kReportName = "checked mode's report";  // No Slang parameter can have it.

bool is_buffer(const Parameter& parameter) {
  return parameter.access && parameter.object == ObjectKind::none;
}

}  // namespace

std::size_t sink_bytes(const hal::Signature& signature) {
  std::size_t largest = 1;
  for (const Parameter& parameter : signature.parameters) {
    if (is_buffer(parameter)) largest = std::max(largest, parameter.size);
  }
  return round_up(largest, kViolationBytes);
}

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

void add_checks(KernelInfo& kernel) {
  hal::Signature& signature = kernel.signature;
  kernel.arguments.push_back(
      {.kind = Argument::Kind::buffer,
       .name = kReportName,
       .type = {.name = "uint", .dtype = DType::u32, .size = 4, .alignment = 4},
       .writable = true,
       .offset = signature.block_bytes,
       .index = static_cast<std::uint32_t>(signature.parameters.size()),
       .buffer_type = "RWStructuredBuffer<uint>"});
  add_report(signature);
}

}  // namespace plait::compiler
