// The path tracer's frames beside their traces. plait_trace_timer measures both.
#include <cstdio>
#include <filesystem>
#include <memory>
#include <sstream>

#include "harness.hpp"

namespace plait::bench::rays_rows {
namespace {

void frames(const Device& device) {
  if (!device.supports(Feature::ray_tracing)) return;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string command = "'" + (folder / "plait_trace_timer").string() + "'";
  // NOLINTNEXTLINE(bugprone-command-processor)
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> timer(popen(command.c_str(), "r"), pclose);
  std::vector<double> whole;
  std::vector<double> traces;
  std::stringstream lines;
  for (int letter = 0; timer && (letter = std::fgetc(timer.get())) != EOF;) {
    lines << static_cast<char>(letter);
  }
  for (double frame = 0, trace = 0; lines >> frame >> trace;) {
    whole.push_back(frame);
    traces.push_back(trace);
  }
  require(!whole.empty() && pclose(timer.release()) == 0, "see what plait_trace_timer says above");
  report({"path tracer, 1080p, one sample, record to completion", "ms/frame", median(whole),
          "its trace alone, by the device's clock", median(traces), at_most(1.1)});
}

const Group group("vulkan", "rays", frames);

}  // namespace
}  // namespace plait::bench::rays_rows
