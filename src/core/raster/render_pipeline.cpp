// Checks a render pipeline: its shaders against its vertex layouts and targets, and all of that
// against the device. The compiler's link matches the two shaders to each other.
#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/sizes.hpp"
#include "compiler/link.hpp"
#include "core/common/internal.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"
#include "core/state/pipeline_state.hpp"
#include "core/state/texture_state.hpp"
#include "shader/checked.hpp"

namespace plait {

using namespace detail;

namespace {

// Semantics ignore case, and an index of 0.
bool is_semantic(std::string name, const std::string& semantic) {
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char letter) { return static_cast<char>(std::toupper(letter)); });
  if (semantic.empty()) return false;
  const bool has_index = std::isdigit(static_cast<unsigned char>(semantic.back())) != 0;
  return name == semantic || (!has_index && name == semantic + "0");
}

DType widened(DType dtype) { return dtype == DType::f16 ? DType::f32 : dtype; }

class PipelineBuilder {
 public:
  PipelineBuilder(const std::shared_ptr<DeviceState>& device, const RenderPipelineDesc& desc)
      : raster_(require_raster(*device, "a render pipeline")),
        limits_(raster_.limits()),
        desc_(desc) {
    state_->device = device;
  }

  std::shared_ptr<const PipelineState> build() && {
    link_shaders();
    add_vertex_buffers();
    add_attributes();
    add_targets();
    if (desc_.depth) add_depth(*desc_.depth);
    add_rasteriser();
    state_->kernel = own(state_->device->noting([&] { return raster_.create_pipeline(info_); }));
    return std::move(state_);
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> why, Args&&... args) const {
    fail(Errc::invalid_argument, "render pipeline '{}': {}", name_,
         text(why, std::forward<Args>(args)...));
  }
  [[noreturn]] void lacks(const std::string& what) const {
    fail(Errc::unsupported, "render pipeline '{}': device {} {}", name_,
         state_->device->traits.info.id, what);
  }
  void check_count(const char* what, std::size_t count, std::size_t most) const {
    if (count > most) lacks(text("allows {} {}, not {}", most, what, count));
  }

  std::shared_ptr<const hal::Artifact> artifact_of(const Shader& shader, Stage stage) const {
    const ShaderState& state = *Internal::state(shader, "vertex shader");
    if (state.device != state_->device) {
      fail(Errc::wrong_device, "render pipeline '{}': shader '{}' is of another device ({})", name_,
           shader.name(), state.device->traits.info.id);
    }
    if (shader.stage() != stage) {
      refuse("'{}' is a {} shader, but is given as the {} shader", shader.name(),
             to_string(shader.stage()), to_string(stage));
    }
    return state.artifact;
  }

  void link_shaders() {
    name_ = Internal::state(desc_.vertex, "vertex shader")->artifact->name;
    if (desc_.fragment) name_ += text("+{}", desc_.fragment.name());
    std::vector stages = {artifact_of(desc_.vertex, Stage::vertex)};
    if (desc_.fragment) stages.push_back(artifact_of(desc_.fragment, Stage::fragment));
    std::vector linked_stages = compiler::link(stages);
    if (shader::buffers_with_report(linked_stages[0]->signature) >
            state_->device->traits.max_buffers &&
        !can_report_or_warn(*linked_stages[0], *state_->device)) {
      for (std::size_t at = 0; at < stages.size(); ++at) {
        if (stages[at]->signature.report == 0) continue;
        stages[at] =
            Internal::state(at == 0 ? desc_.vertex : desc_.fragment, "shader")->compile_silent();
      }
      linked_stages = compiler::link(stages);
    }
    stages = std::move(linked_stages);
    auto named = std::make_shared<hal::Artifact>(*stages[0]);
    named->name = name_;
    info_.vertex = std::move(named);
    if (desc_.fragment) info_.fragment = stages[1];
    // The vertex shader's come first.
    const auto linked = std::span(info_.vertex->signature.parameters);
    for (const Parameter& parameter : linked.first(desc_.vertex.parameters().size())) {
      if (parameter.access.value_or(Access::read) == Access::read) continue;
      refuse("parameter '{}' is written, so a vertex shader cannot take it; write it in a kernel",
             parameter.name);
    }
  }

