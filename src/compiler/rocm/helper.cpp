// plait-hiprtc: runs hiprtc for the library, so that a crash or a hang in it is only a failed
// compilation. It is not part of plait-slang, since the ROCm back end needs it for its own kernels
// even where a program loads only bundles.
#include "base/error.hpp"
#include "compiler/cuda_like/rtc.hpp"
#include "compiler/serve.hpp"

namespace plait::compiler {
namespace {

std::string compile_with_hiprtc(const Order& order) {
  static const Rtc hiprtc("ROCm's hiprtc", "hiprtc", order.libraries);
  const Rtc::Program program(hiprtc, order);
  if (!program.succeeded()) fail(Errc::compile_failed, "hiprtc failed:\n{}", program.log());
  return encode(CudaCode{order.name.empty() ? "" : program.symbol(order.name),
                         to_bytes(program.fetch("Code"))});
}

}  // namespace
}  // namespace plait::compiler

int main(int argc, char** /*argv*/) {  // NOLINT(bugprone-exception-escape): a crash is reported.
  constexpr int kIdleMilliseconds = 15'000;
  return plait::compiler::serve_orders(argc, "plait-hiprtc", plait::compiler::compile_with_hiprtc,
                                       kIdleMilliseconds);
}
