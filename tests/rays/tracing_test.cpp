#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "rays/support.hpp"

namespace plait::test {
namespace {

RAY_SUITE(Tracing);

constexpr const char* kSpread = R"(
import plait;
[shader("compute")] [numthreads(32, 1, 1)]
void spread(uint3 id : SV_DispatchThreadID, RWTensor<float, 3> transforms) {
  transforms[id.x, 0, 3] = 200.0 * id.x;
})";

using testing::FloatNear;
using testing::Pointwise;

auto near(const std::vector<float>& expected) { return Pointwise(FloatNear(1e-4F), expected); }

// Random triangles under random transforms, and the hits that brute force finds in doubles.
struct Soup {
  static constexpr uint32_t kVertices = 60, kTriangles = 40, kInstances = 5, kRays = 512;
  using Exact = std::array<double, 3>;

  explicit Soup(const Device& device) {
    std::mt19937 random(7);
    const auto number = [&] { return std::uniform_real_distribution<float>(-1, 1)(random); };
    for (uint32_t at = 0; at < kVertices; ++at) vertices.push_back({number(), number(), number()});
    for (uint32_t at = 0; at < kTriangles; ++at) {
      indices.insert(indices.end(), {at, at + 7, at + 19});
    }
    device_vertices = device.buffer<Point>(kVertices);
    device_indices = device.buffer<uint32_t>(indices.size());
    const auto mesh = device.bottom_level({.triangles = {{device_vertices, device_indices}}});
    for (uint32_t at = 0; at < kInstances; ++at) {
      Instance instance = {.geometry = mesh, .id = 0xffff00 + at};
      for (float& entry : instance.transform) entry += 0.7F * number();
      instance.mask = static_cast<std::uint8_t>(1 << at);
      instances.push_back(instance);
    }
    for (uint32_t at = 0; at < kRays; ++at) {
      rays.push_back({{number(), number(), -5},
                      {0.2F * number(), 0.2F * number(), 1.5F + number()},
                      static_cast<uint32_t>(random() % 32)});
    }
    scene = device.top_level({instances});
  }

  void record(Commands& list) const {
    list.upload(vertices, device_vertices);
    list.upload(indices, device_indices);
    list.build(instances[0].geometry);
    list.build(scene);
  }

  static double volume(const Exact& a, const Exact& b, const Exact& c) {
    return a[0] * (b[1] * c[2] - b[2] * c[1]) - a[1] * (b[0] * c[2] - b[2] * c[0]) +
           a[2] * (b[0] * c[1] - b[1] * c[0]);
  }

  Result search(const Ray& ray) const {
    Result best = {.distance = -1};
    const Exact direction = {ray.direction[0], ray.direction[1], ray.direction[2]};
    for (uint32_t instance = 0; instance < kInstances; ++instance) {
      if ((instances[instance].mask & ray.mask) == 0) continue;
      for (uint32_t triangle = 0; triangle < kTriangles; ++triangle) {
        const auto corner = [&](uint32_t which) {  // As seen from the ray's origin.
          const Point& p = vertices[indices[3 * triangle + which]];
          Exact moved = {};
          for (std::size_t row = 0; row < 3; ++row) {
            const float* m = &instances[instance].transform[4 * row];
            moved[row] =
                1.0 * m[0] * p[0] + 1.0 * m[1] * p[1] + 1.0 * m[2] * p[2] + m[3] - ray.origin[row];
          }
          return moved;
        };
        const Exact a = corner(0), b = corner(1), c = corner(2);
        const double u = volume(direction, b, c), v = volume(direction, c, a),
                     w = volume(direction, a, b);
        const auto distance = static_cast<float>(volume(a, b, c) / (u + v + w));
        if (u * v > 0 && v * w > 0 && distance > 0 &&
            (best.distance < 0 || distance < best.distance)) {
          best = {distance, 0, instances[instance].id, instance, 0, triangle};
        }
      }
    }
    return best;
  }

