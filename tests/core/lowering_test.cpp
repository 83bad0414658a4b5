// What lowering works out once, and what it must work out again.
#include "conformance/fixture.hpp"
#include "core/common/internal.hpp"
#include "core/lower/pipeline.hpp"
#include "core/record/commands_state.hpp"

namespace plait::test {
namespace {

using detail::Internal;

PLAIT_SUITE(Lowering);

std::uint64_t shapes_analysed(const Device& device) {
  const detail::DeviceState& state = *Internal::state(device, "device");
  return state.plans.misses() + state.temporary_layouts.misses();
}

// Passes `input` through a chain of temporaries, of which the last has `last_size` elements.
void record_relay(Commands& list, const Buffer<uint32_t>& input, const Buffer<uint32_t>& output,
                  std::size_t last_size) {
  Buffer<uint32_t> latest = input;
  for (int step = 0; step < 6; ++step) {
    const auto next = list.temporary<uint32_t>(step == 5 ? last_size : input.size());
    list.copy(latest, next.slice(0, input.size()));
    latest = next.slice(0, input.size());
  }
  list.copy(latest, output);
}

TEST_P(Lowering, AListWithTemporariesIsNotScheduledAgain) {
  std::uint64_t analysed = 0;
  for (uint32_t round = 0; round < 4; ++round) {
    const auto input = device.buffer_from(iota(64, round));
    const auto output = device.buffer<uint32_t>(64);
    auto list = device.commands();
    record_relay(list, input, output, 64);
    list.submit();
    EXPECT_EQ(output.read(), iota(64, round));
    if (round == 0) analysed = shapes_analysed(device);
  }
  EXPECT_EQ(shapes_analysed(device), analysed);
}

TEST_P(Lowering, ATemporaryThatOutlivesItsListIsNoLaterListsOwn) {
  const auto out = device.buffer<uint32_t>(4);
  auto list = device.commands();
  std::vector<Buffer<uint32_t>> kept;
  for (uint32_t round = 0; round < 6; ++round) {
    const auto held = list.temporary<uint32_t>(4);
    list.fill(list.temporary<uint32_t>(8), round);
    list.fill(held, round);
    list.copy(held, out);
    for (const auto& old : kept)
      EXPECT_ERROR(list.copy(old, out), Errc::invalid_argument, "own list");
    list.submit().wait();
    EXPECT_THAT(out.read(), Each(round));
    kept.push_back(held);
  }
}

TEST_P(Lowering, SharingMemoryAmongTemporariesKeepsChainsApart) {
  constexpr std::size_t kChains = 4, kSteps = 8;
  const auto values = device.buffer_from(iota(kChains));
  std::array<Buffer<uint32_t>, kChains> latest;
  for (std::size_t chain = 0; chain < kChains; ++chain) latest[chain] = values.slice(chain, 1);
  auto list = device.commands();
  for (std::size_t command = 0; command < kChains * kSteps; ++command) {
    const auto next = list.temporary<uint32_t>(1);
    list.copy(std::exchange(latest[command % kChains], next), next);
  }
  for (const Dependency& each : list.finish().schedule().dependencies()) {
    EXPECT_EQ(each.before % kChains, each.after % kChains);
  }
}

TEST_P(Lowering, TheSizeOfATemporaryIsPartOfTheShape) {
  const auto input = device.buffer_from(iota(64));
  for (const std::size_t last_size : {64, 100'000}) {
    auto list = device.commands();
    record_relay(list, input, input, last_size);
    const detail::LoweredList lowered = detail::lower(Internal::state(list, "list")->recording);
    EXPECT_EQ(lowered.recording->operand(5, 1).allocation->bytes, 4 * last_size);
    list.submit();
  }
}

constexpr const char* kPeek = R"([shader("compute")] [numthreads(1, 1, 1)]
    void peek(StructuredBuffer<Texture2D.Handle> images, RWStructuredBuffer<float4> seen) {
      seen[0] = images[0].Load(int3(0));
    })";

TEST_P(Lowering, StepsAndSignalsDoNotMultiplyTheReadsOfHandles) {
  REQUIRE_FEATURE(Feature::bindless);
  constexpr std::size_t kCount = 64;
  const Kernel peek = kernel(kPeek, "peek");
  std::vector<Texture> textures(kCount);
  for (Texture& each : textures) (each = device.texture({.width = 1, .height = 1})).handle();
  const auto table = device.buffer_from(std::vector{textures[0].handle()});
  const auto seen = device.buffer<float>(4);
  const Event event = device.event();
  auto list = device.commands();
  for (std::size_t turn = 1; turn <= kCount; ++turn) {
    list.dispatch(peek, threads(1), table, seen);
    turn % 2 == 0 ? list.signal(event, turn) : list.host({{seen, Access::read}}, [](auto) {});
  }
  const detail::LoweredList lowered = detail::lower(Internal::state(list, "list")->recording);
  std::size_t usages = 0;
  for (const detail::Part& part : *lowered.plan)
    usages += part.summary.end() - part.summary.begin();
  EXPECT_LE(usages, 8 * kCount);
  EXPECT_LE(lowered.recording->listing().all_accesses.size(), 8 * kCount);
  list.submit().wait();
}

TEST_P(Lowering, AProgramWithHandlesKeepsItsReplayUntilItReadsSomethingElse) {
  REQUIRE_FEATURE(Feature::bindless);
  const Kernel peek = kernel(kPeek, "peek");
  const auto texture = [&] { return device.texture({.width = 1, .height = 1}); };
  const Texture first = texture();
  auto list = device.commands();
  list.dispatch(peek, threads(1), device.buffer_from(std::vector{first.handle()}),
                device.buffer<float>(4));
  const auto& recording = Internal::state(list, "list")->recording;

  detail::ProgramLowering lowering;
  const detail::LoweredList once = lowering.lower(recording);
  EXPECT_NE(once.replay, 0U);
  EXPECT_EQ(lowering.lower(recording).replay, once.replay);
  EXPECT_EQ(lowering.lower(recording).recording, once.recording);

  device.synchronize();
  const std::size_t active = device.memory().active;
  Texture late = texture();
  late.handle();
  const std::uint64_t with_late = lowering.lower(recording).replay;
  EXPECT_NE(with_late, once.replay);
  EXPECT_EQ(lowering.lower(recording).replay, with_late);

  late = {};
  device.synchronize();
  EXPECT_EQ(device.memory().active, active);
  late = texture();
  late.handle();
  EXPECT_NE(lowering.lower(recording).replay, with_late);
  list.submit();
}

}  // namespace
}  // namespace plait::test
