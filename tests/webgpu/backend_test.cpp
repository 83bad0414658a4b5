// The paths that only huge buffers, huge grids or poor devices take, on a device whose limits are
// lowered until small work takes them too.
#include <fstream>
#include <numeric>
#include <random>

#include "backends/webgpu/device.hpp"
#include "webgpu/support.hpp"

namespace plait::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr std::uint32_t kMaxBinding = 2048;
constexpr std::uint32_t kMaxGroups = 16;

class TightProvider : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override { return {adapter_.traits.info}; }
  std::unique_ptr<hal::Device> open(std::size_t /*ordinal*/, const DeviceOptions&) override {
    auto device = std::make_unique<webgpu::Device>(adapter_);
    last_opened = &device->context();
    return device;
  }

  static inline webgpu::Context* last_opened = nullptr;

 private:
  static webgpu::Adapter adapter() {
    webgpu::Adapter tight = std::move(webgpu::find_adapters().front());
    tight.max_binding = tight.limits.maxStorageBufferBindingSize = kMaxBinding;
    tight.traits.info.max_binding_bytes = kMaxBinding - webgpu::kBindingAlignment;
    tight.limits.maxComputeWorkgroupsPerDimension = kMaxGroups;
    tight.limits.maxStorageBuffersPerShaderStage = 2;
    return tight;
  }

  const webgpu::Adapter adapter_ = adapter();  // Devices refer to it.
};

Device open_tight() {
  static const bool registered =
      (hal::register_provider("tight", std::make_shared<TightProvider>()), true);
  static_cast<void>(registered);
  return Device::open("tight");
}

constexpr const char* kSource = R"(
[shader("compute")] [numthreads(1, 1, 1)]
void mark(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<uint> cells, uniform uint2 size) {
  cells[(id.z * size.y + id.y) * size.x + id.x] += 1;
}
[shader("compute")] [numthreads(4, 1, 1)]
void add(uint id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y,
         uniform uint a) {
  y[id] += x[id] + a;
}
[shader("compute")] [numthreads(1, 1, 1)]
void three(RWStructuredBuffer<uint> a, RWStructuredBuffer<uint> b, RWStructuredBuffer<uint> c) {}
[shader("vertex")]
float4 cover(uint vertex : SV_VertexID, uniform StructuredBuffer<float> depths) : SV_Position {
  return float4(vertex == 1 ? 3 : -1, vertex == 2 ? 3 : -1, depths[0], 1);
}
[shader("fragment")]
uint shade(float4 at : SV_Position, uniform StructuredBuffer<uint> shades) : SV_Target {
  return shades[uint(at.x)];
}
)";

struct Tight : testing::Test {
  Device device = open_tight();
  Library library = device.compile(kSource);
};

struct Triple {
  std::array<std::uint8_t, 3> bytes;
  bool operator==(const Triple&) const = default;
};

// Random copies, fills, uploads and reads of strided views, against the same on the host.
template <class T>
void check_transfers(const Device& device, unsigned seed) {
  constexpr std::int64_t kHalf = 6000;
  std::mt19937 random(seed);
  const auto pick = [&](std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution<std::int64_t>(low, high)(random);
  };
  const auto random_values = [&](std::size_t count) {
    std::vector<T> values(count);
    for (std::byte& byte : std::as_writable_bytes(std::span(values))) byte = std::byte(random());
    return values;
  };
  std::vector<T> model = random_values(2 * kHalf);
  const Buffer<T> buffer = device.buffer_from(model);

  struct View {
    Buffer<T> buffer;
    std::vector<std::size_t> indices;
  };
  const auto random_view = [&](std::int64_t rows, std::int64_t columns, std::int64_t half) {
    const std::int64_t step = pick(0, 1) == 0 ? 1 : (pick(0, 1) == 0 ? -1 : 2);
    const std::int64_t width = (columns - 1) * std::abs(step) + 1;
    const std::int64_t pitch = pick(width, kHalf / rows) * (pick(0, 2) == 0 ? -1 : 1);
    const std::int64_t first = half * kHalf +
                               pick(0, kHalf - (rows - 1) * std::abs(pitch) - width) +
                               (pitch < 0 ? (1 - rows) * pitch : 0) + (step < 0 ? width - 1 : 0);
    View view = {buffer.view({rows, columns}, {pitch, step}, first), {}};
    for (std::int64_t at = 0; at < rows * columns; ++at) {
      view.indices.push_back(
          static_cast<std::size_t>(first + at / columns * pitch + at % columns * step));
    }
    return view;
  };

  for (int round = 0; round < 25; ++round) {
    const std::int64_t rows = pick(0, 1) == 0 ? 1 : pick(2, 30);
    const std::int64_t columns = pick(1, kHalf / 2 / rows);
    const std::int64_t half = pick(0, 1);
    const View from = random_view(rows, columns, half);
    const View to = random_view(rows, columns, 1 - half);
    const View filled = random_view(rows, (columns + 1) / 2, pick(0, 1));
    const std::vector<T> uploaded = random_values(from.indices.size());
    const T value = pick(0, 3) == 0 ? T{} : random_values(1)[0];

    Commands list = device.commands();
    list.upload(uploaded, from.buffer);
    for (std::size_t at = 0; at < uploaded.size(); ++at) model[from.indices[at]] = uploaded[at];
    list.fill(filled.buffer, value);
    for (const std::size_t index : filled.indices) model[index] = value;
    list.copy(from.buffer, to.buffer);
    std::vector<T> copied(uploaded.size());
    for (std::size_t at = 0; at < uploaded.size(); ++at) {
      copied[at] = model[to.indices[at]] = model[from.indices[at]];
    }
    list.submit();
    ASSERT_TRUE(to.buffer.read() == copied) << "round " << round;
    ASSERT_TRUE(buffer.read() == model) << "round " << round;
  }
}

