#include <cmath>

#include "rays/support.hpp"

namespace plait::test {
namespace {

RAY_SUITE(RayMisuse);
PLAIT_SUITE(WithoutRays);

constexpr Errc kInvalid = Errc::invalid_argument;

TEST_P(WithoutRays, EveryCallNamesTheFeature) {
  if (device.supports(Feature::ray_tracing) || device.supports(Feature::ray_query)) GTEST_SKIP();
  const auto vertices = device.buffer_from(wall(1));
  EXPECT_ERROR(device.bottom_level({.triangles = {{vertices}}}), Errc::unsupported, "ray_tracing");
  EXPECT_ERROR(device.top_level({}), Errc::unsupported, "ray_tracing");
  EXPECT_ERROR(device.ray_pipeline({}), Errc::unsupported, "ray_tracing");
  EXPECT_ERROR(device.commands().build(TopLevel()), Errc::unsupported, "ray_tracing");
  EXPECT_ERROR(device.compile(embedded::rays()).shader("cast"), Errc::unsupported, "ray_tracing");
}

TEST_P(WithoutRays, QueryNamesItsFeature) {
  if (device.supports(Feature::ray_query)) GTEST_SKIP();
  EXPECT_ERROR(kernel(embedded::rays(), "query"), Errc::unsupported, "ray_query");
}

TEST_P(RayMisuse, WhatWasNeverBuiltIsRefusedAndTheListIsKept) {
  const auto flat = wall_at(1);
  const auto scene = scene_of({flat});
  auto tracing = device.commands(), list = device.commands();
  const auto results = trace(tracing, scene);
  EXPECT_ERROR(tracing.submit(), kInvalid, "top level 'scene', which has never been built");
  list.build(scene);
  EXPECT_ERROR(list.enqueue(), kInvalid, "bottom level 'mesh', which has never been built");

  auto too_early = device.commands();
  too_early.build(flat);
  too_early.refit(scene);
  EXPECT_ERROR(too_early.finish().submit(), kInvalid, "refit of top level 'scene' (command 1)");
  EXPECT_ERROR(list.submit(), kInvalid, "never been built");  // The refused build did not count.

  too_early.build(flat);
  too_early.submit();
  list.submit();
  tracing.submit();
  EXPECT_FLOAT_EQ(results.read()[0].distance, 1);
}

TEST_P(RayMisuse, TopLevelIsOutOfDateOnceABottomLevelChanges) {
  const auto flat = wall_at(1);
  const auto scene = scene_of({flat});
  auto list = device.commands();
  list.build(flat);
  list.build(scene);
  trace(list, scene);
  list.refit(flat);
  list.submit();
  trace(list, scene);
  EXPECT_ERROR(list.submit(), kInvalid, "out of date since bottom level 'mesh'");
}

TEST_P(RayMisuse, RefitNeedsARefittableStructure) {
  auto list = device.commands();
  EXPECT_ERROR(list.refit(device.top_level({})), kInvalid, "not made refittable");
  EXPECT_ERROR(list.build(BottomLevel()), kInvalid, "empty");
  EXPECT_EQ(list.size(), 0U);
}

TEST_P(RayMisuse, GeometryIsChecked) {
  const auto floats = device.buffer<float>(24);
  const auto boxes = [&](const AnyBuffer& bounds) { device.bottom_level({.boxes = {{bounds}}}); };
  EXPECT_ERROR(device.bottom_level({}), kInvalid, "neither");
  EXPECT_ERROR(device.bottom_level({{{floats.slice(0, 9)}}, {{floats}}}), kInvalid, "both");
  EXPECT_ERROR(mesh({}), kInvalid, "triangles[0].vertices is an empty handle");
  EXPECT_ERROR(mesh(floats), kInvalid, "8 vertices and no indices");
  EXPECT_ERROR(mesh(floats.slice(0, 10)), kInvalid, "begin with 3 floats");
  EXPECT_ERROR(mesh(floats.reshape({12, 2})), kInvalid, "begin with 3 floats");
  EXPECT_ERROR(mesh(floats.reshape({4, 6}).transpose({1, 0})), kInvalid, "strides");
  EXPECT_ERROR(mesh(floats.view({3, 3}, {-3, 1}, 6)), kInvalid, "strides");
  EXPECT_ERROR(mesh(device.buffer<double>(9)), kInvalid, "f64");
  EXPECT_ERROR(mesh(floats, floats), kInvalid, "u16 or u32");
  EXPECT_ERROR(mesh(floats, device.buffer<uint32_t>(4)), kInvalid, "4 indices");
  EXPECT_ERROR(mesh(floats.slice(0, 0), device.buffer<uint32_t>(3)), kInvalid, "no vertices");
  EXPECT_ERROR(boxes(floats.slice(1, 6)), kInvalid, "multiples of 8");
  EXPECT_ERROR(boxes(floats.slice(0, 14).reshape({2, 7})), kInvalid, "28 apart");
  EXPECT_ERROR(device.bottom_level({.boxes = std::vector<Boxes>(4001, {floats})}),
               Errc::unsupported, "4001 geometries");

  auto list = device.commands();
  list.build(device.bottom_level({.boxes = {{floats.slice(0, 6)}}}));
  EXPECT_ERROR(list.finish().rebind({{floats.slice(0, 6), floats.slice(7, 6)}}), kInvalid,
               "multiple of 8");
}

TEST_P(RayMisuse, InstancesAreChecked) {
  const auto flat = wall_at(1);
  EXPECT_ERROR(device.top_level({{{flat}, {}}}), kInvalid, "instances[1].geometry is an empty");
  EXPECT_ERROR(scene_of({.geometry = flat, .id = 1 << 24}), kInvalid, "id is 16777216");
  EXPECT_ERROR(scene_of({.geometry = flat, .hit_group = 1 << 24}), kInvalid, "hit_group is");
  EXPECT_ERROR(scene_of({flat, shifted(0, NAN, 0)}), kInvalid, "transform has nan");
}

TEST_P(RayMisuse, TraceIsChecked) {
  const auto flat = wall_at(1);
  const auto boxes = device.bottom_level({.boxes = {{device.buffer<float>(6)}}});
  const auto rays = device.buffer<Ray>(1);
  const auto results = device.buffer<Result>(1);
  auto list = device.commands();
  EXPECT_ERROR(trace(list, scene_of({.geometry = flat, .hit_group = kGroups})), kInvalid,
               "instance 0 of top level 'scene' has hit group 5, but the pipeline has 5");
  EXPECT_ERROR(trace(list, scene_of({boxes})), kInvalid, "no intersection shader");
  EXPECT_ERROR(trace(list, scene_of({.geometry = flat, .hit_group = kSpheres})), kInvalid,
               "is of triangles");
  EXPECT_ERROR(trace(list, TopLevel()), kInvalid, "empty");
  EXPECT_ERROR(list.dispatch(pipeline(), threads(1), flat, rays, results, spheres), kInvalid,
               "bottom level 'mesh'");
  EXPECT_ERROR(list.dispatch(pipeline(), threads(1 << 20, 1 << 20), scene_of({flat}), rays, results,
                             spheres),
               Errc::unsupported, "traces at once");
  EXPECT_EQ(list.size(), 0U);
}

TEST_P(RayMisuse, PipelineIsChecked) {
  const Shader cast = shader("cast");
  EXPECT_ERROR(device.ray_pipeline({}), kInvalid, "ray_generation is an empty handle");
  EXPECT_ERROR(device.ray_pipeline({cast, {cast}}), kInvalid, "miss[0] takes");
  EXPECT_ERROR(device.ray_pipeline({cast, {}, {{}, {shader("skip_even")}}}), kInvalid,
               "hit_groups[1].closest_hit takes");
  EXPECT_ERROR(device.ray_pipeline({cast, {}, {{shader("rebound")}}}), kInvalid,
               "recursion must be at least 2");
  EXPECT_ERROR(device.ray_pipeline({.ray_generation = cast, .recursion = 100000}),
               Errc::unsupported, "recursion of 100000");
}

TEST_P(RayMisuse, NothingCrossesDevices) {
  const Device other = fresh_device();
  const auto flat = wall_at(1);
  constexpr Errc kWrong = Errc::wrong_device;
  EXPECT_ERROR(mesh(other.buffer_from(wall(1))), kWrong, "vertices");
  EXPECT_ERROR(other.top_level({{{flat}}}), kWrong, "instances[0]");
  EXPECT_ERROR(other.commands().build(flat), kWrong, "bottom level 'mesh'");
  EXPECT_ERROR(other.ray_pipeline({shader("cast")}), kWrong, "'cast'");
  auto list = device.commands();
  EXPECT_ERROR(trace(list, other.top_level({})), kWrong, "top level");
}

}  // namespace
}  // namespace plait::test
