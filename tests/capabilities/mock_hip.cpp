// The two calls of HIP that Plait makes. MOCK_HIP_DEVICES lists a major and a minor version for
// each device; with none it fails as HIP does.
#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kNoDevice = 100, kInvalidDevice = 101;

}  // namespace

extern "C" int hipDeviceComputeCapability(int* major, int* minor, int device) {
  const char* rest = std::getenv("MOCK_HIP_DEVICES");
  for (int used = 0; rest != nullptr && device >= 0; --device, rest += used) {
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the test wrote it.
    if (std::sscanf(rest, "%d.%d%n", major, minor, &used) != 2) break;
    if (device == 0) return 0;
  }
  return kInvalidDevice;
}

extern "C" int hipGetDeviceCount(int* count) {
  int major = 0, minor = 0;
  for (*count = 0; hipDeviceComputeCapability(&major, &minor, *count) == 0;) ++*count;
  return *count == 0 ? kNoDevice : 0;
}
