// What the layers above need to know that differs between Linux and macOS.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <plait/capabilities.hpp>

#if defined(__APPLE__) && !defined(__aarch64__)
#error "Of the Macs, Plait supports only those with Apple silicon"
#endif

namespace plait {

/// For read and write. Where Linux would do part of a larger request, macOS refuses it.
inline constexpr std::size_t kMostBytesPerCall = std::size_t{1} << 30;

bool is_main_thread();

/// The target of CPU kernels for any 64-bit Arm processor. Neither system loads the other's code,
/// so each goes by its own word.
#if defined(__APPLE__)
inline constexpr const char* kArmInstructionSet = "arm64";
#else
inline constexpr const char* kArmInstructionSet = "aarch64";
#endif

/// The C++ compiler's option for that target.
const char* arm_baseline_option();

/// Text that differs between processors with different instructions. For x86, see x86_report().
std::string instruction_report();

/// Those of each GPU that Metal has.
std::vector<Capabilities> metal_gpus();

/// The last options of a C++ compiler's command that makes what load_object takes. The object needs
/// only the C library, and an undefined name is an error.
std::vector<std::string> object_link_options();

}  // namespace plait
