// Lists on ROCm, beside the same kernel launched by hand through HIP.
#include <dlfcn.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "chains.hpp"
#include "embedded/cuda_chains.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

// The kernel `spread` of cuda_chains.slang.
constexpr const char* kSpreadInHip = R"(
extern "C" __global__ void spread(const float* from, float* to) {
  const unsigned i = blockIdx.x * 256 + threadIdx.x;
  to[i] = fminf(from[(i + 1) % 4096], from[(i + 2081) % 4096]) + 1;
})";

// A library of ROCm, whose functions return zero if they succeed.
class RocmLibrary {
 public:
  explicit RocmLibrary(const std::string& name) {
    const char* root = std::getenv("ROCM_PATH");
    const std::string chosen = std::string(root != nullptr ? root : "/opt/rocm") + "/lib/";
    for (const std::string& folder : {chosen, std::string()}) {
      for (const char* version : {".so.7", ".so.6"}) {
        const std::string path = std::string(folder).append(name).append(version);
        if (handle_ == nullptr) handle_ = dlopen(path.c_str(), RTLD_NOW);
      }
    }
    require(handle_ != nullptr, name + " could not be loaded");
  }

  template <class... Parameters>
  auto function(const char* name) const {
    auto* found = reinterpret_cast<int (*)(Parameters...)>(dlsym(handle_, name));
    require(found != nullptr, std::string(name) + " is missing");
    return found;
  }
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    require(function<Arguments...>(name)(arguments...) == 0, std::string(name) + " failed");
  }

 private:
  void* handle_ = nullptr;
};

// Without an option, hiprtc compiles for the current device.
std::vector<char> compile_spread() {
  const RocmLibrary hiprtc("libhiprtc");
  void* program = nullptr;
  std::size_t size = 0;
  hiprtc.call("hiprtcCreateProgram", &program, kSpreadInHip, "spread.hip", 0, nullptr, nullptr);
  hiprtc.call("hiprtcCompileProgram", program, 0, nullptr);
  hiprtc.call("hiprtcGetCodeSize", program, &size);
  std::vector<char> code(size);
  hiprtc.call("hiprtcGetCode", program, code.data());
  hiprtc.call("hiprtcDestroyProgram", &program);
  return code;
}

void rocm_chains(const Device& unfused) {
  const Device device = Device::open(unfused.info().id);
  Chains chains(device, 8, device.compile(embedded::cuda_chains()).kernel("spread"),
                Chains::Reads::neighbours);

  const RocmLibrary hip("libamdhip64");
  void *module = nullptr, *spread = nullptr, *stream = nullptr;
  hip.call("hipModuleLoadData", &module, compile_spread().data());
  hip.call("hipModuleGetFunction", &spread, module, "spread");
  hip.call("hipStreamCreateWithFlags", &stream, /*non-blocking*/ 1U);
  const auto launch =
      hip.function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void*, void**, void**>("hipModuleLaunchKernel");
  std::vector<void*> addresses;
  for (const auto& buffer : chains.buffers()) addresses.push_back(buffer.native());
  const auto by_hand = [&] {
    int failures = 0;
    for (std::size_t index = 0; index < kDispatches; ++index) {
      std::array<void*, 2> arguments = {&addresses[index % addresses.size()],
                                        &addresses[(index + chains.size()) % addresses.size()]};
      failures |=
          launch(spread, kElements / 256, 1, 1, 256, 1, 1, 0, stream, arguments.data(), nullptr);
    }
    require(failures == 0, "a launch failed");
    hip.call("hipStreamSynchronize", stream);
    chains.count();
  };

  // Its graph is made in the background once the list has come back.
  const auto run = [&] { chains.run(); };
  for (int round = 0; round < 8; ++round) run();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const auto time = medians({run, by_hand});
  chains.check();
  report({"8 chains that read their neighbours, recorded afresh", "us/dispatch",
          time[0] / kDispatches, "HIP launches on one stream", time[1] / kDispatches, faster(8)});
  hip.call("hipStreamDestroy", stream);
  hip.call("hipModuleUnload", module);
}

const Group kRocmChains("rocm", "chains", rocm_chains);

}  // namespace
}  // namespace plait::bench
