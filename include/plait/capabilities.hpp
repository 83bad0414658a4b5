// What a processor can do, what this binary has code for, and what is therefore used. See
// docs/capabilities.md.
//
// Plait has code for these. The other names are only detected, for your own code to use.
//
// - `avx2` (all of x86-64-v3), `avx512` (all of x86-64-v4) and `neon`: most operations. RMSD,
//   products into 64-bit integers, and element-wise work whose values no 64-bit lane holds stay
//   with the portable kernels.
// - `avx_vnni`, `avx512_vnni` and `neon_dot`: products and distances of i8.
// - `avx512_bf16` and `neon_bf16`: products and cosines of bf16.
// - `amx`: matrix products of bf16 and of i8.
// - Each vendor's baseline, `hopper` and `cooperative_matrices`.
//
// NVIDIA's generations are `ampere` from compute capability 8.0, `ada` from 8.9, `hopper` from 9.0,
// `blackwell` for 10.x and 11.x, `blackwell_ultra` for 10.3, and `blackwell_rtx` for 12.x.
//
// Without a mask, Slang kernels are compiled for the very processor. With one they are for
// x86-64-v4 if it has `avx512`, for x86-64-v3 if it has `avx2`, and otherwise for the baseline. A
// mask without `hopper` makes such a GPU run code for compute_80, and start no command early.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <string_view>

#include <plait/api.hpp>

namespace plait {

/// The value is the bit in Capabilities::bits(), and never changes.
enum class Capability : std::uint8_t {
  serial,  ///< The portable kernels on a CPU. No mask takes it away.
  // x86
  avx2,
  avx_vnni,
  avx_vnni_int8,
  avx512,
  avx512_vnni,
  avx512_bf16,
  avx512_vp2intersect,
  avx512_fp16,
  avx10_2,
  amx,
  amx_fp16,
  amx_fp8,
  // Arm
  neon,
  neon_fp16,
  neon_bf16,
  neon_fhm,
  neon_dot,
  neon_fp8,
  sve,
  sve_fp16,
  sve_bf16,
  sve_dot,
  sve2,
  sme,
  sme_f64,
  sme_bi32,
  // RISC-V, WebAssembly, Power and LoongArch. These are reserved, and never detected.
  rvv,
  rvv_zvfh,
  rvv_zvfbfwma,
  rvv_zvbb,
  wasm_simd,
  wasm_relaxed_simd,
  vsx,
  lasx,
  // GPUs: each vendor's baseline, then its generations.
  nvidia = 42,
  ampere,
  ada,
  hopper,
  blackwell,
  blackwell_ultra,
  blackwell_rtx,
  amd,
  cdna3,
  cdna4,
  cdna5,
  apple,
  apple9,
  apple10,
  intel,
  cooperative_matrices,  ///< Of any vendor, through Vulkan.
};

/// The enumerator's name.
PLAIT_API std::string_view to_string(Capability capability);

/// A set of capabilities. Iteration is in the order of the enumerators.
class Capabilities {
 public:
  class iterator {  // NOLINT(readability-identifier-naming): the standard library's name.
   public:
    using value_type = Capability;           // NOLINT(readability-identifier-naming)
    using difference_type = std::ptrdiff_t;  // NOLINT(readability-identifier-naming)

    constexpr iterator() = default;
    constexpr Capability operator*() const {
      return static_cast<Capability>(std::countr_zero(left_));
    }
    constexpr iterator& operator++() {
      left_ &= left_ - 1;
      return *this;
    }
    constexpr iterator operator++(int) {
      const iterator before = *this;
      ++*this;
      return before;
    }
    friend constexpr bool operator==(iterator, iterator) = default;

   private:
    friend Capabilities;
    constexpr explicit iterator(std::uint64_t left) : left_(left) {}

    std::uint64_t left_ = 0;
  };

