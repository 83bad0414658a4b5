// The path tracer's frames beside their traces. plait_trace_timer measures both.
#include <cstdio>
#include <filesystem>
#include <memory>

#include "harness.hpp"

namespace plait::bench {
namespace {

void frames(const Device& device) {
  if (!device.supports(Feature::ray_tracing)) return;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string command = "'" + (folder / "plait_trace_timer").string() + "'";
  // NOLINTNEXTLINE(bugprone-command-processor)
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> timer(popen(command.c_str(), "r"), pclose);
  std::vector<double> whole;
  std::vector<double> traces;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
  for (double frame = 0, trace = 0;
       timer && std::fscanf(timer.get(), "%lf %lf", &frame, &trace) == 2;) {
    whole.push_back(frame);
    traces.push_back(trace);
  }
  require(!whole.empty() && pclose(timer.release()) == 0, "see what plait_trace_timer says above");
  report({"path tracer, 1080p, one sample, record to completion", "ms/frame", median(whole),
          "its trace alone, by the device's clock", median(traces), at_most(1.1)});
}

const Group group("vulkan", "rays", frames);

}  // namespace
}  // namespace plait::bench
