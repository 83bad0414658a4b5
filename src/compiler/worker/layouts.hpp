// Where the SPIR-V really has its data. Slang's reflection overlooks [vk::offset] and a layout that
// is given as a type argument, so it is trusted only for what the code never touches.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <plait/error.hpp>

#include "compiler/worker/spirv.hpp"
#include "shader/interface.hpp"

namespace plait::compiler {

/// From a block to a part of it: a member, or if that is empty an element.
struct Step {
  std::string member;
  std::uint32_t index = 0;  ///< Of the element, or the member's offset as reflection has it.
};

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  ///< Up to the end of its last member.
};

/// The result of `make`. It is empty for what a DataType cannot say, such as fields that overlap or
/// hide those of a base, and such data is then compared by its size alone.
template <class Make>
DataType type_if_possible(const Make& make) {
  try {
    return make();
  } catch (const Error&) {
    return {};
  }
}

/// If the code lacks the variable, there is no stride and no extent, and a type stays as declared.
class Layouts {
 public:
  /// After Slots::apply.
  explicit Layouts(SpirvWords spirv);

  std::optional<std::uint32_t> element_stride(shader::Slot buffer) const;
  std::optional<Extent> locate(shader::Slot block, const std::vector<Step>& steps) const;
  /// `declared`, which has the C layout, with the offsets and strides that the code uses.
  DataType element_type(shader::Slot buffer, DataType declared) const;
  DataType value_type(shader::Slot block, const std::vector<Step>& steps, DataType declared,
                      std::size_t size) const;

 private:
  struct Member {
    std::uint32_t type = 0;
    std::string name = {};
    std::uint64_t offset = 0;
    std::uint32_t matrix_stride = 0;
    bool transposed = false;
  };
  struct Type {
    spv::Op op = spv::Op::OpNop;
    std::uint32_t element = 0, count = 0, stride = 0;  ///< A number counts its bits.
    std::map<std::uint32_t, Member> members = {};
  };

  Member elements_of(shader::Slot buffer) const;
  /// Its offset counts from the start of the block.
  Member follow(shader::Slot block, const std::vector<Step>& steps) const;
  std::optional<Member> find_field(const Type& holder, const std::string& name) const;
  DataType whole_type(DataType declared, const Member& at, std::size_t size) const;
  /// `room` is the size that a struct is given, or 0 if nothing around it says.
  DataType as_laid(DataType declared, Member at, std::size_t room) const;
  std::uint64_t size_of(std::uint32_t id, const Member& holder) const;

  std::map<std::uint32_t, Type> types_;
  std::map<shader::Slot, std::uint32_t> pointees_;
};

}  // namespace plait::compiler
