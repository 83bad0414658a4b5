#include "backends/webgpu/driver/browser/descriptors.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <span>

#include "backends/webgpu/driver/api.hpp"
#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::webgpu::browser {
namespace {

using browser::json;

constexpr const char* kLeftOut = "null";

// The word of that index, as a string. An enumerator before the first is "undefined".
std::string word(std::int64_t index, std::string_view words) {
  if (index < 0) return kLeftOut;
  for (; index > 0; --index) words.remove_prefix(words.find(' ') + 1);
  return text(R"("{}")", words.substr(0, words.find(' ')));
}

std::string json(WGPUAddressMode value) {
  return word(std::int64_t{value} - WGPUAddressMode_ClampToEdge,
              "clamp-to-edge repeat mirror-repeat");
}
std::string json(WGPUBlendFactor value) {
  return word(std::int64_t{value} - WGPUBlendFactor_Zero,
              "zero one src one-minus-src src-alpha one-minus-src-alpha dst one-minus-dst "
              "dst-alpha one-minus-dst-alpha src-alpha-saturated constant one-minus-constant");
}
std::string json(WGPUBlendOperation value) {
  return word(std::int64_t{value} - WGPUBlendOperation_Add,
              "add subtract reverse-subtract min max");
}
std::string json(WGPUBufferBindingType value) {
  return word(std::int64_t{value} - WGPUBufferBindingType_Uniform,
              "uniform storage read-only-storage");
}
std::string json(WGPUCompareFunction value) {
  return word(std::int64_t{value} - WGPUCompareFunction_Never,
              "never less equal less-equal greater not-equal greater-equal always");
}
std::string json(WGPUCullMode value) {
  return word(std::int64_t{value} - WGPUCullMode_None, "none front back");
}
std::string json(WGPUFilterMode value) {
  return word(std::int64_t{value} - WGPUFilterMode_Nearest, "nearest linear");
}
std::string json(WGPUFrontFace value) {
  return word(std::int64_t{value} - WGPUFrontFace_CCW, "ccw cw");
}
std::string json(WGPUIndexFormat value) {
  return word(std::int64_t{value} - WGPUIndexFormat_Uint16, "uint16 uint32");
}
std::string json(WGPULoadOp value) {
  return word(std::int64_t{value} - WGPULoadOp_Load, "load clear");
}
std::string json(WGPUMipmapFilterMode value) {
  return word(std::int64_t{value} - WGPUMipmapFilterMode_Nearest, "nearest linear");
}
std::string json(WGPUPrimitiveTopology value) {
  return word(std::int64_t{value} - WGPUPrimitiveTopology_PointList,
              "point-list line-list line-strip triangle-list triangle-strip");
}
std::string json(WGPUSamplerBindingType value) {
  return word(std::int64_t{value} - WGPUSamplerBindingType_Filtering,
              "filtering non-filtering comparison");
}
std::string json(WGPUStencilOperation value) {
  return word(
      std::int64_t{value} - WGPUStencilOperation_Keep,
      "keep zero replace invert increment-clamp decrement-clamp increment-wrap decrement-wrap");
}
std::string json(WGPUStorageTextureAccess value) {
  return word(std::int64_t{value} - WGPUStorageTextureAccess_WriteOnly,
              "write-only read-only read-write");
}
std::string json(WGPUStoreOp value) {
  return word(std::int64_t{value} - WGPUStoreOp_Store, "store discard");
}
std::string json(WGPUTextureAspect value) {
  return word(std::int64_t{value} - WGPUTextureAspect_All, "all stencil-only depth-only");
}
std::string json(WGPUTextureDimension value) {
  return word(std::int64_t{value} - WGPUTextureDimension_1D, "1d 2d 3d");
}
std::string json(WGPUTextureSampleType value) {
  return word(std::int64_t{value} - WGPUTextureSampleType_Float,
              "float unfilterable-float depth sint uint");
}
std::string json(WGPUTextureViewDimension value) {
  return word(std::int64_t{value} - WGPUTextureViewDimension_1D,
              "1d 2d 2d-array cube cube-array 3d");
}
std::string json(WGPUVertexStepMode value) {
  return word(std::int64_t{value} - WGPUVertexStepMode_Vertex, "vertex instance");
}
std::string json(WGPUTextureFormat value) {
  return word(
      std::int64_t{value} - WGPUTextureFormat_R8Unorm,
      "r8unorm r8snorm r8uint r8sint r16unorm r16snorm r16uint r16sint r16float rg8unorm rg8snorm "
      "rg8uint rg8sint r32float r32uint r32sint rg16unorm rg16snorm rg16uint rg16sint rg16float "
      "rgba8unorm rgba8unorm-srgb rgba8snorm rgba8uint rgba8sint bgra8unorm bgra8unorm-srgb "
      "rgb10a2uint rgb10a2unorm rg11b10ufloat rgb9e5ufloat rg32float rg32uint rg32sint rgba16unorm "
      "rgba16snorm rgba16uint rgba16sint rgba16float rgba32float rgba32uint rgba32sint stencil8 "
      "depth16unorm depth24plus depth24plus-stencil8 depth32float depth32float-stencil8");
}
std::string json(WGPUVertexFormat value) {
  return word(std::int64_t{value} - WGPUVertexFormat_Uint8,
              "uint8 uint8x2 uint8x4 sint8 sint8x2 sint8x4 unorm8 unorm8x2 unorm8x4 snorm8 "
              "snorm8x2 snorm8x4 uint16 uint16x2 uint16x4 sint16 sint16x2 sint16x4 unorm16 "
              "unorm16x2 unorm16x4 snorm16 snorm16x2 snorm16x4 float16 float16x2 float16x4 float32 "
              "float32x2 float32x3 float32x4 uint32 uint32x2 uint32x3 uint32x4 sint32 sint32x2 "
              "sint32x3 sint32x4 unorm10-10-10-2 unorm8x4-bgra");
}

template <std::integral Number>
std::string json(Number number) {
  return text("{}", number);
}
std::string json(const WGPUStringView& name) { return text("{:?}", from_wgpu(name)); }
std::string json(std::string written) { return written; }
std::string flag(WGPUBool value) { return value != 0 ? "true" : "false"; }

std::string json(const WGPUBindGroupEntry& entry);
std::string json(const WGPUBindGroupLayoutEntry& entry);
std::string json(const WGPUBlendComponent& blend);
std::string json(const WGPUColorTargetState& target);
std::string json(const WGPURenderPassColorAttachment& color);
std::string json(const WGPUStencilFaceState& face);
std::string json(const WGPUVertexAttribute& attribute);
std::string json(const WGPUVertexBufferLayout& buffer);

// `names` has the members' names, with spaces between them.
std::string join_members(std::string_view names, std::span<const std::string> values) {
  std::string members;
  for (std::size_t index = 0; index < values.size(); ++index) {
    members += text("{}{}:{}", index == 0 ? "" : ",", word(static_cast<std::int64_t>(index), names),
                    values[index]);
  }
  return "{" + members + "}";
}

template <class... Values>
std::string object(std::string_view names, const Values&... values) {
  return join_members(names, std::array<std::string, sizeof...(Values)>{json(values)...});
}

template <class T>
std::string array(const T* first, std::size_t count) {
  std::string elements;
  for (const T& one : std::span(first, count))
    elements += (elements.empty() ? "" : ",") + json(one);
  return "[" + elements + "]";
}

std::string json(const WGPUBindGroupEntry& entry) {
  const std::string resource =
      entry.buffer != nullptr ? object("buffer offset size", entry.buffer, entry.offset, entry.size)
      : entry.sampler != nullptr ? json(entry.sampler)
                                 : json(entry.textureView);
  return object("binding resource", entry.binding, resource);
}

std::string json(const WGPUBindGroupLayoutEntry& entry) {
  const auto with = [&](std::string_view kind, const std::string& layout) {
    return object(text("binding visibility {}", kind), entry.binding, entry.visibility, layout);
  };
  if (const auto& buffer = entry.buffer; buffer.type != WGPUBufferBindingType_BindingNotUsed) {
    return with("buffer", object("type hasDynamicOffset minBindingSize", buffer.type,
                                 flag(buffer.hasDynamicOffset), buffer.minBindingSize));
  }
  if (entry.sampler.type != WGPUSamplerBindingType_BindingNotUsed) {
    return with("sampler", object("type", entry.sampler.type));
  }
  if (const auto& own = entry.texture; own.sampleType != WGPUTextureSampleType_BindingNotUsed) {
    return with("texture", object("sampleType viewDimension multisampled", own.sampleType,
                                  own.viewDimension, flag(own.multisampled)));
  }
  const WGPUStorageTextureBindingLayout& storage = entry.storageTexture;
  return with("storageTexture", object("access format viewDimension", storage.access,
                                       storage.format, storage.viewDimension));
}

std::string json(const WGPUBlendComponent& blend) {
  return object("operation srcFactor dstFactor", blend.operation, blend.srcFactor, blend.dstFactor);
}

std::string json(const WGPUColorTargetState& target) {
  const std::string blend = target.blend != nullptr
                                ? object("color alpha", target.blend->color, target.blend->alpha)
                                : kLeftOut;
  return object("format blend writeMask", target.format, blend, target.writeMask);
}

std::string json(const WGPURenderPassColorAttachment& color) {
  return object("view resolveTarget loadOp storeOp clearValue", color.view, color.resolveTarget,
                color.loadOp, color.storeOp, color.clearValue);
}

std::string json(const WGPUStencilFaceState& face) {
  return object("compare failOp depthFailOp passOp", face.compare, face.failOp, face.depthFailOp,
                face.passOp);
}

std::string json(const WGPUVertexAttribute& attribute) {
  return object("format offset shaderLocation", attribute.format, attribute.offset,
                attribute.shaderLocation);
}

std::string json(const WGPUVertexBufferLayout& buffer) {
  return object("stepMode arrayStride attributes", buffer.stepMode, buffer.arrayStride,
                array(buffer.attributes, buffer.attributeCount));
}

std::string depth_state(const WGPUDepthStencilState* depth) {
  if (depth == nullptr) return kLeftOut;
  return object(
      "format depthWriteEnabled depthCompare stencilFront stencilBack stencilReadMask "
      "stencilWriteMask depthBias depthBiasSlopeScale",
      depth->format, flag(depth->depthWriteEnabled == WGPUOptionalBool_True), depth->depthCompare,
      depth->stencilFront, depth->stencilBack, depth->stencilReadMask, depth->stencilWriteMask,
      depth->depthBias, depth->depthBiasSlopeScale);
}

std::string fragment_state(const WGPUFragmentState* fragment) {
  if (fragment == nullptr) return kLeftOut;
  return object("module entryPoint targets", fragment->module, fragment->entryPoint,
                array(fragment->targets, fragment->targetCount));
}

std::string depth_attachment(const WGPURenderPassDepthStencilAttachment* depth) {
  if (depth == nullptr) return kLeftOut;
  return object(
      "view depthLoadOp depthStoreOp depthClearValue stencilLoadOp stencilStoreOp "
      "stencilClearValue",
      depth->view, depth->depthLoadOp, depth->depthStoreOp, depth->depthClearValue,
      depth->stencilLoadOp, depth->stencilStoreOp, depth->stencilClearValue);
}

}  // namespace

