// Compiles the HIP sources that PLAIT_DUMP_DIR has kept, as the library would for a chip.
// Usage: plait-compile-hip CHIP FILE...
#include <cstdio>
#include <exception>

#include "compiler/rocm/hiprtc.hpp"
#include "os/files.hpp"

int main(int count, char** arguments) {
  int failures = 0;
  for (int index = 2; index < count; ++index) {
    try {
      plait::compiler::compile_generated_hip(plait::read_file(arguments[index]), arguments[1]);
    } catch (const std::exception& error) {
      std::printf("FAILED for %s: %s: %s\n", arguments[1], arguments[index], error.what());
      ++failures;
    }
  }
  return count < 3 || failures != 0 ? 1 : 0;
}
