// What plait-heat and plait-heat-mpi take and print.
#pragma once

#include <optional>
#include <string>

#include "heat.hpp"

namespace heat {

struct CommandLine {
  std::string device = "auto";
  Problem problem;
  /// Set by a mistake or by --help: print `message`, and end with this status.
  std::optional<int> exit_status;
  std::string message;
};

CommandLine parse(int argc, char** argv);
void print(const plait::Device& device, const Solution& solution);

}  // namespace heat
