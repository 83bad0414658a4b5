#include "compiler/spirv/mend.hpp"

#include <spirv/unified1/GLSL.std.450.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace plait::compiler {
namespace {

using enum spv::Op;
using Instruction = SpirvCode::Instruction;
using Word = SpirvCode::Word;

// Slang writes mad of integers as Fma, which takes only floats.
void expand_integer_fma(SpirvCode& code) {
  std::vector<Instruction> result;
  std::set<Word> integers;
  for (Instruction& one : code.instructions) {
    if (one.op == OpTypeInt || (one.op == OpTypeVector && integers.contains(one[1]))) {
      integers.insert(one[0]);
    }
    if (one.op != OpExtInst || one[3] != GLSLstd450Fma || !integers.contains(one[0])) {
      result.push_back(std::move(one));
      continue;
    }
    const Word product = code.fresh_id();
    result.push_back({OpIMul, {one[0], product, one[4], one[5]}});
    result.push_back({OpIAdd, {one[0], one[1], product, one[6]}});
  }
  code.instructions = std::move(result);
}

// Atomics need a format. Images of floats have none, so that one kernel serves several.
void set_storage_formats(SpirvCode& code) {
  constexpr Word kStorage = 2;
  std::set<Word> integers;
  for (Instruction& one : code.instructions) {
    if (one.op == OpTypeInt) integers.insert(one[0]);
    if (one.op == OpTypeImage && one[6] == kStorage && integers.contains(one[1])) {
      one.operands.at(7) = static_cast<Word>(spv::ImageFormat::R32ui);
    }
  }
}

// `texture[place].a += 1` loads through a pointer to the texel, which only atomics may have.
void read_texels_whole(SpirvCode& code) {
  struct Texel {
    Word image, place, lane = 0;
  };
  std::map<Word, Word> types;  // What a pointer type points to, and the type of each pointer.
  std::set<Word> vectors, floats;
  Word float4 = 0;
  std::map<Word, Texel> texels;
  std::vector<Instruction> result;
  for (Instruction& one : code.instructions) {
    if (one.op == OpTypeFloat && one[1] == 32) floats.insert(one[0]);
    if (one.op == OpTypeVector) vectors.insert(one[0]);
    if (one.op == OpTypeVector && floats.contains(one[1]) && one[2] == 4) float4 = one[0];
    if (one.op == OpTypePointer) types[one[0]] = one[2];
    if (one.op == OpAccessChain) types[one[1]] = one[0];
    const auto texel = texels.find(one[2]);
    if (one.op == OpImageTexelPointer && vectors.contains(types[one[0]])) {
      texels[one[1]] = {one[2], one[3]};
    } else if (one.op == OpAccessChain && texel != texels.end()) {
      texels[one[1]] = {texel->second.image, texel->second.place, one[3]};
    } else if (one.op == OpLoad && texel != texels.end()) {
      const auto [pointer, place, lane] = texel->second;
      const Word image = code.fresh_id(), value = code.fresh_id();
      result.push_back({OpLoad, {types[types[pointer]], image, pointer}});
      result.push_back({OpImageRead, {float4, value, image, place}});
      result.push_back(lane == 0
                           ? Instruction{OpCopyObject, {one[0], one[1], value}}
                           : Instruction{OpVectorExtractDynamic, {one[0], one[1], value, lane}});
    } else {
      result.push_back(std::move(one));
    }
  }
  code.instructions = std::move(result);
}

// An acceleration structure belongs to both ray pipelines and ray queries, and Slang asks for
// either. A device may have just one of them.
void drop(SpirvCode& code, spv::Capability capability, std::string_view extension) {
  std::erase_if(code.instructions, [&](const Instruction& one) {
    if (one.op == OpCapability) return one.has(0, capability);
    return one.op == OpExtension && one.operands.size() * sizeof(Word) > extension.size() &&
           std::memcmp(one.operands.data(), extension.data(), extension.size() + 1) == 0;
  });
}

// Slang forgets the capability that an input marked `sample` needs. Stating it twice is allowed.
void allow_sample_inputs(SpirvCode& code) {
  const auto per_sample = [](const Instruction& one) {
    return one.op == OpDecorate && one.has(1, spv::Decoration::Sample);
  };
  if (std::none_of(code.instructions.begin(), code.instructions.end(), per_sample)) return;
  code.instructions.insert(code.instructions.begin(),
                           {OpCapability, {static_cast<Word>(spv::Capability::SampleRateShading)}});
}

// A fragment's integer inputs must be flat, which Slang forgets for those of subgroups.
void flatten_subgroup_inputs(SpirvCode& code) {
  bool fragment = false;
  std::set<Word> flat;
  for (const Instruction& one : code.instructions) {
    fragment |= one.op == OpEntryPoint && one.has(0, spv::ExecutionModel::Fragment);
    if (one.op == OpDecorate && one.has(1, spv::Decoration::Flat)) flat.insert(one[0]);
  }
  if (!fragment) return;
  std::vector<Instruction> result;
  for (const Instruction& one : code.instructions) {
    result.push_back(one);
    if (one.op != OpDecorate || !one.has(1, spv::Decoration::BuiltIn)) continue;
    using enum spv::BuiltIn;
    const auto built_in = static_cast<spv::BuiltIn>(one[2]);
    const bool of_subgroups = built_in == SubgroupSize || built_in == SubgroupLocalInvocationId ||
                              (built_in >= SubgroupEqMask && built_in <= SubgroupLtMask);
    if (of_subgroups && !flat.contains(one[0])) {
      result.push_back({OpDecorate, {one[0], static_cast<Word>(spv::Decoration::Flat)}});
    }
  }
  code.instructions = std::move(result);
}

// A handle that the code makes of two numbers can claim any type, and reaches the sampled textures.
void refuse_other_handles(const SpirvCode& code) {
  constexpr Word kTextures = 1, kSampled = 1;
  std::set<Word> variables, sampled;  // The latter are image types, and what is made of them.
  for (const Instruction& one : code.instructions) {
    if (one.op == OpDecorate && one.has(1, spv::Decoration::Binding) && one[2] == kTextures) {
      variables.insert(one[0]);
    }
    if ((one.op == OpTypeImage && one[6] == kSampled && !one.has(2, spv::Dim::Buffer)) ||
        (one.op == OpTypeRuntimeArray && sampled.contains(one[1])) ||
        (one.op == OpTypePointer && sampled.contains(one[2]))) {
      sampled.insert(one[0]);
    }
    if (one.op == OpVariable && variables.contains(one[1]) && !sampled.contains(one[0])) {
      fail(Errc::unsupported, "a handle refers to a read-only texture or a sampler");
    }
  }
}

}  // namespace

