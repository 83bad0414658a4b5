// Scales three numbers, with the kernel in the given file or else the embedded one.
#include <cstdio>
#include <vector>

#include <plait/plait.hpp>

#include "scale.plait.hpp"

int main(int argc, char** argv) {
  const auto device = plait::Device::open("cpu");
  const auto library = argc > 1 ? device.load(argv[1]) : device.load(consumer_kernels::scale());
  const auto x = device.buffer_from(std::vector<float>{1, 2, 3});
  auto list = device.commands();
  list.dispatch(library.kernel("scale"), plait::threads(x.size()), x);
  list.submit();
  const std::vector<float> result = x.read();
  std::printf("%g %g %g\n", result[0], result[1], result[2]);
}
