#include "backends/d3d12/raster/blits.hpp"

#include <algorithm>
#include <bit>

#include "backends/d3d12/raster/formats.hpp"
#include "backends/d3d12/raster/render_pipeline.hpp"
#include "compiler/hlsl/compile.hpp"

namespace plait::d3d12 {
namespace {

constexpr auto kTarget = D3D12_RESOURCE_STATE_RENDER_TARGET;

// A definition picks the shader.
constexpr const char* kBlitSource = R"(
cbuffer Numbers : register(b0) { uint4 numbers; };
SamplerState smooth : register(s0);
struct Corner { float4 position : SV_Position; float2 uv : UV; };

#if defined(COVER)
Corner plait_main(uint index : SV_VertexID) {
  Corner corner;
  corner.uv = float2(index & 1, index >> 1) * 2;
  corner.position = float4(corner.uv.x * 2 - 1, 1 - corner.uv.y * 2, 0, 1);
  return corner;
}
#elif defined(CLEAR)
CLEAR plait_main(Corner at) : SV_Target { return numbers; }
#elif defined(SHRINK)
SHRINK<float4> image : register(t0);
float4 plait_main(Corner at) : SV_Target {
  return image.SampleLevel(smooth, float3(at.uv, asfloat(numbers.x)), 0);
}
#else
Texture2DArray<float4> image : register(t0);
float3 texel(int2 place) { return image.Load(int4(clamp(place, 0, int2(numbers.xy) - 1), 0, 0)).rgb; }

// It filters by hand, since not every format can be filtered.
float4 plait_main(Corner at) : SV_Target {
  const float2 place = at.uv * float2(numbers.xy) - 0.5;
  const int2 first = int2(floor(place));
  const float2 part = round(frac(place) * 256) / 256;
  const float3 top = lerp(texel(first), texel(first + int2(1, 0)), part.x);
  const float3 bottom = lerp(texel(first + int2(0, 1)), texel(first + 1), part.x);
  const float3 light = saturate(lerp(top, bottom, part.y));
  const float3 encoded = light <= 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055;
  return float4(numbers.z != 0 ? encoded : light, 1);
}
#endif
)";

std::string blit_code(const std::string& definitions, Stage stage) {
  return compiler::hlsl::compile_own({.source = definitions + kBlitSource, .stage = stage});
}

}  // namespace

ID3D12RootSignature* Blits::root_signature() {
  if (root_signature_ != nullptr) return root_signature_;
  const D3D12_DESCRIPTOR_RANGE image = {D3D12_DESCRIPTOR_RANGE_TYPE_SRV, 1};
  std::array<D3D12_ROOT_PARAMETER, 2> parameters = {
      {{D3D12_ROOT_PARAMETER_TYPE_32BIT_CONSTANTS}, {D3D12_ROOT_PARAMETER_TYPE_DESCRIPTOR_TABLE}}};
  parameters[0].Constants = {0, 0, 4};
  parameters[1].DescriptorTable = {1, &image};
  constexpr auto kClamp = D3D12_TEXTURE_ADDRESS_MODE_CLAMP;
  const D3D12_STATIC_SAMPLER_DESC sampler = {D3D12_FILTER_MIN_MAG_LINEAR_MIP_POINT,
                                             kClamp,
                                             kClamp,
                                             kClamp,
                                             0,
                                             1,
                                             D3D12_COMPARISON_FUNC_NEVER};
  root_signature_ = context_.root_signature({parameters.size(), parameters.data(), 1, &sampler});
  return root_signature_;
}

ID3D12PipelineState* Blits::state(const std::string& definitions, const hal::TextureInfo& target) {
  Com<ID3D12PipelineState>& known = states_[{definitions, target.format, target.samples}];
  if (known) return known.get();
  const std::string vertex = blit_code("#define COVER\n", Stage::vertex);
  const std::string fragment = blit_code(definitions, Stage::fragment);
  D3D12_GRAPHICS_PIPELINE_STATE_DESC desc = fixed_state_of(
      {.targets = {{target.format}}, .topology = Topology::triangles, .samples = target.samples});
  desc.pRootSignature = root_signature();
  desc.VS = {vertex.data(), vertex.size()};
  desc.PS = {fragment.data(), fragment.size()};
  known = context_.create<ID3D12PipelineState>("make a pipeline of its own",
                                               &ID3D12Device::CreateGraphicsPipelineState, &desc);
  return known.get();
}

