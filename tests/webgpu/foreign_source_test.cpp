// Foreign WGSL that is rewritten before wgpu gets it, and that which wgpu cannot survive.
#include "webgpu/support.hpp"

namespace plait::test {
namespace {

using testing::Each;
using testing::ElementsAre;

Kernel kernel_of_y(const std::string& functions) {
  return shared_device().kernel(
      {.entry = "main",
       .wgsl = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;" + functions});
}

template <class... Args>
void run_one_group(const Kernel& kernel, const Args&... args) {
  Commands list = shared_device().commands();
  list.dispatch(kernel, groups(1), args...);
  list.submit().wait();
}

std::vector<std::uint32_t> results_of(const std::string& functions, std::size_t count) {
  const auto y = shared_device().buffer<std::uint32_t>(count);
  run_one_group(kernel_of_y(functions), y);
  return y.read();
}

TEST(ForeignSource, AVariableInALoopStartsAtZeroInEachTurn) {
  EXPECT_THAT(results_of(R"(
    struct Pair { a: u32, b: array<u32, 2> }
    @compute @workgroup_size(1) fn main() {
      for (var i = 0u; i < 3u; i++) {
        var sum: u32;
        var<function> pair: Pair;
        for (var j: u32; j < 2; j++) { pair.b[j] += 1; sum += pair.b[j]; }
        y[i] = sum + pair.b[0] + pair.b[1];
      }
    })",
                         3),
              Each(4));
}

TEST(ForeignSource, AnArgumentMayPointToAPartOfAVariable) {
  EXPECT_THAT(results_of(R"(
    struct State { seed: u32, more: array<vec2u, 2> }
    var<private> kept: array<u32, 3>;
    fn bump(p: ptr<function, u32>) { *p += 5u; }
    fn next(by: u32, p: ptr<function, u32>) -> u32 { *p += by; return *p; }
    fn turn(p: ptr<function, vec2u>) { *p = (*p).yx; }
    fn keep(p: ptr<private, u32>) { *p += 9; }
    fn inner(s: ptr<function, State>) { bump(&(*s).seed); turn(&((*s).more[1])); }
    fn fresh() -> State { return State(1, array(vec2u(2, 3), vec2u(4, 5))); }
    @compute @workgroup_size(1) fn main() {
      var a = array<u32, 2>(1u, 2u);
      bump(&a[1]);
      y[0] = a[1];
      y[1] = a[0] + 10 * next(1, &a[next(0, &a[0]) - 1]) + 100 * a[0];
      var s = fresh();
      inner(&s);
      var more = s.more;
      { var a = more; turn(&a[0]); y[2] = a[0].x; }
      y[3] = 10 * s.seed + more[1].x;
      for (var i = 0; next(1, &a[0]) < 5 && i < 9; i++) { keep(&kept[2]); }
      y[4] = kept[2];
    })",
                         5),
              ElementsAre(7, 221, 3, 65, 18));
}

TEST(ForeignSource, APanicOfWgpuIsAnError) {
  const auto load = [] {
    kernel_of_y(R"(
      fn bump(p: ptr<function, u32>) { *p += 5u; }
      @compute @workgroup_size(1) fn main() {
        var a = array(1u, 2u);
        bump(&a[1]);
        y[0] = a[1];
      })");
  };
  EXPECT_THAT(load, FailsWith(Errc::compile_failed, "panicked at"));
  EXPECT_THAT(results_of("@compute @workgroup_size(1) fn main() { y[0] = 3; }", 1), Each(3));
}

TEST(ForeignSource, WritesNothingOutsideItsView) {
  const Kernel kernel = kernel_of_y(R"(
    @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) i: u32) { y[i] = 7; })");
  for (const auto& [first, count] : {std::pair<std::size_t, std::size_t>{64, 5}, {3, 5}, {64, 0}}) {
    const auto all = shared_device().buffer<std::uint32_t>(128);
    run_one_group(kernel, all.slice(first, count));
    std::vector<std::uint32_t> expected(128);
    std::fill_n(&expected[first], count, 7);
    EXPECT_EQ(all.read(), expected);
  }
}

