#include "particles.hpp"

#include <algorithm>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

// Aizawa's equations, by small Euler steps in doubles.
std::array<double, 3> flow(const std::array<float, 4>& from, double time) {
  constexpr int kSteps = 20'000;
  std::array<double, 3> p = {from[0], from[1], from[2]};
  for (int step = 0; step < kSteps; ++step) {
    const auto [x, y, z] = p;
    p[0] += time / kSteps * ((z - 0.7) * x - 3.5 * y);
    p[1] += time / kSteps * (3.5 * x + (z - 0.7) * y);
    p[2] += time / kSteps *
            (0.6 + 0.95 * z - z * z * z / 3 - (x * x + y * y) * (1 + z / 4) + 0.1 * z * x * x * x);
  }
  return p;
}

PLAIT_SUITE(ParticlesExample);

TEST_P(ParticlesExample, OneListMovesThemAndDrawsThem) {
  REQUIRE_FEATURE(Feature::raster);
  Particles particles(device, 2000);
  const auto before = particles.ends().read();
  auto list = device.commands();
  particles.advance(list, 100);
  const Texture frame = particles.draw(list, 128, 64);
  list.submit();

  const auto after = particles.ends().read();
  for (std::size_t head = 1; head < after.size(); head += 250) {
    const auto expected = flow(before[head], 100.0 * Particles::kStep);
    for (std::size_t axis = 0; axis < 3; ++axis)
      EXPECT_NEAR(after[head][axis], expected[axis], 2e-3);
  }
  const auto pixels = frame.read<std::array<std::uint8_t, 4>>();
  const auto lit = [](const auto& pixel) { return std::max(pixel[0], pixel[2]) > 100; };
  EXPECT_GT(std::count_if(pixels.begin(), pixels.end(), lit), 100);
  for (std::size_t row = 0; row < 64; ++row) EXPECT_FALSE(lit(pixels[128 * row]));
}

}  // namespace
}  // namespace plait::test
