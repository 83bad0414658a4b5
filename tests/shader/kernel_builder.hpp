// A lowered form that is written with a Builder, for the passes that follow indices.
#pragma once

#include "shader/builder.hpp"

namespace plait::test {

/// Groups of 8 by 4 threads, with the buffers `a` and `b` of u32, the matrix `t` and the u32 `n`.
class KernelBuilder {
 public:
  static constexpr shader::Word kA = 0, kB = 1, kT = 2, kN = 3;

  KernelBuilder() {
    Parameter matrix = writes<std::uint32_t>("t");
    matrix.rank = 2;
    form.signature.parameters = {writes<std::uint32_t>("a"), reads<std::uint32_t>("b"), matrix,
                                 value<std::uint32_t>("n")};
    form.signature.group_size = {8, 4, 1};
    hal::lay_out(form.signature);
  }

  shader::Id global(shader::Word axis) {
    return b.built_in(spv::BuiltIn::GlobalInvocationId, axis);
  }
  shader::Id local(shader::Word axis) { return b.built_in(spv::BuiltIn::LocalInvocationId, axis); }
  shader::Id n() { return b.argument(form.types.u32, kN, 0); }
  shader::Id with(shader::Op op, shader::Id value, shader::Word number) {
    return b.binary(op, value, form.u32(number));
  }

  static shader::Id element(shader::Builder& at, shader::Word parameter, shader::Id index) {
    const shader::Id start = at.intrinsic(shader::Intrinsic::buffer, at.form.types.address,
                                          {at.form.literal(parameter)});
    return at.step(start, index, 4, shader::kElements);
  }
  void write(shader::Word parameter, shader::Id index) {
    b.store(element(b, parameter, index), form.u32(7));
  }

  shader::Form form;
  shader::Builder b{form, form.functions.emplace_back(shader::Function{"main"}).body};
};

}  // namespace plait::test