void mend_spirv(SpirvCode& code, bool traces) {
  refuse_other_handles(code);
  expand_integer_fma(code);
  set_storage_formats(code);
  allow_sample_inputs(code);
  flatten_subgroup_inputs(code);
  if (code.contains(OpImageTexelPointer)) read_texels_whole(code);
  if (code.contains(OpTypeRayQueryKHR)) {
    if (!traces) drop(code, spv::Capability::RayTracingKHR, "SPV_KHR_ray_tracing");
  } else if (traces) {
    drop(code, spv::Capability::RayQueryKHR, "SPV_KHR_ray_query");
  }
}

std::set<std::uint32_t> compared_textures(SpirvCode& code) {
  std::map<Word, Word> offsets;  // By member.
  for (const Instruction* note : code.block_offsets()) offsets[(*note)[1]] = (*note)[3];
  std::map<Word, Word> constants;
  std::map<Word, Word> sources;  // The place in the block that a value derives from.
  Word block = 0;
  std::set<std::uint32_t> compared;
  for (const Instruction& one : code.instructions) {
    const auto follow = [&](Word from) {
      if (const auto found = sources.find(from); found != sources.end()) {
        sources[one[1]] = found->second;
      }
    };
    if (one.op == OpConstant) constants[one[1]] = one[2];
    if (one.op == OpVariable && one.has(2, spv::StorageClass::PushConstant)) block = one[1];
    if (one.op == OpAccessChain && one[2] == block) {
      sources[one[1]] = offsets[constants[one[3]]];
    } else if (one.op == OpAccessChain) {
      follow(one[3]);
    } else if (one.op == OpLoad || one.op == OpCopyObject || one.op == OpSampledImage) {
      follow(one[2]);
    }
    const bool compares = one.op == OpImageSampleDrefImplicitLod ||
                          one.op == OpImageSampleDrefExplicitLod || one.op == OpImageDrefGather;
    if (compares && sources.contains(one[2])) compared.insert(sources[one[2]]);
  }
  return compared;
}

}  // namespace plait::compiler
