#include "os/process.hpp"

namespace plait {

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): programs need the folder to last.
ProcessResult Workspace::run(const std::vector<std::string>& command, Process::Deadline deadline) {
  constexpr std::size_t kMostOutput = 1 << 20;
  Process process(command, Process::Errors::merged);
  process.close_input();
  ProcessResult result;
  for (bool more = process.receive(result.output, kMostOutput, deadline); more;) {
    std::string dropped;
    more = process.receive(dropped, kMostOutput, deadline);
  }
  result.failure = process.finish(deadline);
  return result;
}

}  // namespace plait