std::string json(const void* handle) {
  return handle != nullptr ? text(R"("#{}")", address_of(handle)) : kLeftOut;
}

std::string json(double number) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  return text("{}", std::isnan(number) ? 0 : std::clamp(number, -kLargest, kLargest));
}

std::string json(const WGPUBindGroupDescriptor& group) {
  return object("layout entries", group.layout, array(group.entries, group.entryCount));
}

std::string json(const WGPUBindGroupLayoutDescriptor& layout) {
  return object("entries", array(layout.entries, layout.entryCount));
}

std::string json(const WGPUBufferDescriptor& buffer) {
  return object("usage size", buffer.usage, buffer.size);
}

std::string json(const WGPUColor& color) {
  return object("r g b a", color.r, color.g, color.b, color.a);
}

std::string json(const WGPUComputePipelineDescriptor& pipeline) {
  return object("layout compute", pipeline.layout,
                object("module entryPoint", pipeline.compute.module, pipeline.compute.entryPoint));
}

std::string json(const WGPUExtent3D& size) {
  return text("[{},{},{}]", size.width, size.height, size.depthOrArrayLayers);
}

std::string json(const WGPUPipelineLayoutDescriptor& layout) {
  return object("bindGroupLayouts", array(layout.bindGroupLayouts, layout.bindGroupLayoutCount));
}

