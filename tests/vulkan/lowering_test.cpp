// What the printer and the lowering give a driver, for devices that the tests do not have.
#include <gmock/gmock.h>

#include <algorithm>

#include <plait/plait.hpp>

#include "backends/vulkan/shader.hpp"
#include "backends/vulkan/spirv/names.hpp"
#include "compiler/foreign.hpp"
#include "compiler/module.hpp"
#include "shader/spirv/tools.hpp"

namespace plait::vulkan {
namespace {

using spirv::word;
using spv::Capability;
using spv::Op;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Not;

constexpr const char* kKernels = R"(
#define KERNEL [shader("compute")] [numthreads(64, 1, 1)] void
#define ID uint id : SV_DispatchThreadID
KERNEL reverse(ID, RWStructuredBuffer<float4> y) { y[id] = y[id].wzyx; }
KERNEL halves(ID, RWStructuredBuffer<uint> y) { y[id] = f32tof16(f16tof32(y[id]) + 1); }
globallycoherent RWStructuredBuffer<uint> seen;
KERNEL coherent(ID) { seen[id] = seen[id + 64]; }
KERNEL doubles(ID, RWStructuredBuffer<double> y) { y[id] = 1 / y[id]; }

groupshared Atomic<T> partial[2];
KERNEL sums(ID, RWStructuredBuffer<Atomic<T>> y) {
  if (id < 2) partial[id].store(T(0));
  GroupMemoryBarrierWithGroupSync();
  partial[id % 2].add(T(id));
  GroupMemoryBarrierWithGroupSync();
  y[0].add(partial[1].load());
  y[1].max(T(id));
  y[2].min(-T(id));
}

using namespace linalg;
groupshared half tile[64];
KERNEL matrices(ID, RWStructuredBuffer<half> y) {
  typealias Tile = CoopMat<half, MemoryScope.Subgroup, 8, 8, CoopMatMatrixUse.MatrixAccumulator>;
  tile[id] = y[id];
  GroupMemoryBarrierWithGroupSync();
  Tile.Load<CoopMatMatrixLayout.RowMajor>(tile, 0, 8).Store<CoopMatMatrixLayout.RowMajor>(y, 0, 8);
}
)";

std::string kernels_of(const std::string& type) { return "typealias T = " + type + ";" + kKernels; }

class Lowering : public testing::Test {
 protected:
  spirv::Module lower(const std::string& name, bool aligned = true) const {
    const auto artifact =
        compiler::module_from_source(kernels_of("float"), {.bounds = Bounds::unchecked})
            ->compile({name, {}, {}, {hal::Format::spirv}});
    const spirv::Words code = Shader(adapter, artifact).lower(aligned);
    EXPECT_EQ(shader::find_fault(code), "");
    return spirv::Module(code);
  }

