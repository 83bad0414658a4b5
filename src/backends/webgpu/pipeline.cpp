#include "backends/webgpu/pipeline.hpp"

#include <vector>

#include "base/error.hpp"

namespace plait::webgpu {
namespace {

Handle<WGPUBindGroupLayout> make_layout(const Context& context, const Interface& interface) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  const auto add = [&](const WGPUBufferBindingLayout& buffer) {
    WGPUBindGroupLayoutEntry entry = {};
    entry.binding = static_cast<std::uint32_t>(entries.size());
    entry.visibility = WGPUShaderStage_Compute;
    entry.buffer = buffer;
    entries.push_back(entry);
  };
  while (entries.size() < interface.buffers) add({nullptr, WGPUBufferBindingType_Storage, 0, 0});
  if (interface.uniform_bytes != 0) {
    add({nullptr, WGPUBufferBindingType_Uniform, 1, interface.uniform_bytes});
  }
  const WGPUBindGroupLayoutDescriptor descriptor = {nullptr, {}, entries.size(), entries.data()};
  return Handle<WGPUBindGroupLayout>(
      api().DeviceCreateBindGroupLayout(context.device(), &descriptor));
}

}  // namespace

Handle<WGPUShaderModule> compile(const Context& context, std::string_view name,
                                 std::string_view source) {
  WGPUShaderSourceWGSL code = {{nullptr, WGPUSType_ShaderSourceWGSL}, to_wgpu(source)};
  const WGPUShaderModuleDescriptor descriptor = {&code.chain, {}};
  // By default wgpu also counts the turns of every loop, against hostile web pages. That is slow.
  Handle<WGPUShaderModule> module(api().DeviceCreateShaderModuleTrusted(
      context.device(), &descriptor, WGPUShaderRuntimeChecks_BoundsChecks));
  context.check(Errc::compile_failed, text("compile kernel '{}'", name));
  return module;
}

Pipeline::Pipeline(const Context& context, std::string_view name, std::string_view source,
                   std::string_view entry, const Interface& interface)
    : interface_(interface) {
  const Handle<WGPUShaderModule> module = compile(context, name, source);
  layout_ = make_layout(context, interface);
  WGPUBindGroupLayout group = layout_.get();
  const WGPUPipelineLayoutDescriptor groups = {nullptr, {}, 1, &group, 0};
  const Handle<WGPUPipelineLayout> layout(
      api().DeviceCreatePipelineLayout(context.device(), &groups));

  WGPUComputePipelineDescriptor descriptor = {};
  descriptor.layout = layout.get();
  descriptor.compute.module = module.get();
  descriptor.compute.entryPoint = to_wgpu(entry);
  handle_.reset(api().DeviceCreateComputePipeline(context.device(), &descriptor));
  context.check(Errc::compile_failed, text("load kernel '{}'", name));
}

}  // namespace plait::webgpu
