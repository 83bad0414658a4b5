#include <cstdio>
#include <vector>

#include <plait/plait.hpp>

#include "saxpy.plait.hpp"

int main() try {
  const auto device = plait::Device::open();
  const auto saxpy = device.load(saxpy_kernels::saxpy()).kernel("saxpy");
  const auto x = device.buffer_from(std::vector<float>{1, 2, 3});
  const auto y = device.buffer_from(std::vector<float>{10, 20, 30});
  auto list = device.commands();
  list.dispatch(saxpy, plait::threads(x.size()), x, y, 2.0F);
  list.submit();
  const std::vector<float> result = y.read();
  std::printf("%g %g %g\n", result[0], result[1], result[2]);
} catch (const plait::Error& error) {
  std::printf("%s\n", error.what());
}
