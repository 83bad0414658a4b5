#include "compiler/wgsl/images.hpp"

#include <array>

namespace plait::compiler::wgsl_text {
namespace {

using spv::ImageOperandsShift;

const std::map<Op, const char*> kDerivatives = {
    {Op::OpDPdx, "dpdx"},
    {Op::OpDPdxFine, "dpdxFine"},
    {Op::OpDPdxCoarse, "dpdxCoarse"},
    {Op::OpDPdy, "dpdy"},
    {Op::OpDPdyFine, "dpdyFine"},
    {Op::OpDPdyCoarse, "dpdyCoarse"},
    {Op::OpFwidth, "fwidth"},
    {Op::OpFwidthFine, "fwidthFine"},
    {Op::OpFwidthCoarse, "fwidthCoarse"},
};

std::string object_name(const Form& form, Word parameter) {
  return text("plait_object{}", binding_of(form.signature, parameter, true));
}

const char* texel_scalar(const Parameter& texture) {
  if (texture.dtype == DType::u32) return "u32";
  return texture.dtype == DType::i32 ? "i32" : "f32";
}

std::string object_type(const Parameter& object, bool loaded) {
  if (object.object == ObjectKind::sampler) return object.depth ? "sampler_comparison" : "sampler";
  constexpr std::array kShapes = {"2d", "2d_array", "cube", "cube_array", "3d"};
  const std::string shape = text("{}{}", object.multisampled ? "multisampled_" : "",
                                 kShapes.at(static_cast<std::size_t>(object.dimension)));
  if (object.depth) return "texture_depth_" + shape;
  if (object.access == Access::read) return text("texture_{}<{}>", shape, texel_scalar(object));
  const char* format = object.size == 2 * sizeof(float) ? "rg32float" : "rgba32float";
  if (object.size == sizeof(float)) format = "r32float";
  if (object.dtype != DType::f32) format = "r32uint";
  return text("texture_storage_{}<{}, {}>", shape, format, loaded ? "read_write" : "write");
}

// One operation on one texture.
class ImageOperation {
 public:
  ImageOperation(Code& code, Id id, Word parameter)
      : code_(code),
        form_(code.form),
        id_(id),
        instruction_(form_[id]),
        texture_(form_.signature.parameters.at(parameter)),
        name_(object_name(form_, parameter)),
        options_(form_, instruction_) {
    if (option(ImageOperandsShift::ConstOffsets) != 0) lacks("Gather with four offsets");
    if (option(ImageOperandsShift::MinLod) != 0) lacks("clamp of the level in Sample");
  }

  void print() {
    switch (instruction_.op) {
      case Op::OpImageWrite:
        return write();
      case Op::OpImageFetch:
      case Op::OpImageRead:
        return fetch();
      case Op::OpImageQueryLevels:
        return code_.define(id_, text("textureNumLevels({})", name_));
      case Op::OpImageQuerySamples:
        return code_.define(id_, text("textureNumSamples({})", name_));
      case Op::OpImageQuerySize:
      case Op::OpImageQuerySizeLod:
        return query_size();
      default:
        const Instruction& pair = form_[instruction_[0]];
        if (pair.op != Op::OpSampledImage) lacks("texture that includes its sampler");
        code_.for_each_source(pair[1], id_, [&](Word sampler) { sample(sampler); });
    }
  }

 private:
  std::string at(std::size_t index) { return code_.value(instruction_[index]); }
  std::size_t option(ImageOperandsShift which) const { return options_.find(which); }
  std::size_t offset() const { return options_.offset(); }
  bool layered() const {
    return texture_.dimension == Dimension::d2_array || texture_.dimension == Dimension::cube_array;
  }

  // The coordinates and the layer, as arguments. A sampled layer is the nearest one.
  std::string position(bool sampled) {
    const bool flat =
        texture_.dimension == Dimension::d2 || texture_.dimension == Dimension::d2_array;
    std::string list = at(1) + (flat ? ".xy" : ".xyz");
    if (!sampled && offset() != 0) list += " + " + at(offset());
    if (!layered()) return list;
    const std::string layer = at(1) + (flat ? ".z" : ".w");
    return text("{}, {}", list, sampled ? text("i32(round({}))", layer) : layer);
  }

  void define_texel(std::string texel, bool lone_depth) {
    if (lone_depth) texel = text("vec4({}, 0f, 0f, 1f)", texel);
    const std::string_view lanes = std::string_view("xyzw").substr(0, instruction_.type->lanes());
    code_.define(id_, text("{}({}.{})", code_.type(instruction_.type), texel, lanes));
  }

  void write() {
    const Type* type = form_.type_of(instruction_[2]);
    std::string lanes;
    for (Word lane = 0; lane < 4; ++lane) {
      const std::string given = type->is_scalar() ? at(2) : text("{}[{}]", at(2), lane);
      lanes += text("{}({}),", texel_scalar(texture_), lane < type->lanes() ? given : "");
    }
    code_.line("textureStore({}, {}, vec4({}));", name_, position(false), lanes);
  }

  void fetch() {
    const std::size_t last = option(ImageOperandsShift::Lod) + option(ImageOperandsShift::Sample);
    std::string level;
    if (texture_.access == Access::read) level = last != 0 ? text(", i32({})", at(last)) : ", 0i";
    define_texel(text("textureLoad({}, {}{})", name_, position(false), level), texture_.depth);
  }

