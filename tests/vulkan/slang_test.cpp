// Slang kernels where device addresses make a difference.
#include <gmock/gmock.h>

#include <plait/plait.hpp>

namespace plait {
namespace {

using testing::ElementsAre;

constexpr const char* kSource = R"(
import plait;
[shader("compute")] [numthreads(1, 1, 1)]
void far(RWStructuredBuffer<uint8_t> y, Tensor<uint8_t, 1> ends, uniform uint at) {
  y[at] = ends[1];
  y[1] = ends[0];
}
[shader("compute")] [numthreads(1, 1, 1)]
void previous(uint group : SV_GroupID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
  uint before = 7;
  if (group > 0) before = x[group - 1];
  y[group] = before;
}
[shader("compute")] [numthreads(1, 1, 1)]
void pick(StructuredBuffer<uint> x, RWStructuredBuffer<uint> y, uniform uint at, uniform uint n) {
  uint value = 7;
  if (at < n) value = x[at];
  if (n > 1) value = x[0];
  y[0] = value;
}
[shader("compute")] [numthreads(1, 1, 1)]
void look_up(RWStructuredBuffer<uint> y, uniform uint at, uniform uint n, uniform uint table[4]) {
  uint value = 7;
  if (at < n) value = table[at];
  if (n > 9) value = table[0];
  y[0] = value;
}
[shader("compute")] [numthreads(1, 1, 1)]
void hops(StructuredBuffer<uint> next, RWStructuredBuffer<uint> y) {
  for (uint at = 0; at != 0xffffffff; at = next[at]) ++y[0];
}
[shader("compute")] [numthreads(2, 1, 1)]
void count(uint id : SV_DispatchThreadID, RWStructuredBuffer<uint> y) { InterlockedAdd(y[id], 1); }
[shader("compute")] [numthreads(2, 1, 1)]
void reverse(uint id : SV_DispatchThreadID, RWStructuredBuffer<float4> y) { y[id] = y[id].wzyx; }
)";

class SlangOnVulkan : public testing::Test {
 protected:
  Device device = Device::open("vulkan");
  Library library = device.compile(kSource);
  Commands list = device.commands();
};

// Their addresses are 16 GiB past a buffer, or in none.
TEST_F(SlangOnVulkan, ALoadThatNoThreadReachesIsNotMade) {
  const auto y = device.buffer<std::uint32_t>(3);
  list.dispatch(library.kernel("previous"), groups(3),
                device.buffer_from(std::vector<std::uint32_t>{1, 2}), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(7, 1, 2));
  list.dispatch(library.kernel("pick"), groups(1), y.slice(0, 1), y.slice(1, 1), 0xffffffffU, 1U);
  list.dispatch(library.kernel("pick"), groups(1), device.buffer<std::uint32_t>(0), y.slice(2, 1),
                0U, 0U);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(7, 7, 7));
}

TEST_F(SlangOnVulkan, ALoadFromAValueThatNoThreadReachesIsNotMade) {
  for (const std::uint32_t at : {2U, 1U << 24, 1U << 28}) {
    const auto y = device.buffer<std::uint32_t>(1);
    list.dispatch(library.kernel("look_up"), groups(1), y, at, 4U, std::array{1U, 2U, 3U, 4U});
    list.submit();
    EXPECT_THAT(y.read(), ElementsAre(at == 2 ? 3 : 7));
  }
}

TEST_F(SlangOnVulkan, ALoadAfterALoopsLastRoundIsNotMade) {
  const auto y = device.buffer<std::uint32_t>(1);
  list.dispatch(library.kernel("hops"), groups(1),
                device.buffer_from(std::vector<std::uint32_t>{2, 0xffffffff, 1}), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(3));
}

TEST_F(SlangOnVulkan, IndirectCountsAreClampedInSmallAndLargeGrids) {
  using std::uint32_t;
  for (const uint32_t most : {10U, 70000U}) {
    for (const uint32_t asked : {0U, 7U, 65536U, 0xffffffffU}) {
      const auto counts = device.buffer<uint32_t>(3);
      const std::array seen = {device.buffer<uint32_t>(2 * most),
                               device.buffer<uint32_t>(2 * most)};
      list.upload(std::array{asked, 9U, 1U}, counts);
      for (const auto& y : seen)
        list.dispatch(library.kernel("count"), indirect(counts, groups(most)), y);
      list.submit();
      std::vector<uint32_t> expected(2 * std::min(asked, most), 1);
      expected.resize(2 * most, 0);
      for (const auto& y : seen)
        EXPECT_TRUE(y.read() == expected) << asked << " of at most " << most;
    }
  }
}

// Past 2^32 where the device has such buffers. Only a few pages are ever touched.
TEST_F(SlangOnVulkan, IndicesReachBothEndsOfTheLargestBuffer) {
  const std::size_t size = std::min(device.info().max_buffer_bytes, (std::size_t{1} << 32) + 4096);
  const auto at = static_cast<std::uint32_t>(std::min<std::size_t>(size - 2, UINT32_MAX));
  const auto last = static_cast<std::int64_t>(size - 1);
  const auto y = device.buffer<std::uint8_t>(size, {.zeroed = false});
  list.fill(y.slice(0, 1), 11);
  list.fill(y.slice(last, 1), 22);
  list.dispatch(library.kernel("far"), threads(1), aliased(y), aliased(y.view({2}, {-last}, last)),
                at);
  list.submit();
  EXPECT_THAT(y.slice(at, 1).read(), ElementsAre(11));
  EXPECT_THAT(y.slice(1, 1).read(), ElementsAre(22));
}

TEST_F(SlangOnVulkan, VectorsWorkOnAndOffTheirAlignment) {
  const auto y = device.buffer_from(std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8});
  list.dispatch(library.kernel("reverse"), threads(1), y.slice(0, 4));
  list.dispatch(library.kernel("reverse"), threads(1), y.slice(5, 4));
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(3, 2, 1, 0, 4, 8, 7, 6, 5));
}

}  // namespace
}  // namespace plait
