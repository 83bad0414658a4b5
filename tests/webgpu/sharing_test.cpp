// Buffers that overlap must be one WGSL variable. Lavapipe gives the right values either way, so
// these tests look at the text too.
#include "backends/webgpu/kernels/sharing.hpp"

#include "backends/webgpu/driver/pipeline.hpp"
#include "compiler/module.hpp"
#include "webgpu/support.hpp"

namespace plait::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kSharingSource = R"(
[shader("compute")] [numthreads(4, 1, 1)]
void words(uint id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
  y[id] = x[id] + 1;
  y[id] = x[id] * 3;
}

[shader("compute")] [numthreads(4, 1, 1)]
void atomic(uint id : SV_DispatchThreadID, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {
  InterlockedAdd(y[id], x[id]);
  y[id] = x[id] * 3;
}

[shader("compute")] [numthreads(4, 1, 1)]
void quads(uint id : SV_DispatchThreadID, ByteAddressBuffer x, RWByteAddressBuffer y) {
  if (id != 0) return;
  for (uint at = 0; at < 16; at += 4) y.Store(at, 2u);
  uint4 all = x.LoadAligned<uint4>(0, 16);
  for (uint at = 0; at < 16; at += 4) y.Store(at, all.x + all.y + all.z * all.w / 2);
}

[shader("compute")] [numthreads(4, 1, 1)]
void signs(uint id : SV_DispatchThreadID, RWStructuredBuffer<int> x, RWStructuredBuffer<int> y) {
  InterlockedMin(x[id], -1);
  InterlockedAdd(y[id], 1);
}
)";

std::string shared_source(const compiler::Module& module, const char* name) {
  const auto artifact = module.compile({name, {}, {}, {hal::Format::wgsl, ""}});
  return webgpu::share_variables(webgpu::source_of(*artifact), *artifact, {0, 0});
}

TEST(Sharing, OneViewAsInputAndOutputIsOneVariable) {
  const Device& device = shared_device();
  const Library library = device.compile(kSharingSource);
  const auto module = compiler::module_from_source(kSharingSource);
  for (const char* name : {"words", "atomic", "quads"}) {
    const auto both = device.buffer_from(std::vector<std::uint32_t>(4, 1));
    Commands list = device.commands();
    list.dispatch(library.kernel(name), threads(4), both, both);
    list.submit();
    EXPECT_THAT(both.read(), Each(6U)) << name;
    EXPECT_THAT(shared_source(*module, name),
                testing::AnyOf(Not(HasSubstr("plait_words0[")), Not(HasSubstr("plait_words1["))));
  }
  EXPECT_THAT([&] { shared_source(*module, "signs"); },
              FailsWith(Errc::unsupported, "through one parameter"));
}

}  // namespace
}  // namespace plait::test
