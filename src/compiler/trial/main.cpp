// plait-trial: loads foreign kernels on devices of its own, so that the library learns which of
// them would end a process. It runs none.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include <plait/device.hpp>

#include "compiler/serve.hpp"
#include "compiler/trial.hpp"

namespace plait::compiler {
namespace {

// An open device holds memory of the GPU, so this process does not stay for long.
constexpr int kTrialIdleMilliseconds = 3'000;

// Only a device that cannot be opened is an error here. The library meets any other by itself.
std::string load(const Order& order) {
  static auto& devices = *new std::map<std::string, Device>;
  const SourceFile& file = order.files.at(0);
  const int log = open(file.path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (!devices.contains(order.name)) devices.emplace(order.name, Device::open(order.name));
  dup2(log, STDERR_FILENO);
  close(log);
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
  setenv(kTrialVariable, "0", 1);
  setenv("RUST_BACKTRACE", "0", 1);
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  return serve_orders(argc, "plait-trial", load, kTrialIdleMilliseconds);
}
