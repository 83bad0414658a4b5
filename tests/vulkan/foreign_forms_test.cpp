// Foreign SPIR-V on its way through the form: what it may hold, its checks, and the parameters that
// it declares by itself. Every wrong index stays inside an allocation of the test's own.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include <plait/plait.hpp>

#include "common/environment.hpp"
#include "common/errors.hpp"
#include "embedded/declared.hpp"
#include "embedded/edge.hpp"
#include "embedded/indices_1_0.hpp"
#include "embedded/indices_1_6.hpp"
#include "embedded/language.hpp"
#include "embedded/language_model.hpp"
#include "embedded/pictures.hpp"
#include "shader/spirv/tools.hpp"
#include "vulkan/kernels.hpp"

namespace plait::vulkan_test {

struct HostSpan {
  float low, unused;
  std::array<float, 2> ends;
};
PLAIT_FIELDS(HostSpan, low, ends);

struct PackedSpan {
  float low;
  std::array<float, 2> ends;
  float unused;
};
PLAIT_FIELDS(PackedSpan, low, ends);

namespace {

using std::uint32_t;
using test::FailsWith;
using testing::Each;
using testing::ElementsAre;

class ForeignForms : public testing::Test {
 protected:
  template <class... Args>
  void run(const Kernel& kernel, const Grid& grid, const Args&... args) {
    auto list = device.commands();
    list.dispatch(kernel, grid, args...);
    list.submit().wait();
  }

  Kernel from_code(std::string_view code) const {
    return device.kernel({.entry = "main", .group_size = {4, 1, 1}, .spirv = words_of(code)});
  }

  Device device = Device::open("vulkan");
};

std::string listing_of(const Kernel& kernel) {
  std::string all;
  for (const Parameter& one : kernel.parameters()) {
    const char* use = !one.access ? "value" : one.access == Access::read ? "reads" : "writes";
    all += one.name + ' ' + use + ' ' + std::to_string(one.size) + "; ";
  }
  return all;
}

class ForeignIndices : public ForeignForms {
 protected:
  Kernel kernel_for(std::string_view code, Bounds bounds) const {
    return device.kernel({.entry = "main", .spirv = words_of(code), .bounds = bounds});
  }
  /// `y` is 5 words, and the block with a header 6, each in the middle of 64 threes.
  void access(const Kernel& kernel, uint32_t which, uint32_t index) {
    all = device.buffer_from(std::vector<uint32_t>(64, 3));
    run(kernel, groups(1), all.slice(8, 5), all.slice(32, 6), which, index);
  }
  void expect_untouched_outside() const {
    EXPECT_THAT(all.slice(13, 19).read(), Each(3));
    EXPECT_THAT(all.slice(38, 26).read(), Each(3));
  }

  /// The last two accesses are to arrays of the shader's own, outside which a real GPU may fault.
  uint32_t accesses() const { return device.info().software ? 8 : 6; }

