#include "backends/rocm/runtime.hpp"

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/library.hpp"
#include "os/rocm.hpp"

namespace plait::rocm {
namespace {

// Before 6.3, a graph that is destroyed while it runs is freed at once or at some later wait.
constexpr int kOldestVersion = 60'300'000;

Runtime load_runtime() {
  const SharedLibrary library("ROCm's HIP runtime", rocm_library_paths("amdhip64"));
  GetVersion* get_version = nullptr;
  library.bind(get_version, "hipRuntimeGetVersion");
  int version = 0;
  if (get_version(&version) == Result::success && version < kOldestVersion) {
    fail(Errc::backend_unavailable, "the HIP runtime is version {}.{}; Plait needs 6.3 or later",
         version / 10'000'000, version / 100'000 % 100);
  }
  Runtime api;
#define PLAIT_BIND_HIP(name, ...) library.bind(api.name.function, #name);
  PLAIT_HIP_FUNCTIONS(PLAIT_BIND_HIP)
#undef PLAIT_BIND_HIP
  library.bind(api.get_last_error, "hipGetLastError");
  library.bind(api.error_name, "hipGetErrorName");
  library.bind(api.error_meaning, "hipGetErrorString");
  // Exit handlers run last in, first out, so the runtime must have started before this one is set.
  if (int count = 0; api.hipGetDeviceCount.function(&count) == Result::no_device) {
    fail(Errc::backend_unavailable,
         "HIP found no GPU; it needs the driver amdgpu, and access to /dev/kfd and /dev/dri");
  }
  if (!at_exit([] { living_generation = -1; })) throw std::bad_alloc();
  living_generation = fork_generation();
  return api;
}

bool loses_the_device(Result result) {
  using enum Result;
  return result == deinitialized || result == ecc_not_correctable || result == illegal_address ||
         result == launch_timeout || result == context_is_destroyed || result == assertion ||
         result == launch_failure;
}

}  // namespace

const Runtime& hip() {
  static const Runtime api = load_runtime();
  return api;
}

void forget_last_error() { hip().get_last_error(); }

std::string describe(Result result) {
  if (runtime_has_ended()) return "its runtime survives neither fork() nor exit()";
  return text("{} ({})", hip().error_meaning(result), hip().error_name(result));
}

void refuse(Result result, const char* doing) {
  Errc code = loses_the_device(result) ? Errc::device_lost : Errc::execution_failed;
  if (result == Result::out_of_memory) code = Errc::out_of_memory;
  fail(code, "HIP failed while {}: {}", doing, describe(result));
}

Properties properties_of(int ordinal) {
  Properties properties = {};
  check(hip().hipGetDevicePropertiesR0600(&properties, ordinal), "reading the device's limits");
  properties.name.back() = properties.arch.back() = '\0';
  return properties;
}

}  // namespace plait::rocm
