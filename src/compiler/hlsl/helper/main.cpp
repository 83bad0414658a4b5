// plait-hlsl: runs FXC and DXC for the library. It is a Windows program, which a build for another
// system can run under Wine.
#include "compiler/hlsl/helper/compilers.hpp"
#include "compiler/serve.hpp"

int main(int argc, char** /*argv*/) {  // NOLINT(bugprone-exception-escape): a crash is reported.
  constexpr int kIdleMilliseconds = 15'000;
  return plait::compiler::serve_orders(argc, "plait-hlsl", plait::compiler::hlsl::run_compiler,
                                       kIdleMilliseconds);
}
