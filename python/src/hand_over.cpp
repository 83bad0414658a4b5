#include "hand_over.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <string>
#include <utility>

#include "binding.hpp"

namespace plait::python {
namespace {

constexpr std::int64_t kLegacyStream = 1;
constexpr std::int64_t kPerThreadStream = 2;

Submission submit_turn(Commands list, std::vector<Use> uses) {
  list.native(std::move(uses), [](void* /*stream*/, std::span<const Use> /*uses*/) {});
  Submission submission = list.submit({.overlap = true});
  track(submission);
  return submission;
}

// Empty if work in the way is still held on the host, where no stream can wait for it.
std::optional<Submission> try_turn_on(const Stream& borrowed, const std::vector<Use>& uses) {
  try {
    return submit_turn(borrowed.commands(), uses);
  } catch (const Error& error) {
    if (error.code() != Errc::unsupported) throw;
    return {};
  }
}

}  // namespace

bool has_streams(const Device& device) {
  return device.info().backend == "cuda" || device.info().backend == "rocm";
}

void* gpu_stream(std::int64_t number) {
  // The legacy stream is ordered against every thread's own, which Plait cannot borrow.
  return std::bit_cast<void*>(number > kPerThreadStream ? number : kLegacyStream);
}

void* stream_numbered(const Device& device, std::optional<std::int64_t> number, const char* what) {
  if (number && (*number < 0 || !has_streams(device))) {
    throw Error(Errc::invalid_argument, std::string(what) + ": " + std::to_string(*number) +
                                            " is no stream of device " + device.info().id +
                                            (has_streams(device) ? "" : ", which takes only None"));
  }
  return has_streams(device) ? gpu_stream(number.value_or(kLegacyStream)) : nullptr;
}

Use use_by_others(const AnyBuffer& view) {
  if (view.read_only()) return {view, Access::read};
  if (view.dense()) return {view, Access::write};
  // A view that may overlap itself cannot be declared as written, but its whole range can.
  const Shape shape = view.shape();
  const Shape strides = view.strides();
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  std::int64_t lowest = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(std::abs(strides[axis]), shape[axis] - 1);
    lowest += std::min<std::int64_t>(strides[axis], 0) * (shape[axis] - 1);
  }
  std::sort(axes.begin(), axes.end());
  std::int64_t range = 1;
  bool apart = true;
  for (const auto& [stride, steps] : axes) {
    apart = apart && stride >= range;
    range += stride * steps;
  }
  return {apart ? view : view.view({range}, {1}, lowest), Access::write};
}

void hand_over(const Device& device, const std::vector<Use>& uses, void* stream) {
  Submission on_host;
  {
    const Unlocked unlocked;
    if (const auto turn =
            stream != nullptr ? try_turn_on(device.stream(stream), uses) : std::nullopt) {
      if (turn->done()) turn->wait(std::chrono::seconds(0));
      return;
    }
    on_host = submit_turn(device.commands(), uses);
  }
  wait(on_host);
}

void take_back(const Device& device, const std::vector<Use>& uses, void* stream) {
  if (stream == nullptr) return;
  // A baton carries the order from the stream to the uses, which may be behind an event. It is
  // shared memory because that never inherits an earlier owner's work.
  const auto baton = device.buffer<std::uint8_t>(1, {.memory = Memory::shared, .zeroed = false});
  submit_turn(device.stream(stream).commands(), {{baton, Access::write}});
  std::vector<Use> all = uses;
  all.push_back({baton, Access::read});
  submit_turn(device.commands(), std::move(all));
}

void take_from(const Stream& stream, const Use& use) { submit_turn(stream.commands(), {use}); }

}  // namespace plait::python