std::string json(const WGPURenderPassDescriptor& pass) {
  return object("colorAttachments depthStencilAttachment",
                array(pass.colorAttachments, pass.colorAttachmentCount),
                depth_attachment(pass.depthStencilAttachment));
}

std::string json(const WGPURenderPipelineDescriptor& pipeline) {
  const WGPUVertexState& vertex = pipeline.vertex;
  const WGPUPrimitiveState& primitive = pipeline.primitive;
  const WGPUMultisampleState& samples = pipeline.multisample;
  return object("layout vertex primitive depthStencil multisample fragment",
                pipeline.layout != nullptr ? json(pipeline.layout) : R"("auto")",
                object("module entryPoint buffers", vertex.module, vertex.entryPoint,
                       array(vertex.buffers, vertex.bufferCount)),
                object("topology stripIndexFormat frontFace cullMode", primitive.topology,
                       primitive.stripIndexFormat, primitive.frontFace, primitive.cullMode),
                depth_state(pipeline.depthStencil),
                object("count mask alphaToCoverageEnabled", samples.count, samples.mask,
                       flag(samples.alphaToCoverageEnabled)),
                fragment_state(pipeline.fragment));
}

std::string json(const WGPUSamplerDescriptor& sampler) {
  return object(
      "addressModeU addressModeV addressModeW magFilter minFilter mipmapFilter lodMinClamp "
      "lodMaxClamp compare maxAnisotropy",
      sampler.addressModeU, sampler.addressModeV, sampler.addressModeW, sampler.magFilter,
      sampler.minFilter, sampler.mipmapFilter, sampler.lodMinClamp, sampler.lodMaxClamp,
      sampler.compare, sampler.maxAnisotropy);
}

