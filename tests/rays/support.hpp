#pragma once

#include <array>
#include <map>

#include "conformance/fixture.hpp"
#include "embedded/rays.hpp"

namespace plait::test {

using Point = std::array<float, 3>;

struct Ray {
  Point origin = {}, direction = {0, 0, 1};
  uint32_t mask = 0xff, hit_offset = 0, hit_stride = 0, miss = 0;
};

struct Result {
  float distance;  ///< -1 from a miss shader, and -2 if no shader ran.
  uint32_t tag, id, instance, geometry, primitive;
};

/// Of pipeline(). The first two write the tags 10 and 11, as its miss shaders do 20 and 21.
enum Group : uint32_t { kFirst, kSecond, kOddOnly, kSpheres, kSilent, kGroups };

/// A triangle that a default Ray meets at this distance.
inline std::vector<float> wall(float z) { return {-50, -50, z, 100, -50, z, -50, 100, z}; }
inline std::array<float, 12> shifted(float x, float y, float z) {
  return {1, 0, 0, x, 0, 1, 0, y, 0, 0, 1, z};
}

template <class T>
std::vector<T> each(const std::vector<Result>& results, T Result::* field) {
  std::vector<T> values;
  values.reserve(results.size());
  for (const Result& result : results) values.push_back(result.*field);
  return values;
}
inline std::vector<float> distances(const std::vector<Result>& results) {
  return each(results, &Result::distance);
}

class RayFixture : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    REQUIRE_FEATURE(Feature::ray_tracing);
    spheres = device.buffer<float>(0);
  }

  Shader shader(std::string_view name, uint32_t tag = 0) const {
    Shared& own = shared();
    if (!own.library) own.library = device.compile(embedded::rays());
    return tag != 0 ? own.library.shader(name, {{"kTag", tag}}) : own.library.shader(name);
  }

  /// It takes (scene, rays, results, spheres).
  Kernel pipeline() const {
    Kernel& made = shared().pipeline;
    if (made) return made;
    return made = device.ray_pipeline(
               {.ray_generation = shader("cast"),
                .miss = {shader("missed", 20), shader("missed", 21)},
                .hit_groups = {{shader("hit", 10)},
                               {shader("hit", 11)},
                               {shader("hit", 10), shader("skip_even")},
                               {shader("hit_sphere"), {}, shader("meet_sphere")},
                               {}}});
  }

  Buffer<Result> trace(Commands& list, const TopLevel& scene,
                       const std::vector<Ray>& rays = {{}}) const {
    const auto results = device.buffer<Result>(rays.size());
    list.dispatch(pipeline(), threads(rays.size()), scene, device.buffer_from(rays), results,
                  spheres);
    return results;
  }

  /// Builds all that the instances name, and traces once.
  std::vector<Result> trace(const std::vector<Instance>& instances,
                            const std::vector<Ray>& rays = {{}}) const {
    auto list = device.commands();
    const TopLevel scene = device.top_level({instances});
    for (const Instance& instance : instances) list.build(instance.geometry);
    list.build(scene);
    const auto results = trace(list, scene, rays);
    list.submit();
    return results.read();
  }

  BottomLevel mesh(const AnyBuffer& vertices, const AnyBuffer& indices = {}) const {
    return device.bottom_level(
        {.triangles = {{vertices, indices}}, .refittable = true, .label = "mesh"});
  }
  BottomLevel wall_at(float z) const { return mesh(device.buffer_from(wall(z))); }
  TopLevel scene_of(const Instance& instance) const {
    return device.top_level({.instances = {instance}, .refittable = true, .label = "scene"});
  }

  Buffer<float> spheres;

 private:
  struct Shared {
    Library library;
    Kernel pipeline;
  };
  static Shared& shared() {
    static auto* const all = new std::map<std::string, Shared>;
    return (*all)[GetParam()];
  }
};

}  // namespace plait::test

// NOLINTBEGIN(bugprone-macro-parentheses)
#define RAY_SUITE(Name)                                                                     \
  class Name : public ::plait::test::RayFixture {};                                         \
  GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Name);                                      \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::ValuesIn(::plait::test::backends_under_test()), \
                           [](const auto& info) { return info.param; })
// NOLINTEND(bugprone-macro-parentheses)
