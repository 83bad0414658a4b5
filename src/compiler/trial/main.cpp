// plait-trial: loads foreign kernels on devices of its own, so that the library learns which of
// them would end a process. It runs none.
#include <map>

#include <plait/device.hpp>

#include "compiler/serve.hpp"
#include "compiler/trial.hpp"
#include "os/helper.hpp"

namespace plait::compiler {
namespace {

// An open device holds memory of the GPU, so this process does not stay for long.
constexpr int kTrialIdleMilliseconds = 3'000;

// Only a device that cannot be opened is an error here. The library meets any other by itself.
std::string load(const Order& order) {
  static auto& devices = *new std::map<std::string, Device>;
  const SourceFile& file = order.files.at(0);
  if (!devices.contains(order.name)) devices.emplace(order.name, Device::open(order.name));
  helper::send_errors_to(file.path);
  const auto desc = decode<KernelDesc>(file.text);
  try {
    devices.at(order.name).kernel(desc);
  } catch (const Error& error) {
    if (error.code() == Errc::device_lost) devices.erase(order.name);
  }
  return {};
}

}  // namespace
}  // namespace plait::compiler

int main(int argc, char** /*argv*/) {  // NOLINT(bugprone-exception-escape): a crash is reported.
  using namespace plait::compiler;
  plait::helper::set_variable(kTrialVariable, "0");
  plait::helper::set_variable("RUST_BACKTRACE", "0");
  plait::helper::crash_quietly();
  return serve_orders(argc, "plait-trial", load, kTrialIdleMilliseconds);
}
