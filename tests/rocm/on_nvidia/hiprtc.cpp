// The functions of libhiprtc. Those of HIP's NVIDIA platform take the same arguments as AMD's.
#include <hip/hiprtc.h>

#include <map>
#include <string_view>

#include "rocm/on_nvidia/exports.hpp"

void* plait::test::on_nvidia(const char* name) {
#define PLAIT_ROW(function) {#function, reinterpret_cast<void*>(&(function))},
  return std::map<std::string_view, void*>{PLAIT_HIPRTC_EXPORTS(PLAIT_ROW)}.at(name);
}
