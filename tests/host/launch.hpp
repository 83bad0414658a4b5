// Runs compiled host code directly, without a device.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "base/math.hpp"
#include "compiler/module.hpp"

namespace plait::test {

class Launch {
 public:
  Launch(const compiler::Module& module, const std::string& name, compiler::Variant variant = {},
         const std::string& arch = "native")
      : kernel_(module.compile({name, {}, variant, {hal::Format::host, arch}})) {}

  /// Runs the grid in two calls, as two threads of a pool would.
  template <class... Arguments>
  void operator()(std::array<std::uint32_t, 3> threads, Arguments&&... arguments) const {
    std::vector<std::byte> block(kernel_.signature().block_bytes);
    put(block.data(), hal::GridHeader{threads, {}, 0});
    auto placement = kernel_.signature().placements.begin();
    (put(&block[placement++->offset], arguments), ...);
    const std::uint64_t pieces = kernel_.pieces(block.data());
    kernel_.run(block.data(), pieces / 3, pieces);
    kernel_.run(block.data(), 0, pieces / 3);
  }

 private:
  template <class T>
  static void put(std::byte* place, const T& value) {
    std::memcpy(place, &value, sizeof value);
  }
  template <class T>
  static void put(std::byte* place, const std::vector<T>& buffer) {
    put(place, hal::BufferArgument{address_of(buffer.data()), buffer.size()});
  }

  hal::HostKernel kernel_;
};

}  // namespace plait::test