  void add_vertex_buffers() {
    check_count("vertex buffers", desc_.vertex_buffers.size(),
                std::min<std::size_t>(limits_.vertex_buffers, kMaxVertexBuffers));
    for (const VertexLayout& layout : desc_.vertex_buffers) {
      if (layout.stride == 0 || layout.stride % 4 != 0) {
        refuse("vertex buffer {} has a stride of {}, which must be a multiple of 4 and not 0",
               info_.vertex_buffers.size(), layout.stride);
      }
      check_count("bytes of stride", layout.stride, limits_.vertex_stride);
      std::size_t last_bytes = 0;
      for (const VertexAttribute& attribute : layout.attributes) {
        const FormatInfo& format = info_of(attribute.format);
        const std::size_t end = to_size(saturating_add(attribute.offset, format.bytes));
        if (end > layout.stride || attribute.offset % std::min(format.bytes, 4U) != 0) {
          refuse("attribute '{}', {} at byte {}, must be aligned to {} and within the stride of {}",
                 attribute.name, format.name, attribute.offset, std::min(format.bytes, 4U),
                 layout.stride);
        }
        if (!raster_.support(attribute.format).vertex) {
          lacks(text("cannot read attribute '{}' as {}", attribute.name, format.name));
        }
        last_bytes = std::max(last_bytes, end);
      }
      const auto stride = static_cast<std::uint32_t>(layout.stride);
      info_.vertex_buffers.push_back({stride, layout.per_instance});
      state_->vertex_buffers.push_back(
          {stride, static_cast<std::uint32_t>(last_bytes), layout.per_instance});
    }
  }

  // Returns whether any attribute matches.
  template <class Matches>
  bool add_attribute(const hal::Varying& input, const Matches& matches) {
    bool found = false;
    for (std::uint32_t buffer = 0; buffer < desc_.vertex_buffers.size(); ++buffer) {
      for (const VertexAttribute& attribute : desc_.vertex_buffers[buffer].attributes) {
        if (!matches(attribute.name)) continue;
        if (std::exchange(found, true)) refuse("the layouts give input '{}' twice", input.name);
        if (info_of(attribute.format).scalar != widened(input.dtype)) {
          refuse("input '{}' is of {}, but its attribute is {}", input.name, to_string(input.dtype),
                 to_string(attribute.format));
        }
        info_.attributes.push_back({input.location, buffer,
                                    static_cast<std::uint32_t>(attribute.offset),
                                    attribute.format});
      }
    }
    return found;
  }

  void add_attributes() {
    const std::vector<hal::Varying>& inputs = info_.vertex->signature.inputs;
    check_count("vertex attributes", inputs.size(), limits_.vertex_attributes);
    for (const hal::Varying& input : inputs) {
      if (add_attribute(input, [&](const std::string& name) { return name == input.name; }) ||
          add_attribute(input,
                        [&](const auto& name) { return is_semantic(name, input.semantic); })) {
        continue;
      }
      std::string given;
      for (const VertexLayout& layout : desc_.vertex_buffers) {
        for (const VertexAttribute& attribute : layout.attributes) {
          given += (given.empty() ? "" : ", ") + attribute.name;
        }
      }
      refuse("the vertex shader reads '{}', but no layout has such an attribute (they have: {})",
             input.name, given.empty() ? "none" : given);
    }
  }

  void check_renderable(Format format) const {
    const FormatSupport support = raster_.support(format);
    if (!support.rendered) lacks(text("cannot render to {}", to_string(format)));
    if (desc_.samples != 1 && (support.sample_counts & desc_.samples) == 0) {
      lacks(text("cannot render to {} with {} samples", to_string(format), desc_.samples));
    }
  }

  void check_blend(std::size_t index, Format format, Blend& blend) const {
    if (info_of(format).scalar != DType::f32) {
      refuse("target {} is {}, and integers cannot be blended", index, to_string(format));
    }
    if (!raster_.support(format).blended) lacks(text("cannot blend {}", to_string(format)));
    for (BlendEquation* equation : {&blend.color, &blend.alpha}) {
      check_enum("a blend factor", std::max(equation->source, equation->target),
                 BlendFactor::one_minus_constant);
      check_enum("a blend operation", equation->op, BlendOp::max);
      if (equation->op >= BlendOp::min) equation->source = equation->target = BlendFactor::one;
    }
  }

