#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <plait/plait.hpp>

/// Particles that flow along a strange attractor. They never leave the device.
class Particles {
 public:
  static constexpr float kStep = 0.01F;  ///< Of the attractor's time.

  Particles(const plait::Device& device, std::size_t count);

  /// Records `steps` steps of the simulation.
  void advance(plait::Commands& list, std::uint32_t steps);
  /// Records a picture of them, and returns the sRGB texture that gets it.
  plait::Texture draw(plait::Commands& list, std::uint32_t width, std::uint32_t height);

  /// Each particle's tail and head: a place, and the speed there.
  const plait::Buffer<std::array<float, 4>>& ends() const { return ends_; }

 private:
  plait::Buffer<std::array<float, 4>> ends_;
  plait::Kernel advance_;
  plait::RenderPipeline streaks_, develop_;
  plait::Sampler smooth_;
  plait::Texture light_, frame_;
  float turn_ = 0;
};
