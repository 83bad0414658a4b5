// Ordinary GLSL compute shaders as kernels.
#include <gmock/gmock.h>

#include <array>
#include <numeric>

#include <plait/plait.hpp>

#include "embedded/matrices_16.hpp"
#include "embedded/matrices_8.hpp"
#include "embedded/odd_copy.hpp"
#include "embedded/odd_matrices.hpp"
#include "embedded/place.hpp"
#include "embedded/saxpy_1_6.hpp"
#include "embedded/swap_1_0.hpp"
#include "embedded/swap_1_6.hpp"
#include "embedded/too_much_shared.hpp"
#include "embedded/total.hpp"
#include "embedded/with_clock.hpp"
#include "embedded/with_image.hpp"
#include "vulkan/kernels.hpp"

namespace plait::vulkan_test {
namespace {

using std::uint32_t;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class ForeignSpirv : public testing::Test {
 protected:
  template <class... Args>
  void run(const Kernel& kernel, const Grid& grid, const Args&... args) {
    auto list = device.commands();
    list.dispatch(kernel, grid, args...);
    list.submit().wait();
  }

  void expect_refused(const KernelDesc& desc, Errc code, const char* part) {
    try {
      device.kernel(desc);
      ADD_FAILURE() << "accepted, where the error should say: " << part;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), code) << error.what();
      EXPECT_THAT(error.what(), HasSubstr(part));
    }
  }

  Device device = Device::open("vulkan");
};

TEST_F(ForeignSpirv, TakesSlicesAtAnyElementAndKnowsTheirLength) {
  for (const auto code : {embedded::saxpy_1_0(), embedded::saxpy_1_6()}) {
    const auto x = device.buffer_from(std::vector<float>{1, 2, 3, 4, 5, 6});
    const auto y = device.buffer_from(std::vector<float>(6, 100));
    run(device.kernel(saxpy(code)), groups(1), x.slice(3, 3), 2.0F, y.slice(1, 3));
    EXPECT_THAT(y.read(), ElementsAre(100, 108, 110, 112, 100, 100));
  }
}

TEST_F(ForeignSpirv, TakesEmptyBuffers) {
  const auto y = device.buffer_from(std::vector<float>(2, 7));
  run(device.kernel(saxpy()), groups(1), device.buffer<float>(0), 2.0F, y.slice(1, 0));
  EXPECT_THAT(y.read(), Each(7));
}

TEST_F(ForeignSpirv, WorksInPlaceOnVectorsAtAnyAlignmentWithTheDeclaredGroupSize) {
  const Parameter from = {"from", Access::read, DType::f32, 16};
  const Parameter to = {"to", Access::write, DType::f32, 16};
  for (const auto code : {embedded::swap_1_0(), embedded::swap_1_6()}) {
    const Kernel swap = device.kernel({.entry = "main",
                                       .parameters = {from, to},
                                       .group_size = {2, 1, 1},
                                       .spirv = words_of(code)});
    const auto all = device.buffer_from(std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8});
    run(swap, groups(1), all.slice(0, 8), all.slice(0, 8));
    EXPECT_THAT(all.read(), ElementsAre(1, 0, 3, 2, 5, 4, 7, 6, 8));
    run(swap, groups(1), all.slice(1, 8), all.slice(1, 8));
    EXPECT_THAT(all.read(), ElementsAre(1, 3, 0, 5, 2, 7, 4, 8, 6));
  }
}

TEST_F(ForeignSpirv, TakesValuesFromAUniformBlock) {
  struct Weights {
    std::array<uint32_t, 64> table;
    uint32_t bias;
  } weights = {{}, 1000};
  std::iota(weights.table.begin(), weights.table.end(), 5);
  std::vector<uint32_t> words(64);
  std::iota(words.begin(), words.end(), 1);
  const std::array<uint32_t, 3> scale = {0, 0, 3};
  const Kernel total =
      device.kernel({.entry = "main",
                     .parameters = {value<uint32_t>("first"), reads<uint32_t>("words"),
                                    value<std::array<uint32_t, 3>>("scale"),
                                    writes<uint32_t>("total"), value<Weights>("weights")},
                     .group_size = {32, 1, 1},
                     .spirv = words_of(embedded::total())});
  const auto result = device.buffer<uint32_t>(1);
  run(total, groups(2), 7U, device.buffer_from(words), scale, result, weights);

  uint32_t sum = 7 + 1000 + 32;
  for (std::size_t i = 0; i < 64; i += 2) sum += words[i] * weights.table[i] + words[i + 1] * 3;
  EXPECT_THAT(result.read(), ElementsAre(2 * sum));
}

// place.comp's block has a header, so it is declared as plain bytes.
KernelDesc place_desc() {
  return {.entry = "main",
          .parameters = {{"seen", Access::write, DType::opaque, 1}},
          .group_size = {2, 1, 1},
          .guards_edge = true,
          .spirv = words_of(embedded::place())};
}

