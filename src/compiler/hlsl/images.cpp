// Textures and samplers.
#include <algorithm>
#include <array>

#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

using spv::ImageOperandsShift;

const char* channel_type(const Parameter& texture) {
  if (texture.dtype == DType::u32) return "uint";
  return texture.dtype == DType::i32 ? "int" : "float";
}

// Every device loads a single channel from storage, and more only if the code declares them.
Word channels_of(const Parameter& texture, Slot::Kind kind) {
  return kind > Slot::Kind::storage_texture && texture.size == sizeof(Word) ? 1 : 4;
}

bool has_integers(const Parameter& texture) {
  return texture.dtype == DType::u32 || texture.dtype == DType::i32;
}

bool is_layered(const Parameter& texture) {
  return texture.dimension == Dimension::d2_array || texture.dimension == Dimension::cube_array;
}

std::string_view first_lanes(std::size_t count) {
  return std::string_view("xyzw").substr(0, count);
}

}  // namespace

// One operation on one texture.
class Printer::ImageOperation {
 public:
  ImageOperation(Printer& printer, Id id, Word parameter)
      : out_(printer),
        form_(printer.form_),
        id_(id),
        operation_(form_[id]),
        texture_(form_.signature.parameters.at(parameter)),
        name_(text("object{}", parameter)),
        options_(form_, operation_) {
    const auto is_own = [&](const Slot& slot) {
      return !slot.is_buffer() && slot.parameter == parameter;
    };
    channels_ = channels_of(texture_, std::ranges::find_if(out_.program_.slots, is_own)->kind);
    if (has(ImageOperandsShift::ConstOffsets)) lacks("Gather with four offsets");
    if (has(ImageOperandsShift::MinLod)) lacks("clamp of the level in Sample");
  }

  void print() {
    switch (operation_.op) {
      case Op::OpImageWrite:
        return write();
      case Op::OpImageFetch:
      case Op::OpImageRead:
        return fetch();
      case Op::OpImageQueryLevels:
      case Op::OpImageQuerySamples:
      case Op::OpImageQuerySize:
      case Op::OpImageQuerySizeLod:
        return measure();
      default:
        const Instruction& pair = form_[operation_[0]];
        if (pair.op != Op::OpSampledImage) lacks("texture that includes its sampler");
        out_.for_each_source(pair[1], id_, [&](Word sampler) { sample(sampler); });
    }
  }

 private:
  bool has(ImageOperandsShift which) const { return options_.find(which) != 0; }
  std::string at(std::size_t index) { return out_.value(operation_[index]); }
  std::string option(ImageOperandsShift which) { return at(options_.find(which)); }
  std::size_t coordinates() const {
    return texture_.dimension == Dimension::d2           ? 2
           : texture_.dimension == Dimension::cube_array ? 4
                                                         : 3;
  }
  std::string position() { return text("{}.{}", at(1), first_lanes(coordinates())); }
  std::string texel_position() {
    if (options_.offset() == 0) return position();
    const std::string offset = at(options_.offset());
    return text("{} + {}", position(),
                is_layered(texture_) ? text("uint3({}, 0u)", offset) : offset);
  }

  void define_texel(const std::string& texel, Word channels) {
    const char* channel = channel_type(texture_);
    out_.line("{0}4 texel{1} = {0}4({2}{3});", channel, id_, texel,
              channels == 1 ? ", 0, 0, 1" : "");
    const Type* scalar = operation_.type->scalar();
    std::vector<std::string> lanes;
    for (const char lane : first_lanes(operation_.type->lanes())) {
      lanes.push_back(rounded(scalar, text("texel{}.{}", id_, lane)));
    }
    out_.define(id_, text("{}({})", out_.type(operation_.type), comma_separated(lanes)));
  }

  void write() {
    const Type* given = form_.type_of(operation_[2]);
    std::vector<std::string> lanes(channels_);
    for (Word lane = 0; lane < channels_; ++lane) {
      lanes[lane] = lane < given->lanes() ? lane_of(given, at(2), lane) : "0";
    }
    out_.line("{}[{}] = {}{}({});", name_, texel_position(), channel_type(texture_), channels_,
              comma_separated(lanes));
  }

  void fetch() {
    if (texture_.access != Access::read) {
      return define_texel(text("{}[{}]", name_, texel_position()), channels_);
    }
    const std::size_t last =
        options_.find(texture_.multisampled ? ImageOperandsShift::Sample : ImageOperandsShift::Lod);
    const std::string list = text("{}, {}", texel_position(), last != 0 ? at(last) : "0");
    define_texel(texture_.multisampled ? text("{}.Load({})", name_, list)
                                       : text("{}.Load(int{}({}))", name_, coordinates() + 1, list),
                 4);
  }

  // The width, the height and perhaps the depth or the layers; then the levels or the samples.
  void measure() {
    const Op op = operation_.op;
    const bool is_sampled = texture_.access == Access::read;
    std::vector<std::string> arguments;
    if (is_sampled && !texture_.multisampled) {
      arguments.push_back(op == Op::OpImageQuerySizeLod ? at(1) : "0u");
    }
    const bool is_deep = is_layered(texture_) || texture_.dimension == Dimension::d3;
    for (const char lane : std::string(is_deep ? "xyz" : "xy") + (is_sampled ? "w" : "")) {
      arguments.push_back(text("size{}.{}", id_, lane));
    }
    // Wine 10 answers a precise query of integers with the bits of floats.
    out_.line("float4 size{} = 0.0;", id_);
    out_.line("{}.GetDimensions({});", name_, comma_separated(arguments));
    const bool counts = op == Op::OpImageQueryLevels || op == Op::OpImageQuerySamples;
    out_.define(
        id_, text("uint4(size{}).{}", id_, counts ? "w" : first_lanes(operation_.type->lanes())));
  }

