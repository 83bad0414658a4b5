// A compute shader that any compiler made, turned into what `lower` takes from Slang: a form, and
// the interface that says where its parameters are. docs/vulkan.md has the convention.
#pragma once

#include <span>
#include <string>

#include "shader/form.hpp"
#include "shader/interface.hpp"

namespace plait::shader {

struct Foreign {
  Form form;
  Interface interface;
};

/// `declared` gives the parameters, the group size and `guards_edge`. If it has no parameters, they
/// are taken from the code, and so is each extent of the group that the code fixes.
///
/// Throws compile_failed for invalid code, and invalid_argument where the code disagrees with
/// `declared`. Messages start with "its SPIR-V".
Foreign read_foreign(std::span<const Word> code, const std::string& entry,
                     const hal::Signature& declared);

}  // namespace plait::shader