  Buffer<uint32_t> all;
  /// For each access of indices.comp, the first index that is outside.
  static constexpr std::array<uint32_t, 8> kEnds = {5, 2, 2, 3, 5, 5, 4, 4};
};

TEST_F(ForeignIndices, TheFirstIndexOutsideFailsTheListAndTouchesNothing) {
  for (const auto code : {embedded::indices_1_0(), embedded::indices_1_6()}) {
    const Kernel kernel = kernel_for(code, Bounds::report);
    for (uint32_t which = 0; which < accesses(); ++which) {
      SCOPED_TRACE(which);
      access(kernel, which, kEnds[which] - 1);
      EXPECT_THAT([&] { access(kernel, which, kEnds[which]); },
                  FailsWith(Errc::out_of_bounds, "is out of bounds"));
      expect_untouched_outside();
    }
    EXPECT_THAT([&] { access(kernel, 0, 9); },
                FailsWith(Errc::out_of_bounds, "index 9 is out of bounds for parameter 'y'"));
  }
}

TEST_F(ForeignIndices, IgnoredIndicesReadZeroAndWriteNothing) {
  const Kernel kernel = kernel_for(embedded::indices_1_0(), Bounds::ignore);
  for (uint32_t which = 0; which < std::min(accesses(), 7U); ++which) {
    access(kernel, which, kEnds[which]);
    std::vector<uint32_t> expected(64, 3);
    if (which >= 5) expected[8] = 0;
    EXPECT_EQ(all.read(), expected) << which;
  }
}

TEST_F(ForeignIndices, UncheckedCodeReachesPastItsView) {
  access(kernel_for(embedded::indices_1_0(), Bounds::unchecked), 0, 6);
  EXPECT_THAT(all.slice(14, 1).read(), ElementsAre(7));
}

TEST_F(ForeignIndices, LengthsHeedHeadersAndOtherTypes) {
  access(kernel_for(embedded::indices_1_6(), Bounds::report), 8, 0);
  EXPECT_THAT(all.slice(8, 1).read(), ElementsAre(202));
}

TEST_F(ForeignForms, ThreadsPastTheEdgeRunAndAreChecked) {
  const Kernel edge =
      device.kernel({.entry = "main", .guards_edge = true, .spirv = words_of(embedded::edge())});
  const auto all = device.buffer<uint32_t>(32);
  run(edge, threads(11), all.slice(0, 16));
  EXPECT_THAT(all.slice(0, 16).read(), Each(11));
  EXPECT_THAT([&] { run(edge, threads(11), all.slice(16, 11)); },
              FailsWith(Errc::out_of_bounds, "parameter 'y'"));
  EXPECT_THAT(all.slice(27, 5).read(), Each(0));
}

TEST_F(ForeignForms, AGridMayBeIndirect) {
  const Kernel edge =
      device.kernel({.entry = "main", .guards_edge = true, .spirv = words_of(embedded::edge())});
  const auto y = device.buffer<uint32_t>(32);
  run(edge, indirect(device.buffer_from(std::vector<uint32_t>{1, 1, 1}), groups(4)), y);
  EXPECT_THAT(y.slice(0, 8).read(), Each(32));
  EXPECT_THAT(y.slice(8, 24).read(), Each(0));
}

TEST_F(ForeignForms, TakesAllThatGlslangWrites) {
  const auto words = device.buffer_from(std::vector<int>{5, 6, 7});
  const auto address = device.buffer<std::uint64_t>(1);
  run(device
          .compile(R"([shader("compute")] [numthreads(1, 1, 1)]
                        void locate(uniform int* p, RWStructuredBuffer<uint64_t> y) {
                          y[0] = uint64_t(p);
                        })")
          .kernel("locate"),
      groups(1), words, address);
  const test::ScopedVariable no_slang("PLAIT_SLANG", "/nowhere");
  for (const auto code : {embedded::language(), embedded::language_model()}) {
    std::vector<float> body(204);
    std::iota(body.begin(), body.end(), 1.0F);
    const auto results = device.buffer<int>(12);
    const auto both = device.buffer<float>(408);
    both.slice(0, 204).write(body);
    const auto bytes = device.buffer_from(std::vector<std::uint8_t>{0, 100, 0});
    run(from_code(code), groups(1), results, both.reinterpret(DType::opaque),
        device.buffer_from(std::vector<float>{1, 2, 3, 4, 5, 6}), bytes, address.read()[0], -7,
        NAN);
    EXPECT_THAT(results.read(), ElementsAre(2, 43, 4132, 16, 1, 12, 654321, 12, 123, 5, 0xc700, 2));
    EXPECT_THAT(both.slice(0, 204).read(), Each(0));
    EXPECT_EQ(both.slice(204, 204).read(), body);
    EXPECT_THAT(bytes.read(), ElementsAre(0, 100, 44));
  }
}

// Of other compilers: two entry points, a group of decorations, a pointer that is chosen, and
// instructions that Slang means otherwise.
constexpr const char* kHandWritten = R"(
  OpCapability Shader
  OpCapability SignedZeroInfNanPreserve
  OpCapability VariablePointers
  %math = OpExtInstImport "GLSL.std.450"
  OpMemoryModel Logical GLSL450
  OpEntryPoint GLCompute %other "other"
  OpEntryPoint GLCompute %main "chosen" %y
  OpExecutionMode %other LocalSize 7 1 1
  OpExecutionMode %main LocalSize 1 1 1
  OpExecutionMode %main SignedZeroInfNanPreserve 32
  OpDecorate %words ArrayStride 4
  OpDecorate %to_word ArrayStride 4
  OpDecorate %block Block
  OpMemberDecorate %block 0 Offset 0
  OpDecorate %place DescriptorSet 3
  OpDecorate %place Binding 9
  %place = OpDecorationGroup
  OpGroupDecorate %place %y
  %void = OpTypeVoid
  %function = OpTypeFunction %void
  %bool = OpTypeBool
  %uint = OpTypeInt 32 0
  %float = OpTypeFloat 32
  %words = OpTypeRuntimeArray %uint
  %block = OpTypeStruct %words
  %to_block = OpTypePointer StorageBuffer %block
  %to_word = OpTypePointer StorageBuffer %uint
  %y = OpVariable %to_block StorageBuffer
  %c0 = OpConstant %uint 0
  %c1 = OpConstant %uint 1
  %c2 = OpConstant %uint 2
  %c3 = OpConstant %uint 3
  %one = OpConstant %float 1
  %other = OpFunction %void None %function
  %unused = OpLabel
  OpReturn
  OpFunctionEnd
  %main = OpFunction %void None %function
  %start = OpLabel
  %p0 = OpAccessChain %to_word %y %c0 %c0
  %p1 = OpAccessChain %to_word %y %c0 %c1
  %p3 = OpAccessChain %to_word %y %c0 %c3
  %all_ones = OpLoad %uint %p0
  %nan = OpBitcast %float %all_ones
  %differs = OpFOrdNotEqual %bool %nan %one
  OpSelectionMerge %end None
  OpBranchConditional %differs %wrong %end
  %wrong = OpLabel
  OpBranch %end
  %end = OpLabel
  %chosen = OpPhi %to_word %p1 %wrong %p3 %start
  %before = OpPtrAccessChain %to_word %chosen %all_ones
  %size = OpExtInst %uint %math SAbs %all_ones
  OpStore %before %size
  %apart = OpPtrDiff %uint %chosen %p1
  OpStore %p1 %apart
  OpReturn
  OpFunctionEnd)";

TEST_F(ForeignForms, TakesWhatOtherCompilersWrite) {
  const auto y = device.buffer_from(std::vector<uint32_t>{~0U, 9, 9, 9});
  run(device.kernel({.entry = "chosen", .spirv = shader::assemble_spirv(kHandWritten)}), groups(1),
      y);
  EXPECT_THAT(y.read(), ElementsAre(~0U, 2, 1, 9));
}

TEST_F(ForeignForms, DeclaresItsOwnParameters) {
  const Kernel kernel = from_code(embedded::declared());
  EXPECT_EQ(listing_of(kernel),
            "gain value 4; spans reads 16; sums writes 4; weights value 32; shift value 4; ");
  EXPECT_THAT(kernel.group_size(), ElementsAre(4, 1, 1));
  const auto sums = device.buffer<float>(4);
  // The weights are 16 bytes apart in the shader, and are moved there.
  run(kernel, groups(1), 2.0F, device.buffer_from(std::vector<HostSpan>(4, {1, 0, {0, 10}})), sums,
      std::array{3.0F, 4.0F}, 100);
  EXPECT_THAT(sums.read(), ElementsAre(132, 142, 132, 142));
}

TEST_F(ForeignForms, DeclaredParametersTakeTheBindingsInTheirOrder) {
  using Weights = std::array<float, 8>;
  KernelDesc desc = {.entry = "main",
                     .parameters = {reads<HostSpan>("a"), writes<float>("b"), value<float>("c"),
                                    value<Weights>("d"), value<int>("e")},
                     .group_size = {4, 1, 1},
                     .spirv = words_of(embedded::declared())};
  const auto sums = device.buffer<float>(4);
  run(device.kernel(desc), groups(1), device.buffer_from(std::vector<HostSpan>(4, {1, 0, {0, 10}})),
      sums, 2.0F, Weights{3, 0, 0, 0, 4}, 100);
  EXPECT_THAT(sums.read(), ElementsAre(132, 142, 132, 142));
  desc.parameters[0] = reads<PackedSpan>("a");
  EXPECT_THAT([&] { device.kernel(desc); },
              FailsWith(Errc::invalid_argument, "field 'ends' is at byte 4, not 8"));
}

TEST_F(ForeignForms, TakesTexturesAndSamplers) {
  if (!device.supports(Feature::raster)) GTEST_SKIP();
  const Kernel kernel = from_code(embedded::pictures());
  EXPECT_EQ(listing_of(kernel),
            "source reads 16; source_sampler reads 0; target writes 4; widths writes 4; ");
  const TextureDesc square = {.format = Format::r32_float, .width = 2, .height = 2};
  const Texture source = device.texture(square), target = device.texture(square);
  source.write(std::vector<float>{1, 2, 3, 4});
  const auto widths = device.buffer<int>(1);
  run(kernel, groups(1), source, device.sampler(), target, widths);
  EXPECT_THAT(target.read<float>(), ElementsAre(2, 6, 4, 8));
  EXPECT_THAT(widths.read(), ElementsAre(2));
}

}  // namespace
}  // namespace plait::vulkan_test
