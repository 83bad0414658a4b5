// For tests whose kernel is a few lines that read the buffer `x` and write the buffer `y`.
#pragma once

#include <string>
#include <type_traits>

#include "conformance/fixture.hpp"

namespace plait::test {

struct SmallKernel {
  std::string declarations = {};  ///< What comes before the entry point.
  std::string body;               ///< It sees `id`, `x` and `y`.
  std::size_t threads = 1;        ///< They are one group.
  std::string attributes = {};
};

template <class T>
std::string slang_name() {
  if constexpr (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
  return (std::is_signed_v<T> ? "int" : "uint") + std::to_string(8 * sizeof(T)) + "_t";
}

/// The `count` elements of `y`, which start as zeros. Inputs come from a buffer so that the device
/// computes the results, and not a compiler.
template <class Y, class X>
std::vector<Y> results_of(const Device& device, const SmallKernel& kernel, const std::vector<X>& x,
                          std::size_t count) {
  const std::string source = kernel.declarations + "\n[shader(\"compute\")] [numthreads(" +
                             std::to_string(kernel.threads) + ", 1, 1)] " + kernel.attributes +
                             "\nvoid run(uint id : SV_DispatchThreadID, StructuredBuffer<" +
                             slang_name<X>() + "> x, RWStructuredBuffer<" + slang_name<Y>() +
                             "> y) {\n" + kernel.body + "\n}";
  const auto y = device.buffer<Y>(count);
  auto list = device.commands();
  list.dispatch(device.compile(source).kernel("run"), groups(1), device.buffer_from(x), y);
  list.submit();
  return y.read();
}

}  // namespace plait::test