constexpr const char* kScattered = R"(
  struct Shift { by: u32, lanes: vec2u }
  @group(0) @binding(0) var<uniform> factor: u32;
  @group(2) @binding(1) var<uniform> shift: Shift;
  @group(0) @binding(7) var<storage, read_write> cells: array<u32>;
  @group(1) @binding(0) var<storage> terms: array<u32>;
  @group(0) @binding(1) var<storage> of_another_entry: array<f32>;
  fn twice(factor: u32) -> u32 { return 2 * factor; }
  @compute @workgroup_size(2) fn run(@builtin(local_invocation_index) i: u32) {
    for (var shift = shift.by; shift < 4; shift++) { cells[i] += 1000; }
    cells[i] += twice(factor) * terms[i] + shift.lanes[i];
  }
  @compute @workgroup_size(1) fn another() { _ = of_another_entry[0]; })";

TEST(ForeignSource, TakesBindingsOfAnyNumberAndSeveralUniforms) {
  const Device& device = shared_device();
  using Lanes = std::array<std::uint32_t, 2>;
  const std::vector parameters = {value<std::uint32_t>("factor"), writes<std::uint32_t>("cells"),
                                  reads<std::uint32_t>("terms"), value<std::uint32_t>("by"),
                                  value<Lanes>("lanes")};
  const Kernel declared = device.kernel(
      {.entry = "run", .parameters = parameters, .group_size = {2, 1, 1}, .wgsl = kScattered});
  const Kernel derived = device.kernel({.entry = "run", .wgsl = kScattered});
  ASSERT_EQ(derived.parameters().size(), parameters.size());
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    EXPECT_EQ(derived.parameters()[index].name, parameters[index].name);
    EXPECT_EQ(derived.parameters()[index].access, parameters[index].access);
  }
  for (const Kernel& kernel : {declared, derived}) {
    const auto cells = device.buffer<std::uint32_t>(2);
    run_one_group(kernel, 5U, cells, device.buffer_from(std::vector<std::uint32_t>{1, 2}), 3U,
                  Lanes{100, 200});
    EXPECT_THAT(cells.read(), ElementsAre(1110, 1220));
  }
}

TEST(ForeignSource, TakesTexturesAndSamplers) {
  const Device& device = shared_device();
  if (!device.supports(Feature::raster)) GTEST_SKIP();
  const Kernel kernel = device.kernel({.entry = "main", .wgsl = R"(
    @group(0) @binding(0) var source: texture_2d<f32>;
    @group(0) @binding(1) var plain: sampler;
    @group(0) @binding(2) var<storage, read_write> widths: array<u32, 2>;
    @group(0) @binding(3) var<uniform> gain: f32;
    @group(0) @binding(4) var result: texture_storage_2d<rgba8unorm, write>;
    @compute @workgroup_size(2, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
      let place = (vec2f(id.yx) + 0.5) / 2;
      textureStore(result, id.xy, gain * textureSampleLevel(source, plain, place, 0));
      widths[1] = textureDimensions(source).x;
    })"});
  const Texture source = device.texture({.width = 2, .height = 2});
  const Texture result = device.texture({.width = 2, .height = 2});
  source.write(std::vector<std::uint32_t>{1, 2, 3, 4});
  const auto widths = device.buffer<std::uint32_t>(3);
  run_one_group(kernel, source, device.sampler(), widths.slice(1, 2), 2.0F, result);
  EXPECT_THAT(result.read<std::uint32_t>(), ElementsAre(2, 6, 4, 8));
  EXPECT_THAT(widths.read(), ElementsAre(0, 0, 2));
  EXPECT_THAT(
      [&] { run_one_group(kernel, source, device.sampler(), widths.slice(0, 1), 2.0F, result); },
      FailsWith(Errc::invalid_argument, "'widths' has 4 bytes"));
}

TEST(ForeignSource, AHugeLocalArrayIsRefused) {
  const auto load = [] {
    kernel_of_y(R"(@compute @workgroup_size(1) fn main() {
      var a: array<u32, 1000000>;
      a[y[0]] = 1;
      y[1] = a[y[2]];
    })");
  };
  EXPECT_THAT(load, FailsWith(Errc::unsupported, "4000000 bytes of arrays for each thread"));
}

}  // namespace
}  // namespace plait::test
