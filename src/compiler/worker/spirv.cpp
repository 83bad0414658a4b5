#include "compiler/worker/spirv.hpp"

#include <cstring>
#include <map>
#include <set>

#include "base/error.hpp"

namespace plait::compiler {

void for_each_instruction(SpirvWords spirv, const std::function<void(spv::Op, SpirvWords)>& visit) {
  for (SpirvWords rest = spirv.subspan(kSpirvHeaderWords); !rest.empty();) {
    const std::size_t length = rest[0] >> spv::WordCountShift;
    if (length == 0 || length > rest.size())
      fail(Errc::compile_failed, "Slang's SPIR-V is cut off");
    visit(static_cast<spv::Op>(rest[0] & spv::OpCodeMask), rest.first(length));
    rest = rest.subspan(length);
  }
}

std::string name_in(SpirvWords instruction) {
  const auto* name = reinterpret_cast<const char*>(&instruction[2]);
  return {name, strnlen(name, instruction.subspan(2).size_bytes())};
}

void refuse_ref_accessors(SpirvWords spirv) {
  std::map<std::uint32_t, std::string> accessors;
  std::map<std::uint32_t, std::uint32_t> result_types;
  for_each_instruction(spirv, [&](spv::Op op, SpirvWords words) {
    if (op == spv::Op::OpName && name_in(words).ends_with(".ref")) {
      accessors[words[1]] = name_in(words);
    }
    if (op == spv::Op::OpFunction) result_types[words[2]] = words[1];
  });
  for_each_instruction(spirv, [&](spv::Op op, SpirvWords words) {
    if (op == spv::Op::OpFunctionCall && accessors.contains(words[3]) &&
        result_types[words[3]] != words[1]) {
      fail(Errc::unsupported, "Slang compiles the accessor '{}' wrongly; write `get` and `set`",
           accessors[words[3]]);
    }
  });
}

void refuse_lost_factors(SpirvWords spirv) {
  using enum spv::Op;
  constexpr std::string_view kBackward = "s_bwdProp_";
  std::map<std::uint32_t, std::string> derived;
  std::set<std::uint32_t> undefined;
  std::uint32_t function = 0;
  for_each_instruction(spirv, [&](spv::Op op, SpirvWords words) {
    if (op == OpName && name_in(words).starts_with(kBackward)) {
      derived[words[1]] = name_in(words).substr(kBackward.size());
    }
    if (op == OpFunction) function = words[2];
    // A matrix is multiplied row by row.
    if (op == OpUndef || (op == OpCompositeExtract && undefined.contains(words[3]))) {
      undefined.insert(words[2]);
    }
    if ((op != OpFMul && op != OpFDiv) || !derived.contains(function)) return;
    if (!undefined.contains(words[3]) && !undefined.contains(words[4])) return;
    fail(
        Errc::unsupported,
        "Slang gives a wrong bwd_diff of '{}', where a vector or a matrix is multiplied or divided "
        "by a scalar that a loop has computed; convert that first, as in `sum / float3(weight)`",
        derived[function]);
  });
}

}  // namespace plait::compiler
