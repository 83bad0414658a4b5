// Thousands of lists behind an event. These count the edges between them, where the benchmarks
// time.
#include <numeric>

#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"
#include "core/common/internal.hpp"
#include "core/queue/queue.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Growth);

constexpr std::size_t kLists = 1024;
constexpr std::size_t kMostEdgesPerList = 48;

// Holds all later uses of `view` until it is destroyed.
class Hold {
 public:
  explicit Hold(const AnyBuffer& view) : event_(view.device().event()) {
    auto list = view.device().commands();
    list.wait(event_, 1);
    list.host({{view, Access::write}}, [](auto) {});
    list.submit();
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { event_.signal(1); }

 private:
  Event event_;
};

std::size_t edges_in_queue() {
  const detail::QueueLock lock;
  std::size_t edges = 0;
  for (const auto& work : lock.queue.unsettled) edges += work->before.size();
  return edges;
}

// Submits a host step that sets the first element of `to` to 1 more than the sum of `from`.
Submission submit_sum(const Buffer<uint32_t>& from, const Buffer<uint32_t>& to) {
  auto list = from.device().commands();
  list.host({{from, Access::read}, {to, Access::write}}, [from, to](auto) {
    const auto mapping = from.map();
    const auto values = mapping.span();
    const auto result = to.map_mut();
    result.span()[0] = std::accumulate(values.begin(), values.end(), 1U);
  });
  return list.submit();
}

Submission submit_fill(const Buffer<uint32_t>& to, uint32_t value) {
  auto list = to.device().commands();
  list.fill(to, value);
  return list.submit();
}

TEST_P(Growth, ListsThatEachReadAllEarlierRowsHaveFewEdges) {
  const auto rows = device.buffer<uint32_t>(kLists + 1, {.memory = Memory::shared});
  {
    const Hold hold(rows);
    for (std::size_t at = 1; at <= kLists; ++at) submit_sum(rows.slice(0, at), rows.slice(at, 1));
    // The index is a random tree, and one run in 30 has 48 to 64 for each list. Without joins there
    // would be 512.
    EXPECT_LE(edges_in_queue(), 128 * kLists);
  }
  std::vector<uint32_t> expected = {0};
  while (expected.size() <= kLists) {
    expected.push_back(std::accumulate(expected.begin(), expected.end(), 1U));
  }
  EXPECT_EQ(rows.read(), expected);
}

TEST_P(Growth, ManyWritersReadersAndWritersAgainHaveFewEdges) {
  constexpr uint32_t kEach = kLists / 4;
  const auto rows = device.buffer<uint32_t>(kEach, {.memory = Memory::shared});
  const auto sums = device.buffer<uint32_t>(kEach, {.memory = Memory::shared});
  {
    const Hold hold(rows);
    for (uint32_t at = 0; at < kEach; ++at) submit_fill(rows.slice(at, 1), 1);
    for (uint32_t at = 0; at < kEach; ++at) submit_sum(rows, sums.slice(at, 1));
    for (uint32_t at = 0; at < kEach; ++at) submit_fill(rows.slice(at, 1), 2);
    EXPECT_LE(edges_in_queue(), kMostEdgesPerList * 3 * kEach);
  }
  EXPECT_THAT(sums.read(), Each(kEach + 1));
  EXPECT_THAT(rows.read(), Each(2U));
}

TEST_P(Growth, AJoinHoldsNothingThatDoesNotConflict) {
  const auto rows = device.buffer<uint32_t>(128, {.memory = Memory::shared});
  const auto sums = device.buffer<uint32_t>(8, {.memory = Memory::shared});
  const Hold hold(rows.slice(64, 64));
  {
    const Hold brief(rows.slice(0, 64));
    for (uint32_t at = 0; at < 128; ++at) submit_fill(rows.slice(at, 1), 1);
    for (uint32_t at = 0; at < 4; ++at) submit_sum(rows, sums.slice(at, 1));
    for (uint32_t at = 4; at < 8; ++at) submit_sum(rows.slice(0, 64), sums.slice(at, 1));
  }
  EXPECT_THAT(sums.slice(4, 4).read(), Each(65U));
}

TEST_P(Growth, AListThatFailsRestoresTheFailedBytesThatItWouldHaveOverwritten) {
  const auto rows = device.buffer<uint32_t>(8);
  const auto out = device.buffer<uint32_t>(1);
  auto list = device.commands();
  record_failure(list, rows);
  EXPECT_ERROR(list.submit().wait(), Errc::execution_failed, "on purpose");
  list.fill(rows.slice(0, 2), 1U);
  list.copy(rows.slice(7, 1), out);
  EXPECT_ERROR(list.submit().wait(), Errc::execution_failed, "on purpose");
  submit_fill(rows.slice(4, 4), 2).wait();
  EXPECT_THAT(rows.slice(4, 4).read(), Each(2U));
  EXPECT_ERROR(rows.slice(0, 1).read(), Errc::execution_failed, "on purpose");
  EXPECT_ERROR(rows.slice(3, 1).read(), Errc::execution_failed, "on purpose");
}

TEST_P(Growth, RebindFindsEachOfManyColumnsOfOneMatrix) {
  constexpr std::size_t kColumns = 100;
  const auto before = device.buffer<uint32_t>(2 * kColumns);
  const auto after = device.buffer<uint32_t>(2 * kColumns);
  const auto column = [&](const Buffer<uint32_t>& matrix, std::size_t index) {
    return matrix.view({2}, {kColumns}, static_cast<std::int64_t>(index));
  };
  auto list = device.commands();
  std::vector<std::pair<AnyBuffer, AnyBuffer>> pairs;
  for (uint32_t at = 0; at < kColumns; ++at) {
    list.fill(column(before, at), static_cast<uint32_t>(kColumns) - 1 - at);
    pairs.emplace_back(column(before, at), column(after, kColumns - 1 - at));
  }
  Program program = list.finish();
  program.rebind(pairs);
  program.submit();
  EXPECT_EQ(after.slice(kColumns, kColumns).read(), iota(kColumns));
  EXPECT_THAT(before.read(), Each(0U));
}

TEST_P(Growth, AStepMayMapItsUsesInAnyOrderAndNothingElse) {
  const auto rows = device.buffer<uint32_t>(5);
  std::vector<Use> uses = {{rows.slice(0, 1), Access::read}};
  for (std::size_t at = 1; at < 4; ++at) uses.push_back({rows.slice(at, 1), Access::write});
  auto list = device.commands();
  list.host(uses, [rows](auto) {
    EXPECT_THROW(rows.slice(0, 1).map_mut(), Error);
    EXPECT_NO_THROW(rows.slice(0, 1).map());
    for (const uint32_t at : {1, 3, 2, 1}) {
      const auto mapping = rows.slice(at, 1).map_mut();
      mapping.span()[0] += at;
    }
    EXPECT_THROW(rows.slice(4, 1).map(), Error);
  });
  list.submit();
  EXPECT_THAT(rows.read(), ElementsAre(0, 2, 2, 3, 0));
}

// The CPU queues neighbours of a wide first level together.
TEST_P(Growth, EachOfThousandsOfIndependentChainsRunsOnce) {
  constexpr uint32_t kChains = 3001;
  const auto first = device.buffer<uint32_t>(kChains), second = device.buffer<uint32_t>(kChains);
  auto list = device.commands();
  for (uint32_t at = 0; at < kChains; ++at) {
    list.fill(first.slice(at, 1), at);
    list.copy(first.slice(at, 1), second.slice(at, 1));
  }
  list.submit();
  EXPECT_EQ(second.read(), iota(kChains));
}

TEST_P(Growth, OneOfManyMappingsStillRefusesWhatConflictsWithIt) {
  const auto rows = device.buffer<uint32_t>(200, {.memory = Memory::shared});
  std::vector<Mapping<uint32_t>> mappings;
  for (std::size_t at = 0; at < 200; at += 2) mappings.push_back(rows.slice(at, 1).map_mut());
  submit_fill(rows.view({100}, {2}, 1), 1).wait();
  EXPECT_ERROR(submit_fill(rows.slice(77, 2), 1), Errc::buffer_in_use, "bytes 312 to 316");
  EXPECT_ERROR(rows.slice(121, 2).map(), Errc::buffer_in_use, "bytes 488 to 492");
}

}  // namespace
}  // namespace plait::test
