// What passes into and out of a vertex or fragment shader, as single scalars and vectors.
#pragma once

#include <slang.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "shader/interface.hpp"

namespace plait::compiler {

/// The inputs or the outputs of one shader. They get locations in their order, except a fragment
/// shader's outputs, which name their targets. Throws for what this stage cannot have there.
class Ports {
 public:
  Ports(Stage stage, bool output) : stage_(stage), output_(output) {}

  /// Adds the parts of a parameter or a result. `location` is that of what holds it.
  void read(slang::VariableLayoutReflection& variable, std::uint32_t location = 0);
  std::vector<shader::Port> finish();

 private:
  bool has_targets() const { return stage_ == Stage::fragment && output_; }
  [[noreturn]] void refuse(const shader::Port& port, std::string_view reason) const;
  void split(slang::TypeReflection& type, const shader::Port& whole);
  void add(slang::TypeReflection& lane, std::size_t lanes, shader::Port port);
  void check_place(const hal::Varying& one) const;
  void identify(const shader::Port& port);

  Stage stage_;
  bool output_;
  bool has_position_ = false;
  std::vector<shader::Port> ports_;
  // Of the variable that is being read: the index of its semantic, and its parts so far.
  std::uint32_t first_index_ = 0, parts_ = 0;
};

}  // namespace plait::compiler
