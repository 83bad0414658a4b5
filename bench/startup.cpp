// From nothing to a kernel's result. Each run is a new `plait` process, timed from its launch to
// its exit, so nothing is cached in memory and loading the library counts too.
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "harness.hpp"

namespace plait::bench::startup_rows {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSource = R"(
[shader("compute")] [numthreads(64, 1, 1)]
void ramp(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<uint> x) { x[id.x] = 3 * id.x; }
)";

void expect_output(const std::string& command, std::string_view expected) {
  require(output_of(command) == expected, command);
}

void startup(const Device& /*device*/) {
  std::string folder = fs::temp_directory_path() / "plait-bench-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "making " + folder);
  std::ofstream(folder + "/ramp.slang") << kSource;
  const std::string plait =
      "cd " + shell_word(folder) + " && PLAIT_CACHE_DIR=$PWD/cache exec " + program_beside("plait");
  const auto run = [&](const std::string& file) {
    expect_output(plait + " run " + file + " --device cpu x=zeros:4", "x uint32[4]: 0 3 6 9\n");
  };

  const double cold = microseconds([&] { run("ramp.slang"); });
  expect_output(plait + " compile ramp.slang --target cpu", "");
  const std::vector<double> times =
      medians({[&] { run("ramp.plait"); }, [&] { run("ramp.slang"); }}, 21, 2);
  fs::remove_all(folder);

  report({.name = "start, from a bundle",
          .unit = "ms",
          .plait = times[0] / 1000,
          .target = below(20)});
  report(
      {.name = "start, warm cache", .unit = "ms", .plait = times[1] / 1000, .target = below(20)});
  report({.name = "start, empty cache", .unit = "ms", .plait = cold / 1000});
}

const Group kStartup("cpu", "startup", &startup);

}  // namespace
}  // namespace plait::bench::startup_rows
