// What the layers above need to know that differs between Linux, macOS and Windows.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include <plait/capabilities.hpp>

#if defined(__APPLE__) && !defined(__aarch64__)
#error "Of the Macs, Plait supports only those with Apple silicon"
#endif

#if defined(_WIN32) && !defined(__x86_64__) && !defined(_M_X64)
#error "On Windows, Plait supports only x86-64"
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

/// The levels of x86-64 as C++ compilers name them, and as targets of CPU kernels. Those of Windows
/// have names of their own, for the same reason.
inline constexpr std::array kX86Levels = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};
#if defined(_WIN32)
inline constexpr std::array kX86InstructionSets = {"win64", "win64-v2", "win64-v3", "win64-v4"};
#else
inline constexpr auto kX86InstructionSets = kX86Levels;
#endif

/// The C++ compiler's option for the Arm target.
const char* arm_baseline_option();

/// Text that differs between processors with different instructions. For x86, see x86_report().
std::string instruction_report();

/// Those of each GPU that Metal has.
std::vector<Capabilities> metal_gpus();

/// The C++ compilers to look for, best first. Some may be empty.
std::vector<std::string> usual_compilers();

/// The options with which `program` compiles code for this system.
std::vector<std::string> object_options(const std::string& program);
/// The arguments with which Zig's linker makes what load_object takes.
std::vector<std::string> zig_link_arguments(const std::string& from, const std::string& to);

/// The last options of a C++ compiler's command that makes what load_object takes. The object needs
/// only the C library, and an undefined name is an error.
std::vector<std::string> object_link_options(const std::string& program);

}  // namespace plait
