// What the back ends assume of the built-in kernels. precompile.cpp compares it with their code.
#include "backends/common/built_ins.hpp"

namespace plait {

const char* name_of(BuiltIn kernel) {
  return kernel == BuiltIn::transfer ? "transfer" : "clamp_counts";
}

hal::Signature signature_of(BuiltIn kernel) {
  const bool transfers = kernel == BuiltIn::transfer;
  const std::size_t value_bytes = transfers ? sizeof(TransferBlock) - offsetof(TransferBlock, cells)
                                            : sizeof(ClampBlock) - offsetof(ClampBlock, at_most);
  hal::Signature signature = {
      .parameters = {{.name = "read", .access = Access::read, .any_view = true},
                     {.name = "written", .access = Access::write, .any_view = true},
                     {.name = "value", .size = value_bytes}},
      .group_size = transfers ? GroupCounts{kTransferThreads, 1, 1}
                              : GroupCounts{kClampSide, kClampSide, kClampSide}};
  hal::lay_out(signature);
  return signature;
}

}  // namespace plait
