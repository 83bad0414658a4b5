#include <fmt/base.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

#include <plait/plait.hpp>

#include "device_choice.hpp"
#include "obj.hpp"
#include "tracer.hpp"

namespace {

constexpr const char* kUsage =
    R"(Usage: plait-pathtrace [FILE.obj] [-o OUT.png] [--size WxH] [--samples N] [--device ID]

Frames, lights and path-traces a Wavefront OBJ model, with y up. Without FILE it draws its own scene.

  -o, --out OUT.png  where the picture goes (default: pathtrace.png)
  --size WxH         in pixels (default: 1280x720; 640x360 on an emulated GPU)
  --samples N        for each pixel (default: 256; 8 on an emulated GPU)
  --device ID        as `plait devices` lists it (default: the best that traces rays)
)";

constexpr std::uint32_t kMostSide = 8192, kMostSamples = 1 << 20;

struct Options {
  std::optional<std::string> input;
  std::string output = "pathtrace.png", device = "auto";
  std::uint32_t width = 0, height = 0, samples = 0;
  bool help = false;
};

/// Zero unless the word is a number from 1 to `most`.
std::uint32_t count_of(std::string_view word, std::uint32_t most) {
  std::uint32_t count = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  return error == std::errc() && end == word.end() && count <= most ? count : 0;
}

void set(Options& options, const std::string& name, const std::string& value) {
  const auto refuse = [&](const std::string& wanted, std::uint32_t most) {
    throw std::runtime_error(name + " takes " + wanted + " from 1 to " + std::to_string(most) +
                             ", not '" + value + "'");
  };
  if (name == "--size") {
    const std::size_t cross = value.find_first_of("xX");
    options.width = count_of(value.substr(0, cross), kMostSide);
    options.height = cross != std::string::npos ? count_of(value.substr(cross + 1), kMostSide) : 0;
    if (options.width == 0 || options.height == 0) refuse("WxH, such as 800x600, each", kMostSide);
  } else if (name == "--samples") {
    options.samples = count_of(value, kMostSamples);
    if (options.samples == 0) refuse("a number", kMostSamples);
  } else {
    (name == "--device" ? options.device : options.output) = value;
  }
}

Options parse_options(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i], name = word.substr(0, word.find('='));
    if (name == "-o" || name == "--out" || name == "--size" || name == "--samples" ||
        name == "--device") {
      if (name == word && ++i == argc) throw std::runtime_error(word + " needs a value");
      set(options, name, name == word ? argv[i] : word.substr(name.size() + 1));
    } else if (word == "--help" || word == "-h") {
      options.help = true;
    } else if (word.starts_with('-') || options.input) {
      throw std::runtime_error("unexpected argument '" + word + "'; see --help");
    } else {
      options.input = word;
    }
  }
  return options;
}

void run(Options options) {
  std::vector<std::string> warnings;
  const pathtrace::Scene scene =
      options.input ? pathtrace::read_obj(*options.input, warnings) : pathtrace::built_in_scene();
  for (const std::string& warning : warnings) {
    fmt::print(stderr, "plait-pathtrace: warning: {}\n", warning);
  }
  const plait::Device device = open_device_with(plait::Feature::ray_tracing, options.device);
  const bool slow = device.info().software;
  if (options.samples == 0) options.samples = slow ? 8 : 256;
  if (options.width == 0) {
    options.width = slow ? 640 : 1280;
    options.height = slow ? 360 : 720;
  }

  auto list = device.commands();
  pathtrace::Tracer tracer(list, scene, options.width, options.height);
  const auto start = std::chrono::steady_clock::now();
  for (std::uint32_t sample = 0; sample < options.samples; ++sample) {
    tracer.record_frame(list);
    list.submit();  // The first also has the builds.
  }
  const Picture picture = tracer.picture();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  write_png(picture, options.output);
  fmt::print("device:    {} ({})\n", device.info().id, device.info().adapter);
  fmt::print("triangles: {}\nsamples:   {}\n", scene.faces.size(), options.samples);
  fmt::print("time:      {:.2f} s\n", time.count());
  fmt::print("wrote:     {} ({} x {})\n", options.output, options.width, options.height);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Options options = parse_options(argc, argv);
    options.help ? fmt::print("{}", kUsage) : run(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "plait-pathtrace: {}\n", error.what());
    return 1;
  }
}
