#include <fmt/base.h>

#include "command_line.hpp"

int main(int argc, char** argv) {
  const heat::CommandLine line = heat::parse(argc, argv);
  if (line.exit_status) {
    fmt::print(*line.exit_status == 0 ? stdout : stderr, "{}", line.message);
    return *line.exit_status;
  }
  try {
    const auto device = plait::Device::open(line.device);
    heat::print(device, heat::solve(device, line.problem));
  } catch (const plait::Error& error) {
    fmt::print(stderr, "plait-heat: {}\n", error.what());
    return 1;
  }
}