void Blits::draw(Encoder& encoder, const std::string& definitions, const Surface& from,
                 const Surface& to, const std::array<std::uint32_t, 4>& numbers) {
  ID3D12GraphicsCommandList& list = encoder.native;
  encoder.flush_barriers();
  encoder.forget_bindings();
  encoder.list.reserve_descriptors();
  list.SetGraphicsRootSignature(root_signature());
  list.SetPipelineState(state(definitions, to.texture->info));
  list.SetGraphicsRoot32BitConstants(0, numbers.size(), numbers.data(), 0);
  if (from.texture != nullptr) {
    const auto table = encoder.list.add_table(D3D12_DESCRIPTOR_HEAP_TYPE_CBV_SRV_UAV, 1);
    const auto desc = sampled_view(*from.texture, from.part);
    context_.device().CreateShaderResourceView(from.texture->native.get(), &desc, table.host);
    list.SetGraphicsRootDescriptorTable(1, table.device);
  }
  const D3D12_CPU_DESCRIPTOR_HANDLE target = attachments.color(0, *to.texture, to.part);
  list.OMSetRenderTargets(1, &target, FALSE, nullptr);
  const auto [width, height, depth] = to.texture->info.extent_of(to.part.first_mip);
  set_draw_state(list, {.viewport = {0, 0, static_cast<float>(width), static_cast<float>(height)},
                        .scissor = {0, 0, width, height}});
  list.IASetPrimitiveTopology(D3D_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
  list.DrawInstanced(3, 1, 0, 0);
}

// Direct3D gives out zeroed textures, but vkd3d does not.
void Blits::zero(Encoder& encoder, const hal::TextureView& whole) {
  const Texture& texture = texture_of(whole);
  const FormatInfo& format = info_of(texture.info.format);
  encoder.barriers.need(whole, format.depth ? D3D12_RESOURCE_STATE_DEPTH_WRITE : kTarget);
  encoder.flush_barriers();
  for (std::uint32_t mip = 0; mip < texture.info.mips; ++mip) {
    const hal::ViewInfo level = {mip, 1, 0, texture.info.layers * texture.info.extent_of(mip)[2]};
    if (format.depth) {
      const auto aspects = static_cast<D3D12_CLEAR_FLAGS>(
          int{D3D12_CLEAR_FLAG_DEPTH} | (format.stencil ? int{D3D12_CLEAR_FLAG_STENCIL} : 0));
      encoder.native.ClearDepthStencilView(attachments.depth(texture, level), aspects, 0, 0, 0,
                                           nullptr);
    } else {
      constexpr std::array<float, 4> kBlack = {};
      encoder.native.ClearRenderTargetView(attachments.color(0, texture, level), kBlack.data(), 0,
                                           nullptr);
    }
  }
}

// Direct3D takes the colour as floats, which cannot hold every integer.
void Blits::clear(Encoder& encoder, const hal::TextureView& target, const ClearColor& color) {
  const Texture& texture = texture_of(target);
  const DType scalar = info_of(texture.info.format).scalar;
  const std::array exact = {color.r, color.g, color.b, color.a};
  std::array<float, 4> floats = {};
  std::ranges::transform(exact, floats.begin(), [](double one) { return static_cast<float>(one); });
  encoder.barriers.need(target, kTarget);
  if (scalar == DType::f32 || std::ranges::equal(exact, floats)) {
    encoder.flush_barriers();
    return encoder.native.ClearRenderTargetView(attachments.color(0, texture, target.info),
                                                floats.data(), 0, nullptr);
  }
  std::array<std::uint32_t, 4> words = {};
  std::ranges::transform(exact, words.begin(), [](double one) {
    return static_cast<std::uint32_t>(static_cast<std::int64_t>(one));
  });
  draw(encoder, scalar == DType::i32 ? "#define CLEAR int4\n" : "#define CLEAR uint4\n", {},
       {&texture, target.info}, words);
}

void Blits::downsample(Encoder& encoder, const hal::TextureView& from, const hal::TextureView& to) {
  const Texture& texture = texture_of(to);
  const bool volume = texture.info.dimension == Dimension::d3;
  encoder.barriers.need(from, kShaderRead);
  encoder.barriers.need(to, kTarget);
  Surface source = {&texture_of(from), from.info};
  if (!volume) source.part.dimension = Dimension::d2_array;
  const std::uint32_t slices =
      volume ? texture.info.extent_of(to.info.first_mip)[2] : to.info.layers;
  for (std::uint32_t slice = 0; slice < slices; ++slice) {
    const auto index = static_cast<float>(slice);
    const float place = volume ? (index + 0.5F) / static_cast<float>(slices) : index;
    draw(encoder, volume ? "#define SHRINK Texture3D\n" : "#define SHRINK Texture2DArray\n", source,
         {&texture, {to.info.first_mip, 1, to.info.first_layer + slice, 1}},
         {std::bit_cast<std::uint32_t>(place)});
  }
}

void Blits::show(Encoder& encoder, const hal::TextureView& frame, const Texture& image,
                 bool encodes) {
  const hal::ViewInfo whole = {0, 1, 0, 1};
  encoder.barriers.need(frame, kShaderRead);
  encoder.barriers.need(image, whole, kTarget);
  Surface source = {&texture_of(frame), frame.info};
  source.part.dimension = Dimension::d2_array;
  const auto [width, height, depth] = frame.texture->info.extent_of(frame.info.first_mip);
  draw(encoder, "", source, {&image, whole}, {width, height, encodes ? 1U : 0U});
}

}  // namespace plait::d3d12