  Adapter adapter = adapters().front();
};

/// The memory operands of the loads and stores through pointers to `pointee` in `storage`.
std::vector<spirv::Words> accesses(const spirv::Module& module, spv::StorageClass storage,
                                   Op pointee, spirv::Word bytes) {
  std::vector<spirv::Words> found;
  for (const spirv::Instructions& function : module.functions) {
    for (const spirv::Instruction& one : function) {
      if (one.op != Op::OpLoad && one.op != Op::OpStore) continue;
      const bool loads = one.op == Op::OpLoad;
      const spirv::Instruction& pointer = module.at(module.type_of(one[loads ? 2 : 0]));
      if (pointer[1] == word(storage) && module.at(pointer[2]).op == pointee &&
          module.bytes(pointer[2]) == bytes) {
        found.emplace_back(one.operands.begin() + (loads ? 3 : 2), one.operands.end());
      }
    }
  }
  return found;
}

constexpr auto kDevice = spv::StorageClass::PhysicalStorageBuffer;
constexpr spirv::Word kAligned = word(spv::MemoryAccessMask::Aligned);

TEST_F(Lowering, AnAlignedVectorIsOneLoadAndOneStore) {
  using spirv::Words;
  EXPECT_THAT(accesses(lower("reverse"), kDevice, Op::OpTypeVector, 16),
              ElementsAre(Words{kAligned, 16}, Words{kAligned, 16}));
  EXPECT_THAT(accesses(lower("reverse", false), kDevice, Op::OpTypeVector, 16),
              ElementsAre(Words{kAligned, 4}, Words{kAligned, 4}));
}

TEST_F(Lowering, PackedHalvesNeedNoNarrowTypes) {
  EXPECT_THAT(lower("halves").capabilities,
              Each(Not(testing::AnyOf(Capability::Float16, Capability::Int16, Capability::Int8))));
}

TEST_F(Lowering, CoherentAccessesStayCoherent) {
  const spirv::Words volatile_word = {kAligned | word(spv::MemoryAccessMask::Volatile), 4};
  EXPECT_THAT(accesses(lower("coherent"), kDevice, Op::OpTypeInt, 4),
              ElementsAre(volatile_word, volatile_word));
}

TEST_F(Lowering, IeeeResultsAreAskedForWhereTheyAreOffered) {
  EXPECT_THAT(lower("doubles").capabilities, Contains(Capability::SignedZeroInfNanPreserve));
  adapter.modes = {};
  EXPECT_THAT(lower("doubles").capabilities, Not(Contains(Capability::SignedZeroInfNanPreserve)));
}

TEST_F(Lowering, AForeignShaderMayAskForIeeeResults) {
  const spirv::Words code = shader::assemble_spirv(R"(
          OpCapability Shader
          OpCapability SignedZeroInfNanPreserve
          OpMemoryModel Logical GLSL450
          OpEntryPoint GLCompute %main "main"
          OpExecutionMode %main LocalSize 1 1 1
          OpExecutionMode %main SignedZeroInfNanPreserve 32
          %void = OpTypeVoid
          %type = OpTypeFunction %void
          %main = OpFunction %void None %type
          %start = OpLabel
          OpReturn
          OpFunctionEnd)");
  const auto artifact = std::make_shared<hal::Artifact>(
      compiler::compile_spirv(code, "strict", {}, {hal::Format::spirv}, Bounds::report));
  EXPECT_THAT(spirv::Module(Shader(adapter, artifact).lower(true)).capabilities,
              Contains(Capability::SignedZeroInfNanPreserve));
  adapter.modes.keeps_specials = {true, false, true};
  EXPECT_THAT([&] { Shader(adapter, artifact).lower(true); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("for floats of 32 bits")));
}

TEST_F(Lowering, GroupMemoryIsNotPrivateUnderVulkansMemoryModel) {
  if (!adapter.traits.features.has(Feature::cooperative_matrices)) GTEST_SKIP();
  const auto found = accesses(lower("matrices"), spv::StorageClass::Workgroup, Op::OpTypeFloat, 2);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].at(0), word(spv::MemoryAccessMask::NonPrivatePointer |
                                 spv::MemoryAccessMask::MakePointerAvailable));
}

TEST_F(Lowering, FloatAdditionIsReplacedOnlyWhereItIsMissing) {
  const auto additions = [&](VkBool32 in_buffers, VkBool32 in_groups) {
    adapter.features.atomic_float.shaderBufferFloat32AtomicAdd = in_buffers;
    adapter.features.atomic_float.shaderSharedFloat32AtomicAdd = in_groups;
    std::ptrdiff_t count = 0;
    for (const spirv::Instructions& function : lower("sums").functions) {
      count += std::count_if(function.begin(), function.end(),
                             [](const auto& one) { return one.op == Op::OpAtomicFAddEXT; });
    }
    return count;
  };
  EXPECT_EQ(additions(VK_TRUE, VK_TRUE), 2);
  EXPECT_EQ(additions(VK_FALSE, VK_TRUE), 1);
  EXPECT_EQ(additions(VK_TRUE, VK_FALSE), 1);
  EXPECT_EQ(additions(VK_FALSE, VK_FALSE), 0);
}

// lavapipe has none of these for doubles, so there the loops run.
TEST_F(Lowering, AtomicsOnDoublesAddUp) {
  const plait::Device device = plait::Device::open("vulkan");
  const auto y = device.buffer<double>(3);
  Commands list = device.commands();
  list.dispatch(device.compile(kernels_of("double")).kernel("sums"), threads(64), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(64 * 1024, 63, -63));
}

}  // namespace
}  // namespace plait::vulkan