  // The method, and its arguments between the position and the offset.
  std::pair<std::string, std::string> method() {
    using enum ImageOperandsShift;
    const Op op = operation_.op;
    if (op == Op::OpImageDrefGather) return {"GatherCmp", ", " + at(2)};
    if (op == Op::OpImageGather) {
      constexpr std::array kChannels = {"Red", "Green", "Blue", "Alpha"};
      return {text("Gather{}", kChannels.at(form_.constant_at(operation_[2]).value_or(0))), ""};
    }
    if (has_integers(texture_)) {
      fail(Errc::unsupported, "Direct3D cannot sample a texture of integers; use Load or Gather");
    }
    if (op == Op::OpImageSampleDrefImplicitLod || op == Op::OpImageSampleDrefExplicitLod) {
      if (has(Bias) || has(Grad)) lacks("comparison with a bias or with gradients");
      if (!has(Lod)) return {"SampleCmp", ", " + at(2)};
      if (form_.constant_at(operation_[options_.find(Lod)]) != 0) {
        lacks("comparison at a level other than 0");
      }
      return {"SampleCmpLevelZero", ", " + at(2)};
    }
    if (has(Bias)) return {"SampleBias", ", " + option(Bias)};
    if (has(Grad))
      return {"SampleGrad", text(", {}, {}", option(Grad), at(options_.find(Grad) + 1))};
    if (has(Lod)) return {"SampleLevel", ", " + option(Lod)};
    return {"Sample", ""};
  }

  void sample(Word sampler) {
    auto [name, arguments] = method();
    if (options_.offset() != 0) {
      const Instruction& vector = form_[operation_[options_.offset()]];
      std::vector<std::string> lanes;
      for (const Id lane : vector.operands) {
        const auto known = form_.constant_at(lane);
        if (!known) lacks("sampling at an offset that is not constant");
        lanes.push_back(text("{}", static_cast<std::int32_t>(*known)));
      }
      if (!lanes.empty()) arguments += text(", int{}({})", lanes.size(), comma_separated(lanes));
    }
    const bool nearest = has_integers(texture_);
    if (nearest && out_.nearest_samplers_.insert(sampler).second) {
      out_.globals_ += text("SamplerState nearest{}", sampler);
      out_.globals_ += out_.add_slot(Slot::Kind::nearest_sampler, sampler);
    }
    define_texel(text("{}.{}({}{}, {}{})", name_, name, nearest ? "nearest" : "object", sampler,
                      position(), arguments),
                 name.starts_with("SampleCmp") ? 1 : 4);
  }

  Printer& out_;
  const Form& form_;
  Id id_;
  const Instruction& operation_;
  const Parameter& texture_;
  std::string name_;
  shader::ImageOptions options_;
  Word channels_ = 4;
};

void Printer::declare_objects() {
  std::map<Word, bool> is_loaded;
  for_each_instruction(form_, [&](Id, const Instruction& instruction) {
    if (instruction.is(Intrinsic::object))
      is_loaded.emplace(form_.literal_at(instruction[0]), false);
    if (instruction.op != Op::OpImageRead) return;
    for (const Word texture : sources_.of(instruction[0])) is_loaded[texture] = true;
  });
  for (const auto& [parameter, loaded] : is_loaded) {
    const Parameter& object = signature_.parameters.at(parameter);
    if (object.object == ObjectKind::sampler) {
      globals_ += text("Sampler{}State object{}", object.depth ? "Comparison" : "", parameter);
      globals_ += add_slot(Slot::Kind::sampler, parameter);
      continue;
    }
    Slot::Kind kind = Slot::Kind::texture;
    if (object.access != Access::read) {
      kind = !loaded                ? Slot::Kind::storage_texture
             : has_integers(object) ? Slot::Kind::loaded_integer_texture
                                    : Slot::Kind::loaded_float_texture;
    }
    const std::string end = add_slot(kind, parameter);
    std::string range;
    if (kind == Slot::Kind::loaded_float_texture) {
      range = text("PLAIT_RANGE_{} ", program_.slots.back().index);
      globals_ += text("#ifndef {0}\n#define {0}\n#endif\n", range);
    }
    constexpr std::array kShapes = {"2D", "2D", "Cube", "Cube", "3D"};
    const Word channels = channels_of(object, kind);
    globals_ += text("{}Texture{}{}{}<{}{}{}> object{}{}", kind == Slot::Kind::texture ? "" : "RW",
                     kShapes.at(static_cast<std::size_t>(object.dimension)),
                     object.multisampled ? "MS" : "", is_layered(object) ? "Array" : "", range,
                     channel_type(object), channels == 1 ? "" : "4", parameter, end);
  }
}

bool Printer::print_image_operation(Id id) {
  const Instruction& instruction = form_[id];
  const Op op = instruction.op;
  if (op == Op::OpImageTexelPointer) lacks("atomics on a texture; use a buffer");
  if (instruction.is(Intrinsic::object)) {
    define(id, text("{}u", form_.literal_at(instruction[0])));
  } else if (shader::is_image_operation(op)) {
    for_each_source(texture_in(form_, instruction[0]), id,
                    [&](Word texture) { ImageOperation(*this, id, texture).print(); });
  } else {
    return op == Op::OpSampledImage || op == Op::OpImage;  // Their uses look through them.
  }
  return true;
}

}  // namespace plait::compiler::hlsl
