#include "command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <sstream>

namespace heat {

CommandLine parse(int argc, char** argv) {
  CLI::App app("Solves heat diffusion on tiles with halos.");
  CommandLine line;
  Problem& problem = line.problem;
  app.option_defaults()->always_capture_default();
  app.add_option("--device", line.device, "The device to run on");
  app.add_option("--cells", problem.cells, "Cells along each side")->check(CLI::Range(1, 1 << 16));
  app.add_option("--tiles", problem.tiles, "Tiles along each side")->check(CLI::Range(1, 256));
  app.add_option("--rounds", problem.rounds, "Lists to submit")->check(CLI::Range(1, 1 << 30));
  app.add_option("--steps", problem.steps, "Steps in each list")->check(CLI::Range(1, 1000));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::ostringstream message;
    line.exit_status = app.exit(error, message, message);
    line.message = message.str();
  }
  return line;
}

void print(const plait::Device& device, const Solution& solution) {
  fmt::print("device    {} ({})\n", device.info().id, device.info().adapter);
  fmt::print("commands  {} a round\n", solution.schedule.commands);
  fmt::print("barriers  {} a round\n", solution.schedule.barriers);
  fmt::print("residual  {:g}\n", solution.residual);
  fmt::print("time      {:.1f} ms\n", 1000 * solution.seconds);
  fmt::print("checksum  {:016x}\n", solution.checksum);
}

}  // namespace heat
