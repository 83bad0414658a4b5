#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "device_choice.hpp"
#include "particles.hpp"
#include "picture.hpp"
#include "window.hpp"

namespace {

struct Options {
  std::string device = "auto", output;
  std::size_t count = 400'000;
  std::array<std::uint16_t, 2> size = {1280, 720};
  std::uint32_t steps = 1, frames = 0;
};

// Returns false if there is no display.
bool show([[maybe_unused]] const plait::Device& device, [[maybe_unused]] Particles& particles,
          [[maybe_unused]] const Options& options) {
#ifdef PARTICLES_HAVE_WINDOW
  const auto window = Toplevel::open("Plait particles", options.size[0], options.size[1]);
  if (!window) return false;
  const plait::Surface surface = device.surface(window->surface_desc());
  plait::Commands list = device.commands();
  std::uint32_t shown = 0;
  while ((options.frames == 0 || shown < options.frames) && window->poll()) {
    const auto [width, height] = window->size();
    surface.resize(width, height);
    particles.advance(list, 1);
    const plait::Texture frame = particles.draw(list, width, height);
    list.submit();
    if (surface.present(frame)) ++shown;
  }
  fmt::print("shown   {} frames\n", shown);
  return true;
#else
  return false;
#endif
}

void run(const Options& options) {
  const plait::Device device = open_device_with(plait::Feature::raster, options.device);
  fmt::print("device  {} ({})\n", device.info().id, device.info().adapter);
  Particles particles(device, options.count);
  const bool only_picture = !options.output.empty() && options.frames == 0;
  if (!only_picture && show(device, particles, options) && options.output.empty()) return;

  plait::Commands list = device.commands();
  particles.advance(list, options.steps);
  const auto [width, height] = options.size;
  const plait::Texture frame = particles.draw(list, width, height);
  list.submit();
  const std::string path = options.output.empty() ? "particles.png" : options.output;
  write_png({width, height, frame.read<std::uint32_t>()}, path);
  fmt::print("wrote   {}\n", path);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Simulates and draws particles: in a window if there is a display, else to a PNG.");
  Options options;
  app.option_defaults()->always_capture_default();
  app.add_option("--device", options.device, "The device to run on");
  app.add_option("-o,--output", options.output, "Write this PNG in place of opening a window");
  app.add_option("--size", options.size, "WxH")->delimiter('x')->check(CLI::Range(1, 16384));
  app.add_option("--count", options.count, "Particles")->check(CLI::Range(1, 1 << 26));
  app.add_option("--steps", options.steps, "Steps before the PNG")->check(CLI::Range(0, 10'000));
  app.add_option("--frames", options.frames, "Show this many frames in a window, then close it");
  CLI11_PARSE(app, argc, argv);
  try {
    run(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "plait-particles: {}\n", error.what());
    return 1;
  }
}