std::string json(const WGPUTexelCopyBufferInfo& bytes) {
  return object("buffer offset bytesPerRow rowsPerImage", bytes.buffer, bytes.layout.offset,
                bytes.layout.bytesPerRow, bytes.layout.rowsPerImage);
}

std::string json(const WGPUTexelCopyBufferLayout& layout) {
  return object("offset bytesPerRow rowsPerImage", layout.offset, layout.bytesPerRow,
                layout.rowsPerImage);
}

std::string json(const WGPUTexelCopyTextureInfo& texels) {
  return object("texture mipLevel origin aspect", texels.texture, texels.mipLevel,
                object("x y z", texels.origin.x, texels.origin.y, texels.origin.z), texels.aspect);
}

std::string json(const WGPUTextureDescriptor& texture) {
  return object("usage dimension size format mipLevelCount sampleCount", texture.usage,
                texture.dimension, texture.size, texture.format, texture.mipLevelCount,
                texture.sampleCount);
}

std::string json(const WGPUTextureViewDescriptor& view) {
  return object("dimension baseMipLevel mipLevelCount baseArrayLayer arrayLayerCount aspect usage",
                view.dimension, view.baseMipLevel, view.mipLevelCount, view.baseArrayLayer,
                view.arrayLayerCount, view.aspect, view.usage);
}

}  // namespace plait::webgpu::browser
