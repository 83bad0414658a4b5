#include "os/system.hpp"

#include "base/error.hpp"

#if defined(__APPLE__)
#include <pthread.h>

#include "os/detection.hpp"
#include "os/macos.hpp"
#else
#include <sys/auxv.h>
#include <unistd.h>
#endif

namespace plait {

#if defined(__APPLE__)

bool is_main_thread() { return pthread_main_np() != 0; }

const char* arm_baseline_option() { return "-mcpu=apple-m1"; }

std::string instruction_report() { return macos::sysctl_text("machdep.cpu.brand_string"); }

// A Mac with Apple silicon has one, which is part of its processor.
std::vector<Capabilities> metal_gpus() {
  constexpr std::uint32_t kApple = 0x106b;
  return {pci_capabilities(kApple, 0, instruction_report())};
}

// The linker signs the object, without which it would not load.
std::vector<std::string> object_link_options() { return {"-dynamiclib", "-nostdlib++", "-Wl,-x"}; }

#else

bool is_main_thread() { return gettid() == getpid(); }

const char* arm_baseline_option() { return "-march=armv8-a"; }

std::string instruction_report() {
  return text("{:x} {:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
}

std::vector<Capabilities> metal_gpus() { return {}; }

std::vector<std::string> object_link_options() {
  return {"-shared", "-nostdlib", "-s", "-Wl,-z,defs", "-Wl,--as-needed", "-lm", "-lc", "-lgcc"};
}

#endif

}  // namespace plait
