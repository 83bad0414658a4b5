// This reads CPUID itself, since cpu_features 0.9 lacks AVX-VNNI-INT8, AVX10.2 and AMX-FP8.
#include "os/detection.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <system_error>

#include "base/error.hpp"
#include "os/macos.hpp"

#if defined(__linux__)
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif
#if defined(__x86_64__) && !defined(_MSC_VER)
#include <cpuid.h>
#endif

namespace plait {
namespace {

using enum Capability;

template <class... Bits>
bool has(std::uint64_t word, Bits... bits) {
  return (((word >> bits & 1) != 0) && ...);
}

Capabilities when(bool present, Capabilities capabilities) {
  return present ? capabilities : Capabilities();
}

// Vulkan and WebGPU do not tell the compute capability, but each chip has a block of identifiers.
Capabilities nvidia_by_identifier(std::uint32_t device) {
  struct Chips {
    std::uint32_t first, last;
    int major, minor;
  };
  constexpr auto kChips = std::to_array<Chips>({{0x2080, 0x20ff, 8, 0},
                                                {0x2200, 0x22ff, 8, 6},
                                                {0x2300, 0x237f, 9, 0},
                                                {0x2400, 0x25ff, 8, 6},
                                                {0x2680, 0x28ff, 8, 9},
                                                {0x2900, 0x29ff, 10, 0},
                                                {0x2b80, 0x2fff, 12, 0},
                                                {0x3180, 0x31ff, 10, 3}});
  for (const Chips& chips : kChips) {
    if (chips.first <= device && device <= chips.last) {
      return nvidia_capabilities(chips.major, chips.minor);
    }
  }
  return nvidia;
}

// "Apple M3 Pro". The M3 and the A17 began family 9, the M5 and the A19 family 10.
Capabilities apple_by_name(std::string_view name) {
  constexpr std::size_t kSeries = 6;
  int number = 0;
  if (name.starts_with("Apple M") || name.starts_with("Apple A")) {
    std::from_chars(name.data() + kSeries + 1, name.data() + name.size(), number);
    if (name[kSeries] == 'A') number -= 14;
  }
  return apple | when(number >= 3, apple9) | when(number >= 5, apple10);
}

#if defined(PLAIT_X86_64)

CpuidLeaf cpuid(unsigned leaf, unsigned part = 0) {
  CpuidLeaf words;
#if defined(_MSC_VER)
  std::array<int, 4> registers = {};
  __cpuid(registers.data(), static_cast<int>(leaf & 0x8000'0000));
  if (leaf > static_cast<unsigned>(registers[0])) return words;
  __cpuidex(registers.data(), static_cast<int>(leaf), static_cast<int>(part));
  words = std::bit_cast<CpuidLeaf>(registers);
#else
  __get_cpuid_count(leaf, part, &words.a, &words.b, &words.c, &words.d);
#endif
  return words;
}

X86Report read_x86() {
  X86Report report = {cpuid(1),       cpuid(7),    cpuid(7, 1),
                      cpuid(0x1e, 1), cpuid(0x24), cpuid(0x80000001)};
  if (!has(report.basic.c, 27)) return report;
#if defined(__GNUC__) || defined(__clang__)
  __asm__("xgetbv" : "=a"(report.xcr0) : "c"(0) : "edx");
#else
  report.xcr0 = static_cast<std::uint32_t>(_xgetbv(0));
#endif
  return report;
}

#endif

Capabilities read_cpu() {
#if defined(PLAIT_X86_64)
  return x86_capabilities(x86_report());
#elif defined(__APPLE__)
  return macos::capabilities(macos::sysctl_flag);
#elif defined(__aarch64__)
  return arm_capabilities(getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#else
  return serial;
#endif
}

}  // namespace

int x86_level(const X86Report& report) {
  // SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2, POPCNT; LAHF.
  const bool v2 = has(report.basic.c, 0, 9, 13, 19, 20, 23) && has(report.extended.c, 0);
  // FMA, MOVBE, AVX, F16C; BMI, AVX2, BMI2; LZCNT.
  const bool v3 = v2 && has(report.xcr0, 1, 2) && has(report.basic.c, 12, 22, 28, 29) &&
                  has(report.more.b, 3, 5, 8) && has(report.extended.c, 5);
  // F, DQ, CD, BW, VL.
  const bool v4 = v3 && has(report.xcr0, 5, 6, 7) && has(report.more.b, 16, 17, 28, 30, 31);
  return 1 + v2 + v3 + v4;
}

Capabilities x86_capabilities(const X86Report& report) {
  const int level = x86_level(report);
  Capabilities set = serial;
  if (level < 3) return set;
  set |=
      avx2 | when(has(report.newer.a, 4), avx_vnni) | when(has(report.newer.d, 4), avx_vnni_int8);
  if (level < 4) return set;
  set |= avx512 | when(has(report.more.c, 11), avx512_vnni) |
         when(has(report.newer.a, 5), avx512_bf16) |
         when(has(report.more.d, 8), avx512_vp2intersect) |
         when(has(report.more.d, 23), avx512_fp16) |
         when(has(report.newer.d, 19) && (report.avx10.b & 0xff) >= 2, avx10_2);
  // BF16, TILE and INT8.
  if (!has(report.xcr0, 17, 18) || !has(report.more.d, 22, 24, 25)) return set;
  return set | amx | when(has(report.newer.a, 21), amx_fp16) |
         when(has(report.tiles.a, 4), amx_fp8);
}

Capabilities arm_capabilities(std::uint64_t hwcap, std::uint64_t hwcap2) {
  if (!has(hwcap, 1)) return serial;
  return serial | neon | when(has(hwcap, 9, 10), neon_fp16) | when(has(hwcap2, 14), neon_bf16) |
         when(has(hwcap, 23), neon_fhm) | when(has(hwcap, 20), neon_dot) |
         when(has(hwcap2, 51, 53), neon_fp8) |
         when(has(hwcap, 22), {sve, sve_fp16, sve_dot}) |  // Both are part of SVE itself.
         when(has(hwcap, 22) && has(hwcap2, 12), sve_bf16) |
         when(has(hwcap, 22) && has(hwcap2, 1), sve2) | when(has(hwcap2, 23), sme) |
         when(has(hwcap2, 23, 25), sme_f64) | when(has(hwcap2, 23, 40), sme_bi32);
}

// Up to Hopper, each generation has what the last one had. The Blackwells differ from each other.
Capabilities nvidia_capabilities(int major, int minor) {
  const int number = 10 * major + minor;
  return nvidia | when(number >= 80, ampere) | when(number >= 89, ada) |
         when(number >= 90, hopper) | when(major == 10 || major == 11, blackwell) |
         when(number == 103, blackwell_ultra) | when(major == 12, blackwell_rtx);
}

Capabilities amd_capabilities(int major, int minor) {
  return amd | when(major == 9 && (minor == 4 || minor == 5), cdna3) |
         when(major == 9 && minor == 5, cdna4) | when(major == 12 && minor == 5, cdna5);
}

Capabilities pci_capabilities(std::uint32_t vendor, std::uint32_t device, std::string_view name) {
  if (vendor == 0x10de) return nvidia_by_identifier(device);
  if (vendor == 0x1002) {
    const std::uint32_t block = device & ~0x1fU;
    if (block == 0x74a0) return amd_capabilities(9, 4);
    return block == 0x75a0 ? amd_capabilities(9, 5) : amd;
  }
  // Mesa's driver for Apple's GPUs reports Mesa as the vendor.
  if (vendor == 0x106b || name.starts_with("Apple ")) return apple_by_name(name);
  return when(vendor == 0x8086, intel);
}

#if defined(PLAIT_X86_64)
const X86Report& x86_report() {
  static const X86Report report = read_x86();
  return report;
}
#endif

Capabilities detect_cpu() {
  static const Capabilities detected = read_cpu();
  return detected;
}

Capabilities environment_mask() {
  const char* names = std::getenv("PLAIT_CAPABILITIES");
  if (names == nullptr || *names == 0) return Capabilities::any();
  try {
    return Capabilities::parse(names);
  } catch (const Error& error) {
    fail(error.code(), "PLAIT_CAPABILITIES: {}", error.what());
  }
}

int try_configure_thread([[maybe_unused]] Capabilities capabilities) noexcept {
#if defined(__x86_64__) && defined(__linux__)
  // Windows needs no asking. Linux grants the tiles to the whole process, and to the children that
  // it forks.
  static std::atomic<bool> granted = false;
  if ((capabilities & kAllAmx).empty() || granted.load(std::memory_order_acquire)) return 0;
  if (!detect_cpu().contains(amx)) return 0;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  if (syscall(SYS_arch_prctl, kRequestPermission, kTileData) != 0) return errno;
  granted.store(true, std::memory_order_release);
#endif
  return 0;
}

void configure_thread(Capabilities capabilities) {
  const int error = try_configure_thread(capabilities);
  if (error == 0) return;
  fail(Errc::unsupported, "configure_thread: the system refuses AMX ({}); {}",
       std::generic_category().message(error),
       error == ENOSPC ? "a signal stack is too small for its registers"
                       : "it takes Linux 5.16 or later");
}

}  // namespace plait
