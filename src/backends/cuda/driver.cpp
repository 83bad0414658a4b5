#include "backends/cuda/driver.hpp"

#include "base/error.hpp"
#include "os/library.hpp"

namespace plait::cuda {
namespace {

Driver load() {
  const SharedLibrary library("NVIDIA's driver", {"libcuda.so.1"});
  decltype(&cuDriverGetVersion) get_version = nullptr;
  library.bind(get_version, "cuDriverGetVersion");
  int version = 0;
  if (get_version(&version) != CUDA_SUCCESS || version < 13000) {
    fail(Errc::backend_unavailable,
         "NVIDIA's driver is for CUDA {}.{}; Plait needs one for CUDA 13 (580 or later)",
         version / 1000, version % 1000 / 10);
  }
  Driver api = {};
#define PLAIT_QUOTE(name) #name
#define PLAIT_BIND(name) library.bind(api.name, PLAIT_QUOTE(name));
  PLAIT_CUDA_FUNCTIONS(PLAIT_BIND)
  if (const CUresult result = api.cuInit(0); result != CUDA_SUCCESS) {
    fail(Errc::backend_unavailable, "NVIDIA's driver did not start: {}", describe(api, result));
  }
  return api;
}

// After one of these errors, every CUDA call in the process fails.
bool is_sticky(CUresult result) {
  switch (result) {
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
      return true;
    default:
      return false;
  }
}

}  // namespace

std::string describe(const Driver& api, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  api.cuGetErrorName(result, &name);
  api.cuGetErrorString(result, &meaning);
  if (name == nullptr || meaning == nullptr) return text("CUDA error {}", static_cast<int>(result));
  return text("{} ({})", meaning, name);
}

const Driver& driver() {
  static Driver api = load();  // Not const, since tests wrap its functions.
  return api;
}

void refuse(CUresult result, const char* doing) {
  Errc code = is_sticky(result) ? Errc::device_lost : Errc::execution_failed;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) code = Errc::out_of_memory;
  fail(code, "CUDA failed while {}: {}", doing, describe(driver(), result));
}

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device), "reading the device's limits");
  return value;
}

}  // namespace plait::cuda