TEST_F(Tight, TransfersSpanManyBindings) {
  check_transfers<std::uint8_t>(device, 1);
  check_transfers<std::uint16_t>(device, 2);
  check_transfers<Triple>(device, 3);
  check_transfers<std::uint64_t>(device, 4);
}

TEST_F(Tight, TransfersOutgrowTheStagingBuffers) {
  std::vector<std::uint8_t> values((9 << 20) + 5);
  std::iota(values.begin(), values.end(), std::uint8_t{0});
  const auto bytes = shared_device().buffer<std::uint8_t>(values.size() + 3);
  const auto reversed = bytes.view({values.size()}, {-1}, std::ssize(values));
  bytes.slice(1, values.size()).write(values);
  EXPECT_TRUE(bytes.slice(1, values.size()).read() == values);
  std::reverse(values.begin(), values.end());
  EXPECT_TRUE(reversed.read() == values);
  EXPECT_THAT(bytes.slice(values.size() + 1, 2).read(), Each(0));
}

// More of each than the bind group cache and the argument buffer hold.
TEST_F(Tight, LongListsOverManyBindings) {
  constexpr std::size_t kDispatches = 4500;
  constexpr std::size_t kSlots = 70;
  constexpr std::size_t kPitch = 65;
  const Kernel add = library.kernel("add");
  std::vector<std::uint32_t> xs(kSlots * kPitch);
  std::iota(xs.begin(), xs.end(), 0U);
  std::vector<std::uint32_t> ys(xs.size());
  const auto x = device.buffer_from(xs);
  const auto y = device.buffer_from(ys);
  Commands list = device.commands();
  for (std::uint32_t index = 0; index < kDispatches; ++index) {
    const std::size_t from = index % kSlots * kPitch;
    const std::size_t to = index / kSlots * kPitch;
    list.dispatch(add, threads(3), x.slice(from, 3), y.slice(to, 3), index);
    for (std::size_t lane = 0; lane < 3; ++lane) ys[to + lane] += xs[from + lane] + index;
  }
  list.submit();
  EXPECT_EQ(y.read(), ys);
}

// Enough to fill a merged dispatch, and in more kinds than are held at once.
TEST_F(Tight, MergedDispatchesKeepTheirOwnArguments) {
  for (const Device& each : {device, shared_device()}) {
    const Library kernels = each.compile(kSource);
    constexpr std::uint32_t kPitch = 44;
    std::vector<std::uint32_t> expected(std::size_t{kPitch} * 900);
    const auto cells = each.buffer_from(expected);
    const auto ones = each.buffer_from(std::vector<std::uint32_t>(kPitch, 1));
    Commands list = each.commands();
    for (std::uint32_t index = 0; index < 2 * 900; ++index) {
      const std::uint32_t slot = index % 900;
      const std::uint32_t count = slot < 600 ? 1 + slot % 4 : 1 + slot % kPitch;
      const auto view = cells.slice(std::size_t{slot} * kPitch, count);
      const bool marks = slot >= 200 && slot < 300;
      if (marks) {
        list.dispatch(kernels.kernel("mark"), groups(1, count), view, std::array{1U, count});
      } else {
        list.dispatch(kernels.kernel("add"), threads(count), ones, view, index);
      }
      for (std::uint32_t at = 0; at < count; ++at)
        expected[slot * kPitch + at] += marks ? 1 : 1 + index;
    }
    list.submit();
    EXPECT_EQ(cells.read(), expected);
  }
}

