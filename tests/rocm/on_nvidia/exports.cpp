// The loader asks for an indirect function's address when dlsym looks it up.
#include "rocm/on_nvidia/exports.hpp"

#define PLAIT_EXPORT(name, ...)                                                              \
  auto find_##name() { return reinterpret_cast<void (*)()>(plait::test::on_nvidia(#name)); } \
  [[gnu::ifunc("find_" #name)]] void name();

extern "C" {
#ifdef PLAIT_IS_HIPRTC
PLAIT_HIPRTC_EXPORTS(PLAIT_EXPORT)
#else
PLAIT_HIP_EXPORTS(PLAIT_EXPORT)
PLAIT_EXPORT(hipGetErrorName)
PLAIT_EXPORT(hipGetErrorString)
#endif
}
