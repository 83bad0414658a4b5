// The steps of read_foreign.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "shader/interface.hpp"
#include "shader/spirv/read.hpp"

namespace plait::shader::foreign {

using Code = std::vector<ParsedInstruction>;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  fail(Errc::invalid_argument, "its SPIR-V {}", text(format, std::forward<Args>(args)...));
}

/// Removes the other entry points, and the functions that only those call. Returns whether there
/// were any.
bool keep_entry_point(Code& code, const std::string& name);
/// Reads the code with `size` for each extent of its group that is a specialisation constant.
Reading read_with_group_size(const Code& code, const std::array<Word, 3>& size);

/// The reader and the passes take a few instructions as Slang means them, and never meet some
/// others. These two spell them out, before the code is read and after its calls are inlined.
void normalise_code(Code& code);
void normalise_form(Form& form);

/// The bytes of a buffer's element or of a value, as the code has them.
struct Element {
  DType dtype = DType::opaque;
  std::uint64_t bytes = 0;
  Word alignment = 1;   ///< The size of its widest scalar.
  DataType type = {};   ///< If it is known.
  bool padded = false;  ///< `bytes` is a stride, and so includes the padding at a struct's end.
};

/// A global variable that Vulkan would have bound.
struct Resource {
  enum class Kind : std::uint8_t { buffer, values, object };
  struct Part {
    std::string name;
    Element element;
  };

  Kind kind = Kind::buffer;
  Id variable = 0;
  Slot slot;  ///< Push constants have none.
  std::string name = {};
  bool used = false, written = false;
  bool has_header = false;       ///< A buffer whose block has several members.
  std::vector<Part> parts = {};  ///< A buffer's element, or the members of a block of values.
  Parameter object = {};
};

/// In the order of their sets and bindings, with push constants last. Gives storage buffers the
/// storage class of that name, and splits a texture that comes with its sampler into the two.
std::vector<Resource> find_resources(const Code& code, Reading& reading);

/// What a caller would have had to declare.
std::vector<Parameter> parameters_of(const std::vector<Resource>& resources, bool guards_edge);
/// Gives each resource the slot of its parameter, and each value its place in the argument block.
Interface match(Form& form, const std::vector<Resource>& resources, const hal::Signature& declared);

}  // namespace plait::shader::foreign
