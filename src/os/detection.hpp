// Which capabilities hardware has. Each decoder is a pure function of what the processor, the
// system or a driver reports, so that all of them are tested on any machine.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <plait/capabilities.hpp>

#include "base/processor.hpp"

namespace plait {

struct CpuidLeaf {
  std::uint32_t a = 0, b = 0, c = 0, d = 0;
};

struct X86Report {
  CpuidLeaf basic;         ///< Leaf 1.
  CpuidLeaf more;          ///< Leaf 7.
  CpuidLeaf newer;         ///< Leaf 7, part 1.
  CpuidLeaf tiles;         ///< Leaf 0x1e, part 1.
  CpuidLeaf avx10;         ///< Leaf 0x24.
  CpuidLeaf extended;      ///< Leaf 0x80000001.
  std::uint32_t xcr0 = 0;  ///< The registers that the system keeps across a switch of threads.
};

/// 1 to 4, as the x86-64 psABI counts.
int x86_level(const X86Report& report);
Capabilities x86_capabilities(const X86Report& report);
/// From Linux's AT_HWCAP and AT_HWCAP2, which only list what the system supports too.
Capabilities arm_capabilities(std::uint64_t hwcap, std::uint64_t hwcap2);

/// From CUDA's compute capability.
Capabilities nvidia_capabilities(int major, int minor);
/// From HIP's: 9 and 4 for gfx942.
Capabilities amd_capabilities(int major, int minor);
/// From the PCI identifiers and the name that Vulkan and WebGPU report.
Capabilities pci_capabilities(std::uint32_t vendor, std::uint32_t device, std::string_view name);

#if defined(PLAIT_X86_64)
const X86Report& x86_report();
#endif

/// Of this processor.
Capabilities detect_cpu();

/// What PLAIT_CAPABILITIES allows now. Throws invalid_argument if it is malformed.
Capabilities environment_mask();

inline constexpr Capabilities kAllAmx = {Capability::amx, Capability::amx_fp16,
                                         Capability::amx_fp8};

/// configure_thread, giving errno in place of throwing. Zero is success.
int try_configure_thread(Capabilities capabilities) noexcept;

}  // namespace plait