  void add_output(const hal::Varying& output) {
    const std::size_t index = output.location;
    if (index >= desc_.targets.size()) {
      refuse("the fragment shader writes '{}' to target {}, but there are {} targets", output.name,
             index, desc_.targets.size());
    }
    ColorTarget& target = info_.targets[index];
    const FormatInfo& format = info_of(target.format);
    if (widened(output.dtype) != format.scalar) {
      refuse("the fragment shader writes {} to target {}, which is {} and needs {}",
             to_string(output.dtype), index, format.name, to_string(format.scalar));
    }
    target.write_mask = desc_.targets[index].write_mask & 0xf;
  }

  void add_targets() {
    if (!std::has_single_bit(desc_.samples))
      refuse("{} samples are no power of two", desc_.samples);
    if (desc_.targets.empty() && !desc_.depth) refuse("it has neither `targets` nor `depth`");
    if (!desc_.targets.empty() && !desc_.fragment) refuse("it has targets but no fragment shader");
    check_count("colour targets", desc_.targets.size(),
                std::min<std::size_t>(limits_.color_targets, hal::kMaxColorTargets));
    PassFormats& formats = state_->formats;
    for (ColorTarget target : desc_.targets) {
      if (info_of(target.format).depth) {
        refuse("target {} is {}; give that as `depth`", formats.color_count,
               to_string(target.format));
      }
      check_renderable(target.format);
      if (target.blend) check_blend(formats.color_count, target.format, *target.blend);
      target.write_mask = 0;
      info_.targets.push_back(target);
      formats.colors[formats.color_count++] = target.format;
    }
    if (!info_.fragment) return;
    for (const hal::Varying& output : info_.fragment->signature.outputs) add_output(output);
    if (info_.fragment->signature.writes_depth && !desc_.depth) {
      refuse("the fragment shader writes SV_Depth, but there is no `depth`");
    }
  }

  void add_depth(DepthTarget depth) {
    const FormatInfo& format = info_of(depth.format);
    if (!format.depth) refuse("`depth` is {}, which is no depth format", format.name);
    check_renderable(depth.format);
    check_enum("the depth comparison", depth.compare, Compare::always);
    depth.back_stencil = depth.back_stencil.value_or(depth.stencil);
    for (const Stencil& face : {depth.stencil, *depth.back_stencil}) {
      check_enum("a stencil comparison", face.compare, Compare::always);
      check_enum("a stencil operation", std::max({face.pass, face.fail, face.depth_fail}),
                 StencilOp::decrement_wrap);
      if (face == Stencil{} || format.stencil) continue;
      refuse("it uses the stencil, which {} lacks; use depth32_float_stencil8", format.name);
    }
    if (!std::isfinite(depth.slope_bias)) refuse("the slope bias is {}", depth.slope_bias);
    if ((depth.bias != 0 || depth.slope_bias != 0) && desc_.topology < Topology::triangles) {
      refuse("only triangles can have a depth bias");
    }
    info_.depth = depth;
    state_->formats.depth = depth.format;
  }

  void add_rasteriser() {
    check_enum("the topology", desc_.topology, Topology::triangle_strip);
    check_enum("`cull`", desc_.cull, Cull::front);
    if (desc_.alpha_to_coverage && (desc_.samples == 1 || desc_.targets.empty())) {
      refuse("alpha_to_coverage needs several samples and a colour target");
    }
    info_.topology = desc_.topology;
    info_.cull = desc_.cull;
    info_.front_clockwise = desc_.front_clockwise;
    info_.alpha_to_coverage = desc_.alpha_to_coverage;
    info_.samples = state_->formats.samples = static_cast<std::uint32_t>(desc_.samples);
  }

  hal::Raster& raster_;
  const hal::RasterLimits limits_;
  const RenderPipelineDesc& desc_;
  std::string name_;
  hal::RenderPipelineInfo info_ = {};
  std::shared_ptr<PipelineState> state_ = std::make_shared<PipelineState>();
};

}  // namespace

RenderPipeline Device::render_pipeline(const RenderPipelineDesc& desc) const {
  return Internal::make<RenderPipeline>(
      PipelineBuilder(Internal::state(*this, "device"), desc).build());
}

std::string_view RenderPipeline::name() const {
  return Internal::state(*this, "render pipeline")->kernel->artifact().name;
}

std::span<const Parameter> RenderPipeline::parameters() const {
  return Internal::state(*this, "render pipeline")->kernel->signature().parameters;
}

}  // namespace plait