  void check(const std::vector<Result>& results) const {
    std::vector<Result> expected;
    expected.reserve(rays.size());
    for (const Ray& ray : rays) expected.push_back(search(ray));
    const auto misses = std::ranges::count(expected, -1.0F, &Result::distance);
    ASSERT_TRUE(misses > kRays / 8 && misses < kRays / 2) << misses;
    EXPECT_THAT(distances(results), Pointwise(FloatNear(1e-3F), distances(expected)));
    for (const auto field : {&Result::id, &Result::instance, &Result::primitive}) {
      EXPECT_EQ(each(results, field), each(expected, field));
    }
  }

  std::vector<Point> vertices;
  std::vector<uint32_t> indices;
  std::vector<Instance> instances;
  std::vector<Ray> rays;
  Buffer<Point> device_vertices;
  Buffer<uint32_t> device_indices;
  TopLevel scene;
};

TEST_P(Tracing, UploadBothBuildsAndTraceInOneListAgreeWithBruteForce) {
  const Soup soup(device);
  auto list = device.commands();
  soup.record(list);
  const auto results = device.buffer<Result>(Soup::kRays);
  list.dispatch(pipeline(), threads(16, 8, 4), soup.scene, device.buffer_from(soup.rays), results,
                spheres);
  EXPECT_EQ(list.schedule().barriers, 3U);
  list.submit();
  soup.check(results.read());
}

TEST_P(Tracing, RayQueriesAgreeWithBruteForce) {
  REQUIRE_FEATURE(Feature::ray_query);
  const Soup soup(device);
  auto list = device.commands();
  soup.record(list);
  const auto results = device.buffer<Result>(Soup::kRays);
  list.dispatch(kernel(embedded::rays(), "query"), threads(Soup::kRays), soup.scene,
                device.buffer_from(soup.rays), results);
  list.submit();
  soup.check(results.read());
}

TEST_P(Tracing, VerticesComeAsStructsRowsOrFloatsWithEitherKindOfIndex) {
  using Fat = std::array<float, 5>;
  const auto fat = device.buffer_from(
      std::vector<Fat>{{9, 9, 9, 9, 9}, {-5, -5, 2, 0, 3}, {9, -5, 2, 0, 3}, {-5, 9, 2, 0, 3}});
  const auto matrix = fat.reinterpret<float>().reshape({4, 5});
  const auto narrow = device.buffer_from(std::vector<std::uint16_t>{0, 3, 1, 2});
  const auto shifted_columns =
      device.buffer_from(std::vector<float>{0, -5, -5, 4, 0, 9, -5, 4, 0, -5, 9, 4});
  const auto distance = [&](const AnyBuffer& vertices, const AnyBuffer& indices = {}) {
    return trace({{mesh(vertices, indices)}})[0].distance;
  };
  EXPECT_FLOAT_EQ(distance(fat.slice(1, 3)), 2);
  EXPECT_FLOAT_EQ(distance(fat, narrow.slice(1, 3)), 2);
  EXPECT_FLOAT_EQ(distance(matrix, device.buffer_from(iota(3, 1))), 2);
  EXPECT_FLOAT_EQ(distance(shifted_columns.reshape({3, 4}).subview({0, 1}, {3, 3})), 4);
}

TEST_P(Tracing, HitGroupIsInstanceOffsetPlusRayOffsetPlusStrideTimesGeometry) {
  const auto both = device.bottom_level(
      {.triangles = {{device.buffer_from(wall(1))}, {device.buffer_from(wall(-2))}}});
  const Point back = {0, 0, -1};
  const auto results =
      trace({{.geometry = both, .mask = 1}, {.geometry = both, .mask = 2, .hit_group = kSecond}},
            {{.mask = 1},
             {.mask = 2},
             {.mask = 1, .hit_offset = 1},
             {.direction = back, .mask = 1},
             {.direction = back, .mask = 1, .hit_stride = 1},
             {.mask = 1, .hit_offset = kSilent},
             {.mask = 4},
             {.mask = 4, .miss = 1}});
  EXPECT_THAT(each(results, &Result::tag), ElementsAre(10, 11, 11, 10, 11, 0, 20, 21));
  EXPECT_THAT(each(results, &Result::geometry), ElementsAre(0, 0, 0, 1, 1, 0, 0, 0));
  EXPECT_THAT(distances(results), near({1, 1, 1, 2, 2, -2, -1, -1}));
}

TEST_P(Tracing, AnyHitShaderRunsOnlyForGeometryThatIsNotOpaque) {
  std::vector<float> walls = wall(1);
  for (const float number : wall(2)) walls.push_back(number);
  for (const bool opaque : {true, false}) {
    const auto two = device.bottom_level({.triangles = {{device.buffer_from(walls), {}, opaque}}});
    EXPECT_FLOAT_EQ(trace({{.geometry = two, .hit_group = kOddOnly}})[0].distance, opaque ? 1 : 2);
  }
}

TEST_P(Tracing, BoxesAreHitWhereTheirIntersectionShaderSays) {
  const auto boxes = device.bottom_level({.boxes = {{device.buffer_from(std::vector<float>{
                                              -1, -1, 4, 1, 1, 6, 3, -2, 7, 7, 2, 11})}}});
  for (const std::size_t first : {0, 1}) {  // The second starts between two whole float4s.
    spheres = device.buffer<float>(9).slice(first, 8);
    spheres.write(std::vector<float>{0, 0, 5, 1, 5, 0, 9, 2});
    const auto results = trace({{.geometry = boxes, .hit_group = kSpheres}, {wall_at(20)}},
                               {{}, {{0.6F, 0, 0}}, {{5, 0, 0}}, {{0.9F, 0.9F, 0}}});
    EXPECT_THAT(distances(results), near({4, 4.2F, 7, 20}));
    EXPECT_THAT(each(results, &Result::tag), ElementsAre(100, 100, 200, 10));
  }
}

TEST_P(Tracing, CallablesAreChosenByIndexAndShareArgumentsByName) {
  const Kernel calls = device.ray_pipeline(
      {.ray_generation = shader("call"), .callables = {shader("multiply"), shader("look_up")}});
  std::vector<std::string> names;
  for (const Parameter& parameter : calls.parameters()) names.push_back(parameter.name);
  EXPECT_THAT(names, ElementsAre("values", "step", "factor", "table"));
  const auto values = device.buffer_from(iota(4));
  auto list = device.commands();
  list.dispatch(calls, threads(4), values, 2, 10, device.buffer_from(iota(8, 100)));
  list.submit();
  EXPECT_THAT(values.read(), ElementsAre(22, 103, 42, 105));
}

TEST_P(Tracing, AnIndexPastATableOfShadersFailsTheList) {
  if (!device.info().software) GTEST_SKIP() << "a missing check would fault a real GPU";
  const auto flat = wall_at(1);
  const auto scene = device.top_level({{{.geometry = flat, .hit_group = kSecond}}});
  auto list = device.commands();
  list.build(flat);
  list.build(scene);
  // The sum of the instance's hit group and this offset is past the table, and chooses nothing.
  const auto results = trace(list, scene, {{.hit_offset = kGroups - 1}, {.mask = 0, .miss = 1}});
  list.submit();
  EXPECT_THAT(distances(results.read()), near({-2, -1}));
  trace(list, scene, {{.mask = 0, .miss = 2}});
  EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds,
               "index 2 is out of bounds for the table of miss shaders, whose size is 2");
  trace(list, scene, {{.hit_offset = kGroups}});
  EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds,
               "index 5 is out of bounds for the table of hit groups, whose size is 5");
  const Kernel calls =
      device.ray_pipeline({.ray_generation = shader("call"), .callables = {shader("multiply")}});
  list.dispatch(calls, threads(2), device.buffer_from(iota(2)), 2, 10);
  EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds,
               "index 1 is out of bounds for the table of callables, whose size is 1");
}

