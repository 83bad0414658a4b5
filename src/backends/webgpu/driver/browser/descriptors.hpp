// The descriptors of webgpu.h as the JSON that plait_gpu_call takes. They have only the members
// that the back end sets.
#pragma once

#include <webgpu.h>

#include <string>

namespace plait::webgpu::browser {

std::string json(const void* handle);
std::string json(double number);  ///< WebGPU takes only finite ones, so others are made so.
std::string json(const WGPUBindGroupDescriptor& group);
std::string json(const WGPUBindGroupLayoutDescriptor& layout);
std::string json(const WGPUBufferDescriptor& buffer);
std::string json(const WGPUColor& color);
std::string json(const WGPUComputePipelineDescriptor& pipeline);
std::string json(const WGPUExtent3D& size);
std::string json(const WGPUPipelineLayoutDescriptor& layout);
std::string json(const WGPURenderPassDescriptor& pass);
std::string json(const WGPURenderPipelineDescriptor& pipeline);
std::string json(const WGPUSamplerDescriptor& sampler);
std::string json(const WGPUTexelCopyBufferInfo& bytes);
std::string json(const WGPUTexelCopyBufferLayout& layout);
std::string json(const WGPUTexelCopyTextureInfo& texels);
std::string json(const WGPUTextureDescriptor& texture);
std::string json(const WGPUTextureViewDescriptor& view);

}  // namespace plait::webgpu::browser