  void query_size() {
    const bool of_level = instruction_.op == Op::OpImageQuerySizeLod;
    code_.define(id_, text("{}(textureDimensions({}{}){})", code_.type(instruction_.type), name_,
                           of_level ? ", " + at(1) : "",
                           layered() ? text(", textureNumLayers({})", name_) : ""));
  }

  std::string constant_offset() const {
    if (offset() == 0) return {};
    const Instruction& vector = form_[instruction_[offset()]];
    std::string lanes;
    for (const Id lane : vector.operands) {
      const auto known = form_.constant_at(lane);
      if (!known) lacks("sampling at an offset that is not constant");
      lanes += text("{}i,", static_cast<std::int32_t>(*known));
    }
    return text(", vec{}<i32>({})", vector.type->lanes(), lanes);
  }

  // The function, and its arguments between the position and the offset.
  std::pair<const char*, std::string> sampling() {
    const std::size_t bias = option(ImageOperandsShift::Bias);
    const std::size_t level = option(ImageOperandsShift::Lod);
    const std::size_t gradient = option(ImageOperandsShift::Grad);
    const Op op = instruction_.op;
    if (op == Op::OpImageGather) return {"textureGather", ""};
    if (op == Op::OpImageDrefGather) return {"textureGatherCompare", ", " + at(2)};
    if (texture_.dtype == DType::u32 || texture_.dtype == DType::i32) {
      fail(Errc::unsupported, "WGSL cannot sample a texture of integers; use Load or Gather");
    }
    if (texture_.depth && bias + gradient != 0) {
      lacks("SampleGrad or SampleBias for a depth texture");
    }
    if (op == Op::OpImageSampleDrefImplicitLod || op == Op::OpImageSampleDrefExplicitLod) {
      if (!texture_.depth) lacks("comparison with a texture that is no DepthTexture");
      if (level == 0) return {"textureSampleCompare", ", " + at(2)};
      if (form_.constant_at(instruction_[level]) != 0) lacks("comparison at a level other than 0");
      return {"textureSampleCompareLevel", ", " + at(2)};
    }
    if (bias != 0) return {"textureSampleBias", ", " + at(bias)};
    if (gradient != 0)
      return {"textureSampleGrad", text(", {}, {}", at(gradient), at(gradient + 1))};
    if (level == 0) return {"textureSample", ""};
    return {"textureSampleLevel",
            texture_.depth ? text(", i32(round({}))", at(level)) : ", " + at(level)};
  }

  void sample(Word sampler) {
    const Op op = instruction_.op;
    std::string component;
    if (op == Op::OpImageGather && !texture_.depth) {
      component = text("{}, ", form_.constant_at(instruction_[2]).value_or(0));
    }
    const auto [function, arguments] = sampling();
    const bool gathers = op == Op::OpImageGather || op == Op::OpImageDrefGather;
    define_texel(text("{}({}{}, {}, {}{}{})", function, component, name_,
                      object_name(form_, sampler), position(true), arguments, constant_offset()),
                 texture_.depth && !gathers);
  }

  Code& code_;
  const Form& form_;
  Id id_;
  const Instruction& instruction_;
  const Parameter& texture_;
  std::string name_;
  shader::ImageOptions options_;
};

}  // namespace

void declare_objects(Code& code) {
  const Form& form = code.form;
  std::set<Word> loaded;
  for_each_instruction(form, [&](Id, const Instruction& instruction) {
    if (instruction.op != Op::OpImageRead) return;
    const std::set<Word>& textures = code.sources(instruction[0]);
    loaded.insert(textures.begin(), textures.end());
  });
  for_each_instruction(form, [&](Id, const Instruction& instruction) {
    if (!instruction.is(Intrinsic::object)) return;
    const Word parameter = form.literal_at(instruction[0]);
    code.add_global(
        text("@group(1) @binding({}) var {}: {};", binding_of(form.signature, parameter, true),
             object_name(form, parameter),
             object_type(form.signature.parameters.at(parameter), loaded.contains(parameter))));
  });
}

bool print_image_operation(Code& code, Id id) {
  const Instruction& instruction = code.form[id];
  const Op op = instruction.op;
  if (op == Op::OpImageTexelPointer) lacks("atomics on a texture; use a buffer");
  if (instruction.is(Intrinsic::object)) {
    code.define(id, text("{}u", code.form.literal_at(instruction[0])));
  } else if (shader::is_image_operation(op)) {
    code.for_each_source(texture_in(code.form, instruction[0]), id,
                         [&](Word texture) { ImageOperation(code, id, texture).print(); });
  } else if (const auto derivative = kDerivatives.find(op); derivative != kDerivatives.end()) {
    if (code.form.signature.stage != Stage::fragment) lacks("derivatives outside fragment shaders");
    code.define(id, text("{}({}(f32({})))", code.type(instruction.type), derivative->second,
                         code.value(instruction[0])));
  } else {
    return op == Op::OpSampledImage || op == Op::OpImage;  // Their uses look through them.
  }
  return true;
}

}  // namespace plait::compiler::wgsl_text
