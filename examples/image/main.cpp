// Takes a picture through a pipeline with two independent branches:
//
//              ┌ histogram ─ equalise ┐
//   luminance ─┤                      ├─ compose
//              └ blur ────── sobel ───┘
//
// The commands are recorded one branch after the other. Plait finds that the branches can overlap.
#include <fmt/base.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>

#include <plait/plait.hpp>

#include "embedded/image_kernels.hpp"
#include "landscape.hpp"
#include "picture.hpp"

namespace {

constexpr const char* kUsage =
    R"(Usage: plait-image [PICTURE] [--out FILE.png] [--device ID] [--explain]

Lifts the contrast of a PNG or JPEG and inks its edges. Without PICTURE it draws one.

  --out FILE.png  where the result goes (default: image.png)
  --device ID     as `plait devices` lists it (default: the best)
  --explain       print the dependencies between the commands
)";

struct Options {
  std::string input, output = "image.png", device = "auto";
  bool explain = false, help = false;
};

Options parse_options(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--out" || word == "--device") {
      if (++i == argc) throw std::runtime_error(word + " needs a value");
      (word == "--out" ? options.output : options.device) = argv[i];
    } else if (word == "--explain") {
      options.explain = true;
    } else if (word == "--help" || word == "-h") {
      options.help = true;
    } else if (word.starts_with('-') || !options.input.empty()) {
      throw std::runtime_error("unexpected argument '" + word + "'; see --help");
    } else {
      options.input = word;
    }
  }
  return options;
}

void record(plait::Commands& list, const plait::Library& kernels, const Picture& picture,
            const plait::Buffer<std::uint32_t>& pixels) {
  using plait::groups, plait::threads;
  constexpr std::size_t kLevels = 256, kTile = 16, kPixelsPerGroup = 16384;
  const std::size_t total = pixels.size();
  const std::array<std::int32_t, 2> size = {picture.width, picture.height};
  const auto scratch = [&](std::size_t count, const char* label) {
    return list.device().buffer<std::uint32_t>(count, {.zeroed = false, .label = label});
  };
  const auto luma = scratch(total, "luma");
  list.dispatch(kernels.kernel("luminance"), threads(total), pixels, luma);

  const auto counts = scratch(kLevels, "counts"), curve = scratch(kLevels, "curve");
  const std::size_t counters = total / kPixelsPerGroup + 1;
  list.fill(counts, 0);
  list.dispatch(kernels.kernel("histogram"), groups(counters), luma, counts, total,
                counters * kLevels);
  list.dispatch(kernels.kernel("equalise"), threads(kLevels), counts, curve, total);

  const auto blurred = scratch(total, "blurred"), edges = scratch(total, "edges");
  const auto tiles = groups((size[0] + kTile - 1) / kTile, (size[1] + kTile - 1) / kTile);
  list.dispatch(kernels.kernel("blur"), tiles, luma, blurred, size);
  list.dispatch(kernels.kernel("sobel"), threads(size[0], size[1]), blurred, edges, size);

  list.dispatch(kernels.kernel("compose"), threads(total), luma, curve, edges, pixels);
}

void run(const Options& options) {
  Picture picture = options.input.empty() ? draw_picture() : read_picture(options.input);
  const auto device = plait::Device::open(options.device);
  const auto kernels = device.compile(plait::embedded::image_kernels());
  const auto pixels = device.buffer_from(picture.pixels, {.label = "pixels"});

  auto list = device.commands();
  record(list, kernels, picture, pixels);
  const plait::Schedule schedule = list.schedule();
  device.synchronize();  // So that the upload is not timed.
  const auto start = std::chrono::steady_clock::now();
  list.submit().wait();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  picture.pixels = pixels.read();
  write_png(picture, options.output);
  fmt::print("device:   {} ({})\n", device.info().id, device.info().adapter);
  fmt::print("commands: {}\nbarriers: {}\n", schedule.commands, schedule.barriers);
  fmt::print("time:     {:.2f} ms\n", time.count());
  fmt::print("wrote:    {} ({} x {})\n", options.output, picture.width, picture.height);
  if (options.explain) fmt::print("\n{}", schedule.explain());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Options options = parse_options(argc, argv);
    options.help ? fmt::print("{}", kUsage) : run(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "plait-image: {}\n", error.what());
    return 1;
  }
}
