// Reading SPIR-V into a form, before any pass. Types keep their layouts, and variables their
// decorations. The code need not be valid, as long as its instructions and branches make sense.
#pragma once

#include <span>
#include <unordered_map>

#include "shader/form.hpp"
#include "shader/interface.hpp"
#include "shader/spirv/tools.hpp"

namespace plait::shader {

/// The first entry point becomes the form's, and gives it its group size. Specialisation constants
/// take their values from `constants`, or keep their defaults.
Form read_spirv(std::span<const Word> code, std::span<const SpecializationValue> constants = {});

struct Reading {
  Form form;
  /// The form's constants and global variables, by their ids in the SPIR-V.
  std::unordered_map<Id, Id> globals;
};
Reading read_parsed(const std::vector<ParsedInstruction>& parsed,
                    std::span<const SpecializationValue> constants);

}  // namespace plait::shader
