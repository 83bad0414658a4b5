// What the back ends assume of the built-in kernels. precompile.cpp compares it with their code.
#include "backends/common/built_ins.hpp"

namespace plait {

const char* name_of(BuiltIn kernel) {
  constexpr std::array kNames = {"transfer", "clamp_counts", "test_condition"};
  return kNames.at(static_cast<std::size_t>(kernel));
}

hal::Signature signature_of(BuiltIn kernel) {
  constexpr std::size_t kBeforeValue = sizeof(hal::GridHeader) + 2 * sizeof(hal::BufferArgument);
  const auto signature_for = [](std::size_t block_bytes, const GroupCounts& group_size) {
    hal::Signature signature = {
        .parameters = {{.name = "read", .access = Access::read, .any_view = true},
                       {.name = "written", .access = Access::write, .any_view = true},
                       {.name = "value", .size = block_bytes - kBeforeValue}},
        .group_size = group_size};
    hal::lay_out(signature);
    return signature;
  };
  if (kernel == BuiltIn::transfer) {
    return signature_for(sizeof(TransferBlock), {kTransferThreads, 1, 1});
  }
  if (kernel == BuiltIn::clamp) {
    return signature_for(sizeof(ClampBlock), {kClampSide, kClampSide, kClampSide});
  }
  return signature_for(sizeof(ConditionBlock), {1, 1, 1});
}

}  // namespace plait
