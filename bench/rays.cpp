// The path tracer's frames beside their traces. plait_trace_timer measures both.
#include <sstream>

#include "harness.hpp"

namespace plait::bench::rays_rows {
namespace {

void frames(const Device& device) {
  if (!device.supports(Feature::ray_tracing)) return;
  std::vector<double> whole;
  std::vector<double> traces;
  std::istringstream lines(output_of(program_beside("plait_trace_timer")));
  for (double frame = 0, trace = 0; lines >> frame >> trace;) {
    whole.push_back(frame);
    traces.push_back(trace);
  }
  require(!whole.empty(), "plait_trace_timer printed no frame");
  report({"path tracer, 1080p, one sample, record to completion", "ms/frame", median(whole),
          "its trace alone, by the device's clock", median(traces), at_most(1.1)});
}

const Group group("vulkan", "rays", frames);

}  // namespace
}  // namespace plait::bench::rays_rows