TEST_F(ForeignSpirv, SeesOneGridHoweverItIsLaunched) {
  const Kernel place = device.kernel(place_desc());
  using Extent = std::array<uint32_t, 3>;
  for (const auto [x, y, z] : {Extent{5, 3, 2}, {131073, 1, 1}, {1, 65537, 1}, {1, 1, 65537}}) {
    const uint32_t count = x * y * z;
    const std::array seen = {device.buffer<uint32_t>(3 + count),
                             device.buffer<uint32_t>(3 + count)};
    auto list = device.commands();
    for (const auto& buffer : seen) list.dispatch(place, threads(x, y, z), buffer);
    list.submit();
    for (const auto& buffer : seen) {
      EXPECT_THAT(buffer.slice(0, 3).read(), ElementsAre((x + 1) / 2, y, z));
      EXPECT_TRUE(buffer.slice(3, count).read() == std::vector<uint32_t>(count, 1));
    }
  }
}

TEST_F(ForeignSpirv, BytesThatAreMisalignedForTheCodeAreRefused) {
  const Kernel place = device.kernel(place_desc());
  const auto bytes = device.buffer<std::uint8_t>(64);
  EXPECT_THAT([&] { run(place, threads(1), bytes.slice(1, 32)); },
              testing::ThrowsMessage<Error>(HasSubstr("multiple of 4 bytes")));
  device.check();
}

TEST_F(ForeignSpirv, DamagedCodeIsRefused) {
  const KernelDesc whole = saxpy();
  for (std::size_t size = 1; size < whole.spirv.size(); ++size) {
    KernelDesc cut = whole;
    cut.spirv.resize(size);
    expect_refused(cut, Errc::compile_failed, "damaged");
  }
  for (const std::size_t index : {0, 1, 5}) {
    KernelDesc changed = whole;
    changed.spirv[index] = 0xdeadbeef;
    expect_refused(changed, Errc::compile_failed, "damaged");
  }
}

TEST_F(ForeignSpirv, CodeThatDisagreesWithItsDeclarationIsRefused) {
  auto refuse = [&](std::vector<Parameter> parameters, const char* part) {
    KernelDesc desc = saxpy();
    desc.parameters = std::move(parameters);
    expect_refused(desc, Errc::invalid_argument, part);
  };
  const Parameter x = reads<float>("x");
  const Parameter y = writes<float>("y");
  const Parameter a = value<float>("a");
  refuse({x, a}, "uses binding 1");
  refuse({x, y, reads<float>("z"), a}, "none for parameter 'z'");
  refuse({x, reads<float>("y"), a}, "writes binding 1");
  refuse({reads<int>("x"), y, a}, "f32 (4 bytes) for parameter 'x', but i32");
  refuse({{"x", Access::read, DType::f32, 8}, y, a}, "but f32 (8 bytes)");
  refuse({x, y}, "takes 1 values");
  refuse({x, y, a, value<int>("n")}, "but 2 are declared");
  refuse({x, y, value<double>("a")}, "for parameter 'a', but f64");

  KernelDesc desc = saxpy();
  desc.group_size = {32, 2, 1};
  expect_refused(desc, Errc::invalid_argument, "64 x 1 x 1, but 32 x 2 x 1");
  desc = place_desc();
  desc.guards_edge = false;
  expect_refused(desc, Errc::invalid_argument, "takes 1 values");
}

TEST_F(ForeignSpirv, CodeThatTheDeviceCannotRunIsRefused) {
  auto refuse = [&](std::string_view code, Errc errc, const char* part) {
    expect_refused({.entry = "main",
                    .parameters = {writes<uint32_t>("y")},
                    .group_size = {1, 1, 1},
                    .spirv = words_of(code)},
                   errc, part);
  };
  refuse(embedded::too_much_shared(), Errc::unsupported, "4194304 bytes of group-shared memory");
  refuse(embedded::with_clock(), Errc::unsupported, "ShaderClock");
  refuse(embedded::with_image(), Errc::invalid_argument, "image");
}

TEST_F(ForeignSpirv, CooperativeMatricesRunOnlyInTheSizesThatTheDeviceLists) {
  if (!device.supports(Feature::cooperative_matrices)) GTEST_SKIP();
  auto desc = [](std::string_view code) {
    return KernelDesc{.entry = "main",
                      .parameters = {writes<float>("x")},
                      .group_size = {64, 1, 1},
                      .spirv = words_of(code)};
  };
  expect_refused(desc(embedded::odd_matrices()), Errc::unsupported, "of 3x3x3 f16 to f32, but");
  expect_refused(desc(embedded::odd_copy()), Errc::unsupported, "matrices of 3x3, but");

  const std::size_t side = device.info().software ? 8 : 16;
  const auto x = device.buffer_from(std::vector<float>(2 * side * side, 1));
  run(device.kernel(desc(side == 8 ? embedded::matrices_8() : embedded::matrices_16())), groups(1),
      x);
  EXPECT_THAT(x.slice(side * side, side * side).read(), Each(1 + 6 * side));
}

}  // namespace
}  // namespace plait::vulkan_test
