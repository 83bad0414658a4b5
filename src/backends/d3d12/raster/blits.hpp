// What Direct3D has no command for, or none that is exact, as draws that cover their target.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "backends/d3d12/queue/encoder.hpp"
#include "backends/d3d12/raster/textures.hpp"

namespace plait::d3d12 {

/// Not thread-safe. Each function asks for the states that it needs.
class Blits {
 public:
  explicit Blits(const Context& context) : attachments(context), context_(context) {}

  void zero(Encoder& encoder, const hal::TextureView& whole);
  void clear(Encoder& encoder, const hal::TextureView& target, const ClearColor& color);
  void downsample(Encoder& encoder, const hal::TextureView& from, const hal::TextureView& to);
  /// Stretches `frame` over `image`. With `encodes`, linear light becomes sRGB.
  void show(Encoder& encoder, const hal::TextureView& frame, const Texture& image, bool encodes);

  Attachments attachments;

 private:
  struct Surface {
    const Texture* texture = nullptr;
    hal::ViewInfo part = {};
  };

  void draw(Encoder& encoder, const std::string& definitions, const Surface& from,
            const Surface& to, const std::array<std::uint32_t, 4>& numbers);
  ID3D12RootSignature* root_signature();
  ID3D12PipelineState* state(const std::string& definitions, const hal::TextureInfo& target);

  const Context& context_;
  ID3D12RootSignature* root_signature_ = nullptr;
  std::map<std::tuple<std::string, Format, std::uint32_t>, Com<ID3D12PipelineState>> states_;
};

}  // namespace plait::d3d12
