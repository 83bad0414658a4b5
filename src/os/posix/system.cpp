#include "os/system.hpp"

#include "base/error.hpp"
#include "os/library.hpp"
#include "os/location.hpp"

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
std::vector<std::string> object_link_options(const std::string& /*program*/) {
  return {"-dynamiclib", "-nostdlib++", "-Wl,-x"};
}

#else

bool is_main_thread() { return gettid() == getpid(); }

const char* arm_baseline_option() { return "-march=armv8-a"; }

std::string instruction_report() {
  return text("{:x} {:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
}

std::vector<Capabilities> metal_gpus() { return {}; }

std::vector<std::string> object_link_options(const std::string& /*program*/) {
  return {"-shared", "-nostdlib", "-s", "-Wl,-z,defs", "-Wl,--as-needed", "-lm", "-lc", "-lgcc"};
}

#endif

std::vector<std::string> usual_compilers() {
  return {"g++", "clang++", "c++", file_beside_python_package("ziglang/zig")};
}

std::vector<std::string> object_options(const std::string& /*program*/) {
  return {"-fPIC", "-fstack-clash-protection"};
}

std::vector<std::string> zig_link_arguments(const std::string& from, const std::string& to) {
  std::vector<std::string> words = {"ld.lld",      "-shared", "-s", "-z", "defs",
                                    "--as-needed", from,      "-o", to};
  for (std::string& library : runtime_library_files()) words.push_back(std::move(library));
  return words;
}

}  // namespace plait
