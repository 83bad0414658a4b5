#include "backends/webgpu/driver/pipeline.hpp"

#include <cstring>

#include "backends/webgpu/driver/browser.hpp"
#include "backends/webgpu/driver/code_limits.hpp"
#include "base/error.hpp"
#include "base/wgsl/tokens.hpp"

namespace plait::webgpu {

std::string source_of(const hal::Artifact& artifact) {
  const std::string_view source(reinterpret_cast<const char*>(artifact.code.data()),
                                artifact.code.size());
  if constexpr (kInBrowser) {
    return artifact.generated ? browser::adapt_generated(source, artifact.signature)
                              : std::string(source);
  }
  // wgpu 29 has the subgroup functions, but refuses the directive that the standard asks for.
  const std::vector<wgsl::Token> tokens = wgsl::tokenize(source);
  wgsl::Edits edits;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (!wgsl::matches(tokens, at, "enable subgroups ;")) continue;
    for (const wgsl::Token& token : std::span(tokens).subspan(at, 3)) edits.replace(token.text, "");
  }
  return edits.apply(source);
}

Handle<WGPUShaderModule> compile(const Context& context, std::string_view name,
                                 std::string_view source) {
  WGPUShaderSourceWGSL code = {{nullptr, WGPUSType_ShaderSourceWGSL}, to_wgpu(source)};
  const WGPUShaderModuleDescriptor descriptor = {&code.chain, {}};
  // By default wgpu also counts the turns of every loop, against hostile web pages. That is slow.
  Handle<WGPUShaderModule> module(api().DeviceCreateShaderModuleTrusted(
      context.device(), &descriptor, WGPUShaderRuntimeChecks_BoundsChecks));
  context.check(Errc::compile_failed, text("compile kernel '{}'", name));
  require_within_driver_limits(context, source, name);
  return module;
}

void require_within(const hal::Artifact& artifact, std::uint64_t needed, std::uint64_t limit,
                    std::string_view what) {
  if (needed <= limit) return;
  fail(Errc::unsupported, "kernel '{}' needs {} {}, but this device's limit is {}", artifact.name,
       needed, what, limit);
}

std::vector<BufferSlot> buffer_slots(const hal::Signature& signature) {
  std::vector<BufferSlot> slots;
  std::uint32_t binding = 0;
  for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    if (!parameter.access) continue;
    if (parameter.object == ObjectKind::none) {
      slots.push_back(
          {binding, signature.placements[index].offset, parameter.access != Access::read});
    }
    ++binding;
  }
  if (signature.report != 0) slots.push_back({BufferSlot::kReport, signature.report, true});
  return slots;
}

void move_address(std::byte* field, const hal::Binding& binding, std::uint64_t start) {
  std::uint64_t address = 0;
  std::memcpy(&address, field, sizeof address);
  address += start - binding.memory->address - binding.offset;
  std::memcpy(field, &address, sizeof address);
}

// A vertex shader writes nothing, but may read what the fragment shader writes.
WGPUShaderStage visibility(const Context& context, bool compute, bool written) {
  if (compute) return WGPUShaderStage_Compute;
  if (written && !context.has(WGPUNativeFeature_VertexWritableStorage))
    return WGPUShaderStage_Fragment;
  return WGPUShaderStage_Vertex | WGPUShaderStage_Fragment;
}

BufferLayout::BufferLayout(const Context& context, const Interface& shape) : interface(shape) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  const auto add = [&](const WGPUBufferBindingLayout& buffer) {
    const bool written = buffer.type == WGPUBufferBindingType_Storage;
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .visibility = visibility(context, interface.compute, written),
                       .buffer = buffer});
  };
  while (entries.size() < interface.buffers) {
    const bool read_only = (interface.read_only >> entries.size() & 1) != 0;
    add({.type =
             read_only ? WGPUBufferBindingType_ReadOnlyStorage : WGPUBufferBindingType_Storage});
  }
  if (interface.uniform_bytes != 0) {
    add({nullptr, WGPUBufferBindingType_Uniform, 1, interface.uniform_bytes});
  }
  const WGPUBindGroupLayoutDescriptor descriptor = {nullptr, {}, entries.size(), entries.data()};
  handle.reset(api().DeviceCreateBindGroupLayout(context.device(), &descriptor));
}

Handle<WGPUPipelineLayout> BufferLayout::with(const Context& context,
                                              WGPUBindGroupLayout objects) const {
  const std::array groups = {handle.get(), objects};
  const WGPUPipelineLayoutDescriptor descriptor = {
      nullptr, {}, objects != nullptr ? 2U : 1U, groups.data(), 0};
  return Handle<WGPUPipelineLayout>(
      api().DeviceCreatePipelineLayout(context.device(), &descriptor));
}

Pipeline::Pipeline(const Context& context, std::string_view name, std::string_view source,
                   std::string_view entry, const Interface& interface, WGPUBindGroupLayout objects)
    : layout_(context, interface) {
  context.check(Errc::unsupported, text("bind the arguments of kernel '{}'", name));
  const Handle<WGPUShaderModule> module = compile(context, name, source);
  const Handle<WGPUPipelineLayout> layout = layout_.with(context, objects);
  WGPUComputePipelineDescriptor descriptor = {};
  descriptor.layout = layout.get();
  descriptor.compute.module = module.get();
  descriptor.compute.entryPoint = to_wgpu(entry);
  handle_.reset(api().DeviceCreateComputePipeline(context.device(), &descriptor));
  context.check(Errc::compile_failed, text("load kernel '{}'", name));
}

Pipeline::Pipeline(const Context& context, BuiltIn kernel)
    : Pipeline(context, built_in_artifact(kernel, {hal::Format::wgsl})) {}

Pipeline::Pipeline(const Context& context, const hal::Artifact& built_in)
    : Pipeline(context, built_in.name, source_of(built_in), built_in.entry,
               {static_cast<std::uint32_t>(buffer_slots(built_in.signature).size()),
                built_in.signature.block_bytes}) {}

}  // namespace plait::webgpu
