// Appending instructions to a function.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

/// What is left of `alignment`, a power of two, after a step of `bytes`.
constexpr Word common_alignment(Word alignment, std::uint64_t bytes) {
  return Word{1} << std::countr_zero(bytes | alignment);
}

class Emitter {
 public:
  explicit Emitter(Module& module)
      : u32(module.declare_type(Op::OpTypeInt, {32, 0})),
        u64(module.declare_type(Op::OpTypeInt, {64, 0})),
        boolean(module.declare_type(Op::OpTypeBool, {})),
        module_(module) {}

  /// An instruction with a type and a result, which it returns.
  Id value(Op op, Id type, Words operands) {
    const Id result = module_.fresh_id();
    operands.insert(operands.begin(), {type, result});
    statement(op, std::move(operands));
    return result;
  }
  void statement(Op op, Words operands) { code.push_back({op, std::move(operands)}); }

  Id constant32(Word number) { return module_.declare_constant(u32, {number}); }
  Id constant64(Word number) { return module_.declare_constant(u64, {number, 0}); }

  const Id u32, u64, boolean;
  Instructions code;

 private:
  Module& module_;
};

}  // namespace plait::vulkan::spirv
