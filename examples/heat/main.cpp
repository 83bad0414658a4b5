#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "heat.hpp"

int main(int argc, char** argv) {
  CLI::App app("Solves heat diffusion on tiles with halos.");
  std::string id = "auto";
  heat::Problem problem;
  app.option_defaults()->always_capture_default();
  app.add_option("--device", id, "The device to run on");
  app.add_option("--cells", problem.cells, "Cells along each side")->check(CLI::Range(1, 1 << 16));
  app.add_option("--tiles", problem.tiles, "Tiles along each side")->check(CLI::Range(1, 256));
  app.add_option("--rounds", problem.rounds, "Lists to submit")->check(CLI::Range(1, 1 << 30));
  app.add_option("--steps", problem.steps, "Steps in each list")->check(CLI::Range(1, 1000));
  CLI11_PARSE(app, argc, argv);
  try {
    const auto device = plait::Device::open(id);
    const heat::Solution solution = heat::solve(device, problem);
    fmt::print(
        "device    {} ({})\ncommands  {} a round\nbarriers  {} a round\nresidual  {:g}\ntime      "
        "{:.1f} ms\n",
        device.info().id, device.info().adapter, solution.commands, solution.barriers,
        solution.residual, 1000 * solution.seconds);
  } catch (const plait::Error& error) {
    fmt::print(stderr, "plait-heat: {}\n", error.what());
    return 1;
  }
}
