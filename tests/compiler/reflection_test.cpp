// Signatures, and what is refused on the way to one.
#include "base/error.hpp"
#include "support.hpp"

namespace plait::compiler {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

const Module& kernels() {
  static const auto module = module_from_source(kMacros + R"(
import plait;
extern static const uint kGroup = 64;
extern static const bool kSync = false;
extern static const int kLength = 2;
namespace tuning { extern static const float kScale; }
typealias Floats = RWStructuredBuffer<float>;
struct Wide { bool flag; double value; };
struct Sized { float values[kLength]; };
struct Base { float a; };
struct Link { Link* next; };
void unreached() { GroupMemoryBarrierWithGroupSync(); }

KERNEL kinds(ID, StructuredBuffer<float3> a, RWStructuredBuffer<Atomic<uint>> b, uniform int2 c,
             Tensor<int, 3> d, RWStructuredBuffer<Wide> e, ByteAddressBuffer f) { b[0].add(c.x); }
[shader("compute")] [numthreads(kGroup, 2, 1)]
void tuned(ID, RWStructuredBuffer<Sized> y) {
  if (kSync) GroupMemoryBarrierWithGroupSync();
  DeviceMemoryBarrier();
  y[id].values[0] = 1;
}
KERNEL scaled(ID, Floats y) { y[id] *= tuning::kScale; }
KERNEL summed(ID, Floats y) { y[id] = WaveActiveSum(y[id]); }
KERNEL portable(ID, RWTensor<uint, 1> y) { y[id] = f32tof16(f16tof32(y[id]) * 2); }
KERNEL precise(ID, Floats y) { y[id] = float(double(y[id]) / 3.1); }
KERNEL twice<T : __BuiltinArithmeticType>(ID, RWStructuredBuffer<T> y) { y[id] = y[id] + y[id]; }

KERNEL texels(Buffer<unorm float> t) {}
KERNEL blocks(ConstantBuffer<Base> c[2]) {}
KERNEL linked(RWStructuredBuffer<Link> l) {}
KERNEL padded(uniform Ptr<float3, Access.Read, AddressSpace.Device, Std430DataLayout> p) {}
KERNEL many(Floats all[32]) {}
KERNEL varying(uint x : PLACE) {}
KERNEL heavy(uniform float values[1024], uniform int more) {}
[shader("vertex")] float4 vertex() : SV_Position { return 0; }
)");
  return *module;
}

hal::Signature signature(std::string name, std::vector<Constant> constants = {}) {
  return kernels().compile(request(std::move(name), std::move(constants)))->signature;
}

auto compiling(const std::string& name, const std::vector<Constant>& constants = {}) {
  return [=] { signature(name, constants); };
}

testing::Matcher<Parameter> Is(const char* name, std::optional<Access> access, DType dtype,
                               std::size_t size, std::size_t rank) {
  using testing::Field;
  return testing::AllOf(Field(&Parameter::name, name), Field(&Parameter::access, access),
                        Field(&Parameter::dtype, dtype), Field(&Parameter::size, size),
                        Field(&Parameter::rank, rank));
}

TEST(Reflection, ListsEntryPointsByStage) {
  EXPECT_THAT(kernels().names(), testing::IsSupersetOf({"kinds", "tuned", "twice"}));
  EXPECT_THAT(kernels().names(), testing::Not(testing::Contains("vertex")));
  EXPECT_THAT(kernels().names_in(Stage::vertex), ElementsAre("vertex"));
  EXPECT_THAT(compiling("absent"), FailsWith(Errc::missing_kernel, "'kinds', 'tuned'"));
  EXPECT_THAT(compiling("unreached"), FailsWith(Errc::missing_kernel, "'unreached'"));
}

TEST(Reflection, DescribesEveryKindOfParameter) {
  const hal::Signature found = signature("kinds");
  EXPECT_THAT(found.parameters, ElementsAre(Is("a", Access::read, DType::f32, 12, 0),
                                            Is("b", Access::write, DType::u32, 4, 0),
                                            Is("c", std::nullopt, DType::i32, 8, 0),
                                            Is("d", Access::read, DType::i32, 4, 3),
                                            Is("e", Access::write, DType::opaque, 16, 0),
                                            Is("f", Access::read, DType::opaque, 1, 0)));
  EXPECT_THAT(found.placements,
              ElementsAre(FieldsAre(32, 4), FieldsAre(48, 4), FieldsAre(64, 1), FieldsAre(72, 4),
                          FieldsAre(136, 8), FieldsAre(152, 4)));
  EXPECT_EQ(found.report, 176U);
  EXPECT_EQ(found.block_bytes, 192U);
}

TEST(Reflection, ConstantsShapeTheSignature) {
  const hal::Signature plain = signature("tuned");
  EXPECT_THAT(plain.group_size, ElementsAre(64, 2, 1));
  EXPECT_EQ(plain.parameters[0].size, 8U);
  EXPECT_FALSE(plain.whole_groups) << "no barrier is reachable";

  const hal::Signature set = signature("tuned", {{"kSync", true}, {"kGroup", 8}, {"kLength", 5}});
  EXPECT_THAT(set.group_size, ElementsAre(8, 2, 1));
  EXPECT_EQ(set.parameters[0].size, 20U);
  EXPECT_TRUE(set.whole_groups);
}

TEST(Reflection, FindsTheFeaturesThatTheCodeUses) {
  EXPECT_TRUE(signature("summed").whole_groups);
  EXPECT_TRUE(signature("summed").features.has(Feature::subgroups));
  EXPECT_TRUE(signature("precise").features.has(Feature::float64));
  EXPECT_TRUE(signature("twice<half>").features.has(Feature::float16));
  EXPECT_EQ(signature("portable").features.bits, 0U);
  const Request for_webgpu = {"portable", {}, {}, {hal::Format::wgsl}};
  EXPECT_EQ(kernels().compile(for_webgpu)->signature.features.bits, 0U);
}

TEST(Reflection, EqualRequestsShareOneArtifact) {
  EXPECT_EQ(kernels().compile(request("twice<half>")), kernels().compile(request("twice< half >")));
  EXPECT_EQ(kernels().compile(request("tuned", {{"kSync", true}, {"kGroup", 8}, {"kLength", 5}})),
            kernels().compile(request("tuned", {{"kLength", 5U}, {"kGroup", 8.F}, {"kSync", 1}})));
}

TEST(Reflection, RefusesBadConstants) {
  constexpr Errc kCode = Errc::invalid_argument;
  EXPECT_THAT(compiling("tuned", {{"kGrope", 1}}), FailsWith(kCode, "there are: 'kGroup'"));
  EXPECT_THAT(compiling("tuned", {{"kGroup", -1}}), FailsWith(kCode, "cannot hold -1"));
  EXPECT_THAT(compiling("tuned", {{"kLength", 0.5F}}), FailsWith(kCode, "cannot hold 0.5"));
  EXPECT_THAT(compiling("tuned", {{"kGroup", 1}, {"kGroup", 2}}), FailsWith(kCode, "twice"));
  EXPECT_THAT(compiling("tuned", {{"kGroup", 0}}), FailsWith(kCode, "above zero"));
  EXPECT_THAT(compiling("tuned", {{"kGroup", 513}}), FailsWith(Errc::unsupported, "1024 threads"));
  EXPECT_THAT(compiling("scaled"), FailsWith(kCode, "'tuning::kScale'"));
  EXPECT_NO_THROW(signature("scaled", {{"tuning::kScale", 2}}));
}

TEST(Reflection, RefusesBadTypeArguments) {
  for (const char* name : {"twice", "twice<>", "twice<int", "twice<int, int>", "twice<Unknown>",
                           "twice<Base>", "tuned<int>"}) {
    EXPECT_THAT(compiling(name), FailsWith(Errc::invalid_argument, name));
  }
}

TEST(Reflection, RefusesWhatADispatchCannotPassByName) {
  for (const auto& [name, part] : {std::pair{"texels", "leave out unorm"},
                                   {"blocks", "in an array"},
                                   {"linked", "store an index"},
                                   {"padded", "C layout"},
                                   {"many", "the limit is 31"},
                                   {"varying", "'x' is neither"},
                                   {"heavy", "4100 bytes"}}) {
    EXPECT_THAT(compiling(name), FailsWith(Errc::unsupported, part));
  }
}

auto compiling_source(const std::string& source) {
  return [=] { module_from_source(kMacros + source)->compile(request("k")); };
}

TEST(Reflection, RefusesTooManyParameters) {
  std::string source = "KERNEL k(ID";
  for (int i = 0; i < 32; ++i) source += text(", uniform int a{}", i);
  EXPECT_THAT(compiling_source(source + ") {}"), FailsWith(Errc::unsupported, "32 parameters"));
}

TEST(Reflection, CountsOnlyTheGlobalsThatAreReached) {
  std::string source;
  for (int i = 0; i < 40; ++i) source += text("uniform int a{};", i);
  const auto module =
      module_from_source(kMacros + source + "KERNEL k(RWStructuredBuffer<int> y) { y[0] = a39; }");
  EXPECT_THAT(module->compile(request("k"))->signature.parameters,
              ElementsAre(Is("y", Access::write, DType::i32, 4, 0),
                          Is("a39", std::nullopt, DType::i32, 4, 0)));
}

TEST(Source, ThatMarksNoEntryPointOffersAnyFunction) {
  const auto module = module_from_source("RWStructuredBuffer<int> y; void plain() { y[0] = 1; }");
  EXPECT_THAT(module->compile(request("plain"))->signature.group_size, ElementsAre(1, 1, 1));
  EXPECT_THAT([&] { module->compile(request("y")); },
              FailsWith(Errc::missing_kernel, "marks none"));
}

TEST(Source, ThatIsNoTextIsRefused) {
  EXPECT_THAT([] { module_from_source(std::string("a\0b", 3)); },
              FailsWith(Errc::compile_failed, "neither Slang source"));
  EXPECT_THAT([] { open_module("/no/such.slang"); }, FailsWith(Errc::io, "/no/such.slang"));
  EXPECT_THAT(module_from_source("")->names(), ElementsAre());
}

}  // namespace
}  // namespace plait::compiler
