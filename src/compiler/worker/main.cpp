// plait-slang: runs Slang and NVRTC for the library, so that a crash or a hang in either is only a
// failed compilation. It serves orders until its parent leaves or has no more for a while.
#include "compiler/serve.hpp"
#include "compiler/worker/tasks.hpp"

int main(int argc, char** /*argv*/) {  // NOLINT(bugprone-exception-escape): a crash is reported.
  constexpr int kIdleMilliseconds = 15'000;
  return plait::compiler::serve_orders(argc, "plait-slang", plait::compiler::carry_out,
                                       kIdleMilliseconds);
}
