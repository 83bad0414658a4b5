// Where the SPIR-V really has its data. Slang's reflection overlooks [vk::offset] and a layout that
// is given as a type argument, so it is trusted only for what the code never touches.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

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

/// Both questions have no answer if the code lacks the variable.
class Layouts {
 public:
  /// After Slots::apply.
  explicit Layouts(SpirvWords spirv);

  std::optional<std::uint32_t> element_stride(shader::Slot buffer) const;
  std::optional<Extent> locate(shader::Slot block, const std::vector<Step>& steps) const;

 private:
  struct Member {
    std::uint32_t type = 0;
    std::string name = {};
    std::uint32_t offset = 0, matrix_stride = 0;
    bool transposed = false;
  };
  struct Type {
    spv::Op op = spv::Op::OpNop;
    std::uint32_t element = 0, count = 0, stride = 0;  ///< A number counts its bits.
    std::map<std::uint32_t, Member> members = {};
  };

  std::uint64_t size_of(std::uint32_t id, const Member& holder) const;

  std::map<std::uint32_t, Type> types_;
  std::map<shader::Slot, std::uint32_t> pointees_;
};

}  // namespace plait::compiler
