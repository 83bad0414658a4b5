// What WebGPU can do only by drawing: mip levels, writing floats to depth, and showing a frame.
#pragma once

#include <map>
#include <string_view>
#include <utility>

#include "backends/webgpu/queue/encoder.hpp"
#include "backends/webgpu/textures/textures.hpp"

namespace plait::webgpu {

/// Not thread-safe.
class Blits {
 public:
  explicit Blits(Encoder& encoder) : encoder_(encoder) {}

  void downsample(const hal::TextureView& from, const hal::TextureView& to);
  /// Fills one of the view's layers from packed floats at the start of `from`.
  void write_depth(const Buffer& from, const hal::TextureView& to, std::uint32_t layer);
  /// `format` is the image's, and not an sRGB one.
  void show(const hal::TextureView& from, WGPUTexture image, WGPUTextureFormat format, bool encode);

 private:
  struct Target {
    WGPUTextureView view;
    WGPUTextureFormat format;
  };

  void downsample_volume(const hal::TextureView& from, const hal::TextureView& to);
  WGPURenderPipeline pipeline(std::string_view entry, WGPUTextureFormat format);
  void draw(std::string_view entry, std::span<const WGPUBindGroupEntry> inputs,
            const Target& target, std::uint32_t number);

  Encoder& encoder_;
  // These are made on first use.
  Handle<WGPUShaderModule> module_;
  std::optional<Sampler> linear_;
  std::map<std::pair<std::string_view, WGPUTextureFormat>, Handle<WGPURenderPipeline>> pipelines_;
};

}  // namespace plait::webgpu