TEST_F(Tight, GridsAreSplitOnEveryAxis) {
  const Kernel mark = library.kernel("mark");
  using Size = std::array<std::uint32_t, 3>;
  for (const Size size : {Size{33, 1, 1}, {17, 18, 1}, {1, 17, 17}, {16, 2, 1}}) {
    const auto cells = device.buffer<std::uint32_t>(std::size_t{size[0]} * size[1] * size[2]);
    Commands list = device.commands();
    list.dispatch(mark, groups(size[0], size[1], size[2]), cells, std::array{size[0], size[1]});
    list.submit();
    EXPECT_THAT(cells.read(), Each(1U));
  }
}

TEST_F(Tight, IndirectGridsAreSplitAndClamped) {
  constexpr std::uint32_t kWidth = 60;
  constexpr std::size_t kCells = std::size_t{kWidth} * 3;
  std::vector<std::uint32_t> expected(kCells);
  expected.insert(expected.end(), {35, 9, 1});
  const auto buffer = device.buffer_from(expected);
  Commands list = device.commands();
  list.dispatch(library.kernel("mark"), indirect(buffer.slice(kCells, 3), groups(kWidth, 2, 2)),
                buffer.slice(0, kCells), std::array{kWidth, 1U});
  list.submit();
  for (std::uint32_t at = 0; at < 2 * kWidth; ++at) expected[at] = at % kWidth < 35 ? 1 : 0;
  EXPECT_EQ(buffer.read(), expected);
}

TEST_F(Tight, TooManyBuffersAreRefused) {
  EXPECT_THAT([&] { library.kernel("three"); },
              FailsWith(Errc::unsupported, "needs 3 buffers, but this device's limit is 2"));
}

TEST_F(Tight, AKernelWithNoBindingForItsReportWarnsAndTouchesNothingOutside) {
  const std::string path =
      testing::TempDir() + "plait-tight-" + std::to_string(getpid()) + ".slang";
  std::ofstream(path) << kSource;
  const Library bundled =
      device.load(compile_bundle(path, {{"wgsl"}, {{"shade"}, {"cover"}}}).bytes);
  std::filesystem::remove(path);
  const auto all = device.buffer_from(std::vector{1U, 2U, 3U, 4U, 5U, 6U});
  testing::internal::CaptureStderr();
  auto list = device.commands();
  list.dispatch(library.kernel("add"), threads(3), all.slice(0, 1), all.slice(3, 2), 10U);
  const RenderPipeline pipeline = device.render_pipeline({.vertex = bundled.shader("cover"),
                                                          .fragment = bundled.shader("shade"),
                                                          .targets = {{Format::r32_uint}}});
  const auto image = device.texture({.format = Format::r32_uint, .width = 2, .height = 1});
  list.render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 3}, device.buffer<float>(1), all.slice(1, 1));
  });
  list.submit();
  const std::string warnings = testing::internal::GetCapturedStderr();
  EXPECT_THAT(warnings, testing::HasSubstr("'add' runs with bounds = ignore"));
  EXPECT_THAT(warnings, testing::HasSubstr("'cover' runs with bounds = ignore"));
  EXPECT_THAT(all.read(), ElementsAre(1U, 2U, 3U, 15U, 15U, 6U));
  EXPECT_THAT(image.read<std::uint32_t>(), ElementsAre(2U, 0U));
}

TEST_F(Tight, LossReachesEveryLaterCall) {
  const auto values = device.buffer_from(std::vector{1U, 2U});
  ASSERT_THAT(values.read(), ElementsAre(1U, 2U));
  TightProvider::last_opened->lose("unplugged");
  EXPECT_THAT([&] { values.read(); }, FailsWith(Errc::device_lost, "unplugged"));
  EXPECT_THAT([&] { device.check(); }, FailsWith(Errc::device_lost, "unplugged"));
}

}  // namespace
}  // namespace plait::test
