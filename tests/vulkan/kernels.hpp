#pragma once

#include <cstring>
#include <string_view>
#include <vector>

#include <plait/kernel.hpp>

#include "embedded/saxpy_1_0.hpp"

namespace plait::vulkan_test {

inline std::vector<std::uint32_t> words_of(std::string_view code) {
  std::vector<std::uint32_t> words(code.size() / sizeof(std::uint32_t));
  std::memcpy(words.data(), code.data(), code.size());
  return words;
}

inline KernelDesc saxpy(std::string_view code = embedded::saxpy_1_0()) {
  return {.entry = "saxpy",
          .parameters = {reads<float>("x"), value<float>("a"), writes<float>("y")},
          .group_size = {64, 1, 1},
          .spirv = words_of(code)};
}

}  // namespace plait::vulkan_test
