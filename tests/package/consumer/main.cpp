// Runs saxpy from the given file, or else from the bundle that CMake embedded.
#include <cstdio>
#include <vector>

#include <plait/plait.hpp>

#if __has_include("saxpy.plait.hpp")
#include "saxpy.plait.hpp"
#endif

int main([[maybe_unused]] int argc, char** argv) try {
  const auto device = plait::Device::open("cpu");
#if __has_include("saxpy.plait.hpp")
  const auto library = argc > 1 ? device.load(argv[1]) : device.load(consumer_kernels::saxpy());
#else
  const auto library = device.load(argv[1]);
#endif
  const auto x = device.buffer_from(std::vector<float>{1, 2, 3});
  const auto y = device.buffer_from(std::vector<float>{10, 20, 30});
  auto list = device.commands();
  list.dispatch(library.kernel("saxpy"), plait::threads(x.size()), x, y, 2.0f);
  list.submit();
  const std::vector<float> result = y.read();
  std::printf("%g %g %g\n", result[0], result[1], result[2]);
} catch (const plait::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  std::printf("caught %s\n", error.code() == plait::Errc::io ? "io" : "another error");
}
