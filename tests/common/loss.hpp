// What must follow a real fault on a device. It can spoil its process, so this runs in a child.
// Its tests are disabled, since a fault can leave a GPU unfit for other processes.
#pragma once

#include <atomic>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <vector>

#include <plait/plait.hpp>

#include "common/errors.hpp"

namespace plait::test {

inline bool loss_ends_as_promised(const Device& device, const Kernel& faulty, const char* cause) {
  const auto y = device.buffer<std::uint32_t>(1), z = device.buffer<std::uint32_t>(1);
  const Event go = device.event(), never = device.event();
  auto list = device.commands();
  std::vector<Submission> pending;
  list.wait(go, 1);
  list.dispatch(faulty, groups(1), y);
  pending.push_back(list.submit());
  list.fill(y, 1);
  pending.push_back(list.submit());
  list.wait(never, 1);
  list.fill(z, 1);
  pending.push_back(list.submit());
  std::atomic<int> told = 0;
  for (const Submission& submission : pending) {
    submission.then([&](const Error* error) {
      told += error != nullptr && error->code() == Errc::device_lost ? 1 : 100;
    });
  }
  go.signal(1);

  bool all = true;
  const auto lost = [&](const std::function<void()>& call) {
    testing::StringMatchResultListener outcome;
    all = testing::ExplainMatchResult(FailsWith(Errc::device_lost, cause), call, &outcome) && all;
    std::cerr << outcome.str() << '\n';
  };
  for (const Submission& submission : pending) lost([&] { submission.wait(); });
  lost([&] { y.read(); });
  lost([&] { device.buffer<float>(1); });
  lost([&] { device.synchronize(); });
  lost([&] { device.check(); });
  const bool cpu_goes_on = Device::open("cpu").buffer_from(std::vector{7}).read()[0] == 7;
  return all && told == 3 && cpu_goes_on;
}

/// `faulty` makes a kernel that writes one buffer of `uint`. The status is 0 if all ends as
/// docs/faults.md says, down to the closing of the device.
[[noreturn]] inline void lose_and_exit(const char* backend,
                                       const std::function<Kernel(const Device&)>& faulty,
                                       const char* cause) {
  const bool promised = [&] {
    const auto device = Device::open(backend);
    return loss_ends_as_promised(device, faulty(device), cause);
  }();
  std::exit(promised ? 0 : 1);
}

}  // namespace plait::test