TEST_P(Tracing, HitShaderCanTraceFurther) {
  const Kernel mirror =
      device.ray_pipeline({.ray_generation = shader("cast"),
                           .hit_groups = {{shader("rebound")}, {shader("hit", 10)}},
                           .recursion = 2});
  const auto flat = wall_at(0);
  const auto scene =
      device.top_level({{{flat, shifted(0, 0, 3)},
                         {.geometry = flat, .transform = shifted(0, 0, -4), .hit_group = 1}}});
  const auto results = device.buffer<Result>(2);
  auto list = device.commands();
  list.build(flat);
  list.build(scene);
  list.dispatch(mirror, threads(2), scene,
                device.buffer_from(std::vector<Ray>{{}, {.mask = 0, .miss = 3}}), results);
  list.submit();
  EXPECT_THAT(distances(results.read()), near({10, -2}));  // It has no miss shader.
}

TEST_P(Tracing, WritesAStorageTextureAndNeedsNoHitGroup) {
  REQUIRE_FEATURE(Feature::raster);
  const Kernel paint =
      device.ray_pipeline({.ray_generation = shader("paint"), .miss = {shader("missed", 20)}});
  const auto corner =
      mesh(device.buffer_from(std::vector<float>{-1, -1, 1, 2.5F, -1, 1, -1, 2.5F, 1}));
  const auto scene = scene_of({.geometry = corner, .hit_group = 77});
  const auto depth = device.texture({.format = Format::r32_float, .width = 3, .height = 2});
  auto list = device.commands();
  list.build(corner);
  list.build(scene);
  list.dispatch(paint, threads(3, 2), scene, depth);
  list.submit();
  EXPECT_THAT(depth.read<float>(), ElementsAre(-2, -2, -1, -2, -1, -1));
}

