// Gives each variable of Slang's SPIR-V a slot of its own. Slang's numbers are not unique:
// register(t0) and register(u0) are one binding, and blocks of push constants have none.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shader/interface.hpp"

namespace plait::compiler {

class Slots {
 public:
  /// The sets of the variables that Slang does not decorate.
  static constexpr std::uint32_t kPushConstants = ~1U, kShaderRecord = ~2U;

  /// The slot of the variable that Slang puts at `original`. `path`, such as "scene.lights", is
  /// that variable's name.
  shader::Slot add(shader::Slot original, const std::string& path);
  /// Has `apply` throw unsupported with this message if the code has the variable.
  void refuse(shader::Slot slot, const std::string& message);

  /// Rewrites the decorations.
  void apply(std::vector<std::uint32_t>& spirv) const;

 private:
  struct Entry {
    shader::Slot original;
    std::string path;
    std::string refusal = {};
  };

  std::uint32_t find(shader::Slot original, std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace plait::compiler