  constexpr Capabilities() = default;
  constexpr Capabilities(Capability one)  // NOLINT(google-explicit-constructor)
      : bits_(std::uint64_t{1} << static_cast<int>(one)) {}
  constexpr Capabilities(std::initializer_list<Capability> several) {
    for (const Capability one : several) *this |= one;
  }

  static constexpr Capabilities cpus() { return between(Capability::serial, Capability::lasx); }
  static constexpr Capabilities gpus() {
    return between(Capability::nvidia, Capability::cooperative_matrices);
  }
  static constexpr Capabilities any() { return exactly(cpus().bits_ | gpus().bits_); }
  /// Bits that name nothing are dropped.
  static constexpr Capabilities from_bits(std::uint64_t bits) {
    return exactly(bits & any().bits_);
  }
  /// Reads "serial,avx2" or "any,-amx": names and "cpus", "gpus", "any" or "none", each added in
  /// turn, or removed if it follows a minus. Throws invalid_argument for anything else.
  PLAIT_API static Capabilities parse(std::string_view names);

  constexpr std::uint64_t bits() const { return bits_; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr std::size_t size() const { return static_cast<std::size_t>(std::popcount(bits_)); }
  /// Whether it has all of them.
  constexpr bool contains(Capabilities others) const { return others.without(*this).empty(); }
  [[nodiscard]] constexpr Capabilities without(Capabilities others) const {
    return exactly(bits_ & ~others.bits_);
  }
  constexpr iterator begin() const { return iterator(bits_); }
  constexpr iterator end() const { return {}; }

  constexpr Capabilities& operator|=(Capabilities others) {
    bits_ |= others.bits_;
    return *this;
  }
  constexpr Capabilities& operator&=(Capabilities others) {
    bits_ &= others.bits_;
    return *this;
  }
  friend constexpr Capabilities operator|(Capabilities a, Capabilities b) { return a |= b; }
  friend constexpr Capabilities operator&(Capabilities a, Capabilities b) { return a &= b; }
  friend constexpr bool operator==(Capabilities, Capabilities) = default;

 private:
  static constexpr Capabilities exactly(std::uint64_t bits) {
    Capabilities set;
    set.bits_ = bits;
    return set;
  }
  static constexpr Capabilities between(Capability first, Capability last) {
    return exactly(2 * Capabilities(last).bits_ - Capabilities(first).bits_);
  }

  std::uint64_t bits_ = 0;
};

constexpr Capabilities operator|(Capability a, Capability b) { return {a, b}; }

/// "serial,avx2,avx512", or "none". Capabilities::parse reads it back.
PLAIT_API std::string to_string(Capabilities capabilities);
PLAIT_API std::ostream& operator<<(std::ostream& stream, Capabilities capabilities);

struct CapabilitySets {
  Capabilities detected;  ///< The hardware has it, and the system keeps its registers.
  Capabilities compiled;  ///< This binary holds code for it, for this back end.
  /// Both, and allowed by PLAIT_CAPABILITIES and by the mask that the device was opened with.
  Capabilities enabled;

  friend bool operator==(const CapabilitySets&, const CapabilitySets&) = default;
};

/// As DeviceInfo::capabilities of the CPU, without loading any driver.
PLAIT_API CapabilitySets cpu_capabilities();

enum class GpuVendor { nvidia, amd, apple };

/// How many devices the vendor's own runtime (CUDA, HIP, Metal) has. Zero without that runtime.
PLAIT_API std::size_t gpu_count(GpuVendor vendor);
/// Of a device of that runtime. Throws no_device unless `ordinal` is below gpu_count(vendor).
PLAIT_API CapabilitySets gpu_capabilities(GpuVendor vendor, std::size_t ordinal);

/// Lets the calling thread use those of `capabilities` that the CPU has; today only AMX needs it.
/// Idempotent. Plait calls it on every thread that runs a kernel, so it is for your own threads.
/// Throws unsupported, with the system's reason, if that is refused.
PLAIT_API void configure_thread(Capabilities capabilities = Capabilities::any());

}  // namespace plait