TEST_P(Tracing, ShadersComeFromABundleToo) {
  const std::string path = testing::TempDir() + "plait-rays-" + std::to_string(getpid()) + ".slang";
  std::ofstream(path) << embedded::rays();
  const Library library =
      device.load(compile_bundle(path, {{"spirv"}, {{"call"}, {"multiply"}}}).bytes);
  std::filesystem::remove(path);
  const auto values = device.buffer_from(iota(1, 3));
  auto list = device.commands();
  list.dispatch(device.ray_pipeline({.ray_generation = library.shader("call"),
                                     .callables = {library.shader("multiply")}}),
                threads(1), values, 2, 10);
  list.submit();
  EXPECT_THAT(values.read(), ElementsAre(52));
}

TEST_P(Tracing, KernelMovesInstancesOfManyBottomLevels) {
  constexpr std::size_t kCount = 100;
  std::vector<Instance> instances;
  std::vector<Ray> rays;
  std::vector<float> expected;
  auto list = device.commands();
  for (float index = 0; instances.size() < kCount; ++index) {
    instances.push_back({wall_at(1 + index)});
    list.build(instances.back().geometry);
    rays.push_back({{200 * index, 0, 0}});
    expected.push_back(1 + index);
  }
  const auto scene = device.top_level({instances});
  list.dispatch(kernel(kSpread, "spread"), threads(kCount), scene.transforms());
  list.build(scene);
  const auto results = trace(list, scene, rays);
  EXPECT_EQ(list.schedule().barriers, 2U);
  list.submit();
  EXPECT_THAT(distances(results.read()), near(expected));
}

TEST_P(Tracing, EmptyStructuresAreMissed) {
  EXPECT_EQ(device.top_level({}).transforms().size(), 0U);
  EXPECT_EQ(trace(std::vector<Instance>{})[0].distance, -1);
  EXPECT_EQ(trace({{mesh(device.buffer<float>(0))}})[0].distance, -1);
}

TEST_P(Tracing, IndirectGridIsClampedToItsBound) {
  const auto flat = wall_at(1);
  const auto scene = scene_of({flat});
  const auto counts = device.buffer<uint32_t>(3);
  const auto rays = device.buffer_from(std::vector<Ray>(4));
  auto list = device.commands();
  list.build(flat);
  list.build(scene);
  for (const uint32_t asked : {0, 2, 9}) {
    const auto results = device.buffer<Result>(4);
    list.upload(std::array<uint32_t, 3>{asked, 1, 1}, counts);
    list.dispatch(pipeline(), indirect(counts, threads(3)), scene, rays, results, spheres);
    list.submit();
    EXPECT_EQ(std::ranges::count(results.read(), 10U, &Result::tag), std::min(asked, 3U));
  }
}

}  // namespace
}  // namespace plait::test
