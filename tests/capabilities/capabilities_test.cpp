#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>
#include <thread>

#include "common/environment.hpp"
#include "conformance/fixture.hpp"
#include "os/detection.hpp"

namespace plait::test {
namespace {

using enum Capability;

TEST(CapabilitySet, IsASet) {
  constexpr Capabilities kSet = serial | avx512 | avx2;
  static_assert(kSet.size() == 3 && kSet.bits() == 0b10011);
  static_assert(kSet.contains(avx2) && kSet.contains({avx2, avx512}) && kSet.contains({}));
  static_assert(!kSet.contains(amx) && !kSet.contains({avx2, amx}));
  static_assert(kSet.without({avx2, neon}) == (serial | avx512));
  static_assert((kSet & (avx2 | neon)) == avx2 && kSet.without(kSet).empty());
  static_assert(Capabilities::from_bits(~std::uint64_t{0}) == Capabilities::any());
  static_assert(std::forward_iterator<Capabilities::iterator>);
  EXPECT_THAT(std::vector(kSet.begin(), kSet.end()), ElementsAre(serial, avx2, avx512));
}

TEST(CapabilitySet, MasksDivideAllCapabilities) {
  EXPECT_TRUE((Capabilities::cpus() & Capabilities::gpus()).empty());
  EXPECT_EQ(Capabilities::cpus() | Capabilities::gpus(), Capabilities::any());
  EXPECT_TRUE(Capabilities::cpus().contains({serial, amx_fp8, sme_bi32, rvv, vsx, lasx}));
  EXPECT_TRUE(Capabilities::gpus().contains({nvidia, blackwell_rtx, cdna5, apple10}));
}

TEST(CapabilitySet, PrintsWhatItParses) {
  EXPECT_EQ(to_string(avx512 | serial | avx2), "serial,avx2,avx512");
  EXPECT_EQ(testing::PrintToString(sve2 | hopper), "sve2,hopper");
  EXPECT_EQ(to_string(Capabilities()), "none");
  for (const Capability one : Capabilities::any())
    EXPECT_EQ(Capabilities::parse(to_string(one)), one);
  EXPECT_EQ(Capabilities::parse("none"), Capabilities());
  EXPECT_EQ(Capabilities::parse("avx2, gpus"), Capabilities::gpus() | avx2);
  EXPECT_EQ(Capabilities::parse("cpus,-amx"), Capabilities::cpus().without(amx));
  EXPECT_EQ(Capabilities::parse("-amx,-gpus"), Capabilities::cpus().without(amx));
}

TEST(CapabilitySet, RefusesUnknownNames) {
  EXPECT_ERROR(Capabilities::parse("avx2,avx3"), Errc::invalid_argument, "named 'avx3'");
  for (const char* names : {"", "avx2,", "-", "AVX2", "avx2 avx512"}) {
    EXPECT_ERROR(Capabilities::parse(names), Errc::invalid_argument, "serial,avx2,");
  }
}

// As a Sapphire Rapids reports itself.
constexpr X86Report kXeon = {.basic = {.c = 0x7ffefbff},
                             .more = {.b = 0xf3bfbffb, .c = 0xbb417fee, .d = 0xffdd4430},
                             .newer = {.a = 0x1c30},
                             .extended = {.c = 0x121},
                             .xcr0 = 0x602e7};

TEST(Detection, X86HeedsWhichRegistersTheSystemKeeps) {
  X86Report report = kXeon;
  const auto with = [&](std::uint32_t xcr0) {
    report.xcr0 = xcr0;
    return to_string(x86_capabilities(report));
  };
  EXPECT_EQ(with(0x602e7), "serial,avx2,avx_vnni,avx512,avx512_vnni,avx512_bf16,avx512_fp16,amx");
  EXPECT_EQ(with(0x2e7), "serial,avx2,avx_vnni,avx512,avx512_vnni,avx512_bf16,avx512_fp16");
  EXPECT_EQ(with(0x7), "serial,avx2,avx_vnni");
  EXPECT_EQ(with(0x3), "serial");
}

TEST(Detection, X86KnowsTheNewestLevels) {
  X86Report report = kXeon;
  report.more.d |= 1 << 8;
  report.newer = {.a = kXeon.newer.a | 1 << 21, .d = 1 << 4 | 1 << 19};
  report.tiles.a = 1 << 4;
  report.avx10.b = 1;
  const Capabilities added = {avx_vnni_int8, avx512_vp2intersect, amx_fp16, amx_fp8};
  EXPECT_EQ(x86_capabilities(report), x86_capabilities(kXeon) | added);
  report.avx10.b = 2;
  EXPECT_EQ(x86_capabilities(report), x86_capabilities(kXeon) | added | avx10_2);
}

#if defined(__x86_64__)
TEST(Detection, AgreesWithTheKernelAboutThisProcessor) {
  std::ifstream listing("/proc/cpuinfo");
  const std::set<std::string> flags(std::istream_iterator<std::string>(listing), {});
  for (const auto& [capability, flag] :
       {std::pair(avx2, "avx2"), {avx512, "avx512bw"}, {avx512_vnni, "avx512_vnni"}}) {
    EXPECT_EQ(cpu_capabilities().detected.contains(capability), flags.contains(flag)) << flag;
  }
}
#endif

TEST(Detection, ArmGoesByHardwareCapabilities) {
  EXPECT_EQ(arm_capabilities(0x8ff, 0), serial | neon);        // Cortex-A72.
  EXPECT_EQ(to_string(arm_capabilities(0xdfffffff, 0x1f201)),  // Neoverse V1.
            "serial,neon,neon_fp16,neon_bf16,neon_fhm,neon_dot,sve,sve_fp16,sve_bf16,sve_dot");
  const std::uint64_t one = 1, matrices = one << 23 | one << 25 | one << 40;
  EXPECT_EQ(to_string(arm_capabilities(0x8ff, matrices | one << 51 | one << 53)),
            "serial,neon,neon_fp8,sme,sme_f64,sme_bi32");
}

TEST(Detection, GpusGoByGeneration) {
  EXPECT_EQ(nvidia_capabilities(7, 5), nvidia);
  EXPECT_EQ(nvidia_capabilities(8, 6), nvidia | ampere);
  const Capabilities h100 = {nvidia, ampere, ada, hopper};
  EXPECT_EQ(nvidia_capabilities(9, 0), h100);
  EXPECT_EQ(nvidia_capabilities(10, 3), h100 | blackwell | blackwell_ultra);
  EXPECT_EQ(nvidia_capabilities(12, 0), h100 | blackwell_rtx);
  EXPECT_EQ(pci_capabilities(0x10de, 0x2330, "NVIDIA H100"), h100);
  EXPECT_EQ(pci_capabilities(0x10de, 0x2684, "RTX 4090"), h100.without(hopper));
  EXPECT_EQ(pci_capabilities(0x1002, 0x74a1, "MI300X"), amd | cdna3);
  EXPECT_EQ(pci_capabilities(0x106b, 0, "Apple M2 Max"), apple);
  EXPECT_EQ(pci_capabilities(0x10005, 0, "Apple M5"), apple | apple9 | apple10);
  EXPECT_EQ(pci_capabilities(0x10005, 0, "llvmpipe"), Capabilities());
}

TEST(Vendors, RocmDevicesAreCountedThroughHip) {
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  const auto mock = program.parent_path() / "../lib/libplait_mock_hip.so";
  if (!std::filesystem::exists(mock)) GTEST_SKIP() << mock << " is missing";
  ASSERT_NE(dlopen(mock.c_str(), RTLD_NOW), nullptr) << dlerror();
  EXPECT_EQ(gpu_count(GpuVendor::amd), 0);

  const ScopedVariable devices("MOCK_HIP_DEVICES", "11.0 9.5 12.5");
  ASSERT_EQ(gpu_count(GpuVendor::amd), 3);
  EXPECT_EQ(gpu_capabilities(GpuVendor::amd, 0).detected, amd);
  EXPECT_EQ(gpu_capabilities(GpuVendor::amd, 1).detected, amd | cdna3 | cdna4);
  EXPECT_EQ(gpu_capabilities(GpuVendor::amd, 1).compiled, amd | cdna3 | cdna4 | cdna5);
  EXPECT_EQ(gpu_capabilities(GpuVendor::amd, 2).detected, amd | cdna5);
  EXPECT_ERROR(gpu_capabilities(GpuVendor::amd, 3), Errc::no_device, "runtime has 3");
}

TEST(Vendors, CountsAgreeWithTheDevices) {
  const std::vector<DeviceInfo> all = devices();
  const auto is_cuda = [](const DeviceInfo& info) { return info.backend == "cuda"; };
  EXPECT_EQ(gpu_count(GpuVendor::nvidia), std::count_if(all.begin(), all.end(), is_cuda));
  EXPECT_EQ(gpu_count(GpuVendor::apple), 0);
}

TEST(Masks, EnabledIsWhatIsDetectedAndCompiled) {
  const ScopedVariable mask("PLAIT_CAPABILITIES", "");
  for (const DeviceInfo& info : devices()) {
    const CapabilitySets& sets = info.capabilities;
    EXPECT_EQ(sets.enabled, sets.detected & sets.compiled) << info.id;
    const bool is_cpu = info.backend == "cpu";
    EXPECT_TRUE((is_cpu ? Capabilities::cpus() : Capabilities::gpus())
                    .contains(sets.detected | sets.compiled));
    EXPECT_EQ(Device::open(info.id).info().capabilities, sets) << info.id;
    EXPECT_EQ(Device::open(info.id, {.capabilities = Capabilities()}).info().capabilities.enabled,
              is_cpu ? Capabilities(serial) : Capabilities());
  }
}

TEST(Masks, TheEnvironmentAndTheOptionsBothApply) {
  const ScopedVariable mask("PLAIT_CAPABILITIES", "avx2,avx512,neon");
  const CapabilitySets sets = cpu_capabilities();
  const Capabilities both = sets.detected & sets.compiled;
  EXPECT_EQ(sets.enabled, both & Capabilities({serial, avx2, avx512, neon}));
  const Device device = Device::open("cpu", {.capabilities = avx2 | avx_vnni});
  EXPECT_EQ(device.info().capabilities,
            (CapabilitySets{sets.detected, sets.compiled, both & (serial | avx2)}));
}

TEST(Masks, AnUnknownNameInTheEnvironmentIsAnError) {
  const ScopedVariable mask("PLAIT_CAPABILITIES", "avx2,sse9");
  const char* message = "PLAIT_CAPABILITIES: there is no capability named 'sse9'";
  EXPECT_ERROR(Device::open("cpu"), Errc::invalid_argument, message);
  EXPECT_ERROR(Device::open(), Errc::invalid_argument, message);
  EXPECT_ERROR(devices(), Errc::invalid_argument, message);
}

#if defined(__x86_64__)
// The result is 2^-24 only if the product and the sum are fused, which the baseline cannot do.
TEST(Masks, NarrowTheInstructionSetOfSlangKernels) {
  if (!cpu_capabilities().enabled.contains(avx2)) GTEST_SKIP() << "it takes AVX2";
  const auto run = [](Capabilities mask) {
    const Device device = Device::open("cpu", {.capabilities = mask});
    const Kernel kernel = device
                              .compile(R"([shader("compute")] [numthreads(1, 1, 1)]
        void fuse(RWStructuredBuffer<float> x) { x[0] = x[0] * x[0] + x[1]; })")
                              .kernel("fuse");
    const auto x = device.buffer_from(std::vector{1 + 0x1p-12F, -1 - 0x1p-11F});
    auto list = device.commands();
    list.dispatch(kernel, threads(1), x);
    list.submit();
    return x.read()[0];
  };
  EXPECT_EQ(run(avx2), 0x1p-24F);
  EXPECT_EQ(run(serial), 0);
}
#endif

TEST(ConfigureThread, IsIdempotentAndLetsAThreadUseTiles) {
  std::thread([] {
    EXPECT_NO_THROW(configure_thread());
    EXPECT_NO_THROW(configure_thread());
    EXPECT_NO_THROW(configure_thread(Capabilities()));
#if defined(__x86_64__)
    if (!cpu_capabilities().detected.contains(amx)) return;
    alignas(64) std::array<std::uint8_t, 64> shapes = {1};
    shapes[16] = 64;
    shapes[48] = 16;
    asm volatile("ldtilecfg %0; tilezero %%tmm0; tilerelease" ::"m"(shapes));
#endif
  }).join();
}

}  // namespace
}  // namespace plait::test
