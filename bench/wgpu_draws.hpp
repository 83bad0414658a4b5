// A frame of small draws, and wgpu-native drawing it at its best: everything is made beforehand,
// and only the arguments are set between draws.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace plait::bench {

/// Squares on a grid, each over part of its neighbours, so that their order shows.
struct Scene {
  static constexpr std::uint32_t kDraws = 10000, kSize = 1024;
  static constexpr std::array<float, 8> kCorners = {0, 0, 1, 0, 0, 1, 1, 1};
  static constexpr std::array<std::uint16_t, 6> kIndices = {0, 1, 2, 2, 1, 3};

  struct Sprite {
    std::array<float, 4> box;  ///< A corner and the size, in clip space.
    std::array<float, 4> color;
  };

  /// No frame's is the frame before's.
  static Sprite sprite(std::uint32_t draw, std::uint32_t frame) {
    const auto clip = [](std::uint32_t pixels) {
      return static_cast<float>(pixels) * (2.0F / kSize);
    };
    const auto level = [](std::uint32_t bits) {
      return static_cast<float>(bits & 255) * (1.0F / 255);
    };
    return {{clip(draw % 100 * 10 + frame % 8) - 1, clip(draw / 100 * 10) - 1, clip(12), clip(12)},
            {level(draw + frame), level(draw >> 8), level(draw * 7), 1}};
  }
};

class WgpuDraws {
 public:
  enum class Arguments { dynamic_offsets, immediates };

  /// `adapter` is as WgpuDevice takes it.
  WgpuDraws(std::string_view adapter, Arguments how);
  ~WgpuDraws();

  /// Encodes the frame afresh, submits it, and waits for it.
  void run(std::uint32_t frame);
  std::vector<std::uint32_t> picture() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::bench
