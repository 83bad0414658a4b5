#include "rays/support.hpp"

namespace plait::test {
namespace {

RAY_SUITE(RayOrder);

using testing::FloatNear;

TEST_P(RayOrder, EachTraceSeesTheBuildsBeforeIt) {
  const auto vertices = device.buffer<float>(9);
  const auto flat = mesh(vertices);
  const auto scene = scene_of({flat});
  for (const bool one_list : {true, false}) {
    auto list = device.commands();
    std::vector<Buffer<Result>> results;
    for (int step = 0; step < 6; ++step) {
      list.upload(wall(1.0F + static_cast<float>(step)), vertices);
      step % 3 == 0 ? list.build(flat) : list.refit(flat);
      step % 2 == 0 ? list.build(scene) : list.refit(scene);
      if (!one_list) list.submit();
      results.push_back(trace(list, scene, std::vector<Ray>(2048)));
      if (!one_list) list.submit();
    }
    list.submit();
    for (int step = 0; step < 6; ++step) {
      EXPECT_THAT(distances(results[step].read()),
                  Each(FloatNear(1.0F + static_cast<float>(step), 1e-4F)));
    }
  }
}

TEST_P(RayOrder, RebuildWaitsForTracesThatReachItAndForNoOthers) {
  const auto reached = wall_at(1), apart = wall_at(2);
  const auto scene = scene_of({reached});
  const auto barriers = [&](const BottomLevel& rebuilt) {
    auto list = device.commands();
    trace(list, scene);
    trace(list, scene);
    list.build(rebuilt);
    return list.schedule().barriers;
  };
  EXPECT_EQ(barriers(reached), 1U);
  EXPECT_EQ(barriers(apart), 0U);

  auto list = device.commands();
  list.build(reached);
  list.build(apart);
  list.build(scene);
  EXPECT_EQ(list.schedule().barriers, 1U);
  list.submit();
  const Event go = device.event();
  list.wait(go, 1);
  const auto results = trace(list, scene);
  list.submit();
  list.build(reached);
  const Submission held = list.submit();
  list.build(apart);
  list.submit().wait();
  EXPECT_FALSE(held.done());
  go.signal(1);
  EXPECT_FLOAT_EQ(results.read()[0].distance, 1);
}

TEST_P(RayOrder, ListMayBeRecordedBeforeTheBuildsThatItNeeds) {
  const auto flat = wall_at(3);
  const auto scene = scene_of({flat});
  auto later = device.commands(), earlier = device.commands();
  const auto results = trace(later, scene);
  earlier.build(flat);
  earlier.build(scene);
  earlier.submit();
  later.submit();
  EXPECT_FLOAT_EQ(results.read()[0].distance, 3);
}

TEST_P(RayOrder, TopLevelKeepsItsBottomLevelsAndTheirBuffersAlive) {
  pipeline();
  device.synchronize();
  const std::size_t before = device.memory().active;
  {
    auto list = device.commands();
    TopLevel scene;
    {
      const auto flat = wall_at(5);
      scene = scene_of({flat});
      list.build(flat);
    }
    const auto litter = device.buffer_from(wall(6));
    list.build(scene);
    list.submit().wait();
    const auto other = wall_at(7);
    list.build(other);
    const auto results = trace(list, scene);
    scene = {};
    list.submit();
    EXPECT_FLOAT_EQ(results.read()[0].distance, 5);
  }
  device.synchronize();
  EXPECT_EQ(device.memory().active, before);
}

TEST_P(RayOrder, GeometryMayBeATemporary) {
  auto list = device.commands();
  const auto vertices = list.temporary<float>({9});
  list.upload(wall(8), vertices);
  const auto flat = mesh(vertices);
  const auto scene = scene_of({flat});
  list.build(flat);
  list.build(scene);
  list.submit();
  EXPECT_ERROR(list.build(flat), Errc::invalid_argument, "temporary");
  const auto results = trace(list, scene);
  list.submit();
  EXPECT_FLOAT_EQ(results.read()[0].distance, 8);
}

TEST_P(RayOrder, ProgramRefitsAndTracesWhatItsBuffersHoldThen) {
  const auto vertices = device.buffer_from(wall(1));
  const auto flat = mesh(vertices), distant = wall_at(30);
  const auto scene = scene_of({flat}), other = scene_of({distant});
  auto list = device.commands();
  for (const Structure& structure : std::array<Structure, 4>{flat, distant, scene, other}) {
    list.build(structure);
  }
  list.submit();
  list.refit(flat);
  list.refit(scene);
  const auto results = trace(list, scene);
  Program frame = list.finish();
  const auto distance = [&] {
    frame.submit();
    return results.read()[0].distance;
  };
  EXPECT_FLOAT_EQ(distance(), 1);
  vertices.write(wall(2));
  EXPECT_FLOAT_EQ(distance(), 2);
  scene.transforms().write(shifted(0, 0, 10));
  EXPECT_FLOAT_EQ(distance(), 12);
  frame.rebind({{vertices, device.buffer_from(wall(4))}});
  EXPECT_FLOAT_EQ(distance(), 14);
  frame.set(2, "scene", other);
  EXPECT_FLOAT_EQ(distance(), 30);
  EXPECT_ERROR(frame.set(2, "scene", scene_of({.geometry = flat, .hit_group = kGroups})),
               Errc::invalid_argument, "hit group 5");
}

TEST_P(RayOrder, FailureReachesTracesUntilTheNextBuild) {
  const auto vertices = device.buffer_from(wall(1));
  const auto flat = mesh(vertices);
  const auto scene = scene_of({flat});
  auto list = device.commands();
  const auto frame = [&] {
    list.build(flat);
    list.build(scene);
    list.submit();
    const auto results = trace(list, scene);
    list.submit();
    return results.read()[0].distance;
  };
  list.host({{vertices, Access::write}}, [](auto) { throw std::runtime_error("no mesh"); });
  EXPECT_ERROR(frame(), Errc::execution_failed, "no mesh");
  vertices.write(wall(2));
  EXPECT_FLOAT_EQ(frame(), 2);
}

}  // namespace
}  // namespace plait::test
