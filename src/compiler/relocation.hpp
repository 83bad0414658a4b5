// What linking changes in the code of one stage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

namespace plait::compiler {

struct Relocation {
  const hal::Signature& from;
  const hal::Signature& to;
  std::vector<std::size_t> parameters;  ///< For each of `from`, its index in `to`.
  /// Of a vertex stage: each output's new location, and the code of the stage that reads it.
  std::map<std::uint32_t, std::uint32_t> locations = {};
  std::string_view fragment = {};
};

std::vector<std::byte> relocate_spirv(std::string_view code, const Relocation& relocation);
std::vector<std::byte> relocate_direct3d(std::string_view code, const Relocation& relocation);
std::vector<std::byte> relocate_wgsl(std::string_view code, const Relocation& relocation);

}  // namespace plait::compiler
