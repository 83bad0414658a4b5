#include <numeric>

#include "webgpu/support.hpp"

namespace plait::test {
namespace {

using testing::ElementsAre;

constexpr std::string_view kSaxpy = R"(
/* A comment may /* nest */ and hold @binding(7) or { */
alias Real = f32;
const HALF = 0x10u;
override WIDTH: u32 = (HALF << 2) - 2 * HALF;
struct Floats { values: array<Real> }
struct Values { a: f32, shift: vec2f, extent: vec3<u32> }
@group(0) @binding(0) var<storage> x: Floats;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> values: Values;
@group(0) @binding(1) var<uniform> of_another_entry: u32;

@compute @workgroup_size(WIDTH)
fn saxpy(@builtin(global_invocation_id) id: vec3u) {
  if id.x < values.extent.x { y[id.x] += values.a * x.values[id.x] + values.shift.y; }
}
@compute @workgroup_size(1) fn another() { _ = of_another_entry; }
)";

using Shift = std::array<float, 2>;

KernelDesc saxpy(std::string_view before = {}, std::string_view after = {}) {
  std::string source(kSaxpy);
  source.replace(source.find(before), before.size(), after);
  return {.entry = "saxpy",
          .parameters = {reads<float>("x"), value<float>("a"), writes<float>("y"),
                         value<Shift>("shift")},
          .group_size = {32, 1, 1},
          .guards_edge = true,
          .wgsl = source};
}

auto loading(const KernelDesc& desc) {
  return [desc] { shared_device().kernel(desc); };
}

TEST(Foreign, TakesViewsOfOneBufferAtAnyOffset) {
  const Kernel kernel = shared_device().kernel(saxpy());
  std::vector<float> expected(300);
  std::iota(expected.begin(), expected.end(), 0.0F);
  const auto buffer = shared_device().buffer_from(expected);
  Commands list = shared_device().commands();
  for (const auto& [from, to] :
       {std::pair<std::size_t, std::size_t>{0, 64}, {1, 131}, {128, 3}, {7, 7}}) {
    list.dispatch(kernel, threads(37), buffer.slice(from, 37), 2.0F, buffer.slice(to, 37),
                  Shift{0, 1});
    for (std::size_t at = 0; at < 37; ++at) expected[to + at] += 2 * expected[from + at] + 1;
  }
  list.submit();
  EXPECT_EQ(buffer.read(), expected);
}

TEST(Foreign, SeesTheLengthOfItsViewAndOfItsGrid) {
  const Device& device = shared_device();
  const Kernel kernel = device.kernel(
      {.entry = "main",
       .parameters = {reads<float>("x"), reads<float>("empty"), writes<std::uint32_t>("out")},
       .group_size = {1, 1, 1},
       .wgsl = R"(
         @group(0) @binding(0) var<storage, read> x: array<f32>;
         @group(0) @binding(1) var<storage, read> empty: array<f32>;
         @group(0) @binding(2) var<storage, read_write> out: array<atomic<u32>, 2>;
         @compute @workgroup_size(1) fn main(@builtin(num_workgroups) count: vec3u) {
           atomicMax(&out[0], arrayLength(&x));
           atomicAdd(&out[1], count.x);
         })"});
  const auto x = device.buffer<float>(20);
  const auto out = device.buffer<std::uint32_t>(2);
  Commands list = device.commands();
  list.dispatch(kernel, groups(4), x.slice(3, 11), x.slice(20, 0), out);
  list.submit();
  EXPECT_THAT(out.read(), ElementsAre(11U, 16U));
}

TEST(Foreign, AListThatWebGpuCannotRunFailsAlone) {
  const Device& device = shared_device();
  const Kernel kernel =
      device.kernel({.entry = "main",
                     .parameters = {writes<std::uint32_t>("a"), writes<std::uint32_t>("b")},
                     .group_size = {1, 1, 1},
                     .wgsl = R"(
         @group(0) @binding(0) var<storage, read_write> a: array<u32, 4>;
         @group(0) @binding(1) var<storage, read_write> b: array<u32>;
         @compute @workgroup_size(1) fn main() { a[3] = 1; b[0] = 2; })"});
  const auto run = [&](std::size_t count, std::size_t second) {
    const auto buffer = device.buffer<std::uint32_t>(8);
    Commands list = device.commands();
    list.dispatch(kernel, groups(1), aliased(buffer.slice(0, count)),
                  aliased(buffer.slice(second, 2)));
    list.submit().wait();
    return buffer.read();
  };
  EXPECT_THAT([&] { run(3, 5); }, FailsWith(Errc::invalid_argument, "parameter 'a' has 12 bytes"));
  EXPECT_THAT([&] { run(4, 1); }, FailsWith(Errc::unsupported, "partly overlap"));
  EXPECT_THAT(run(4, 5), ElementsAre(0, 0, 0, 1, 0, 2, 0, 0));
}

TEST(Foreign, DamageIsRefused) {
  EXPECT_THAT(loading(saxpy("+= values.a", "+= valves.a")),
              FailsWith(Errc::compile_failed, "valves"));
  EXPECT_THAT(loading(saxpy("y[id.x] +=", "x.values[id.x] +=")),
              FailsWith(Errc::compile_failed, "saxpy"));
  EXPECT_THAT(loading(saxpy("comment", "\xc0\x80")), FailsWith(Errc::compile_failed, "UTF-8"));
  for (std::size_t length = 1; length < kSaxpy.find("@compute @workgroup_size(1)") - 2;
       length += 7) {
    KernelDesc cut = saxpy();
    cut.wgsl.resize(length);
    EXPECT_THROW(shared_device().kernel(cut), Error) << length;
  }
  EXPECT_NO_THROW(shared_device().kernel(saxpy("comment", "комментарий")));
}

TEST(Foreign, DisagreementIsRefused) {
  const auto disagrees = [](const char* part) { return FailsWith(Errc::invalid_argument, part); };
  EXPECT_THAT(loading(saxpy("fn saxpy", "fn axpy")), disagrees("no @compute entry point 'saxpy'"));
  EXPECT_THAT(loading(saxpy("(WIDTH)", "(WIDTH, 2)")), disagrees("@workgroup_size(32, 2, 1)"));
  EXPECT_THAT(loading(saxpy("<storage>", "<storage, read_write>")), disagrees("only read"));
  EXPECT_THAT(loading(saxpy("vec2f", "vec3f")), disagrees("vec3<f32> of 12 bytes"));

  KernelDesc desc = saxpy();
  desc.parameters[2] = writes<std::int32_t>("y");
  EXPECT_THAT(loading(desc), disagrees("'y' is declared as i32"));
  desc = saxpy();
  desc.guards_edge = false;
  EXPECT_THAT(loading(desc), disagrees("have 3 members, but must have 2"));
  desc = saxpy();
  desc.parameters.push_back(reads<float>("z"));
  EXPECT_THAT(loading(desc), disagrees("'z' needs a var<storage>"));
  desc.parameters = {reads<float>("x")};
  EXPECT_THAT(loading(desc), disagrees("'y' at @group(0) @binding(1), but only 1 buffers"));
}

TEST(Foreign, TooMuchGroupSharedMemoryIsRefused) {
  EXPECT_THAT(loading({.entry = "main", .parameters = {}, .wgsl = R"(
                         var<workgroup> tile: array<vec3f, 1024 * 64>;
                         fn touch() { tile[0].x = 1; }
                         @compute @workgroup_size(256) fn main() { touch(); })"}),
              FailsWith(Errc::unsupported, "1048576 bytes of groupshared memory"));
}

}  // namespace
}  // namespace plait::test
