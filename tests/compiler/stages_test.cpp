// Textures, the stages of draws and rays, and linking. What the code computes is tested on devices.
#include <algorithm>

#include "compiler/link.hpp"
#include "compiler/serial.hpp"
#include "compiler/support.hpp"
#include "shader/spirv/module.hpp"
#include "shader/spirv/tools.hpp"

#ifdef PLAIT_CHECK_WGSL
#include "backends/webgpu/driver/adapter.hpp"
#include "backends/webgpu/driver/pipeline.hpp"
#endif

namespace plait::compiler {
namespace {

using hal::Format;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using Artifact = std::shared_ptr<const hal::Artifact>;

const Module& stages() {
  const char* root = std::getenv("PLAIT_SOURCE_DIR");
  static const auto module =
      open_module(std::string(root != nullptr ? root : ".") + "/tests/compiler/stages.slang");
  return *module;
}

Artifact compiled(const char* name, Format format = Format::spirv) {
  return stages().compile({name, {}, {}, {format, format == Format::host ? "native" : ""}});
}

std::string code_of(const Artifact& artifact) {
  return {reinterpret_cast<const char*>(artifact->code.data()), artifact->code.size()};
}

std::vector<Artifact> linked(std::initializer_list<const char*> names, Format format) {
  std::vector<Artifact> parts;
  for (const char* name : names) parts.push_back(compiled(name, format));
  return link(parts);
}

shader::spirv::Module module_of(const Artifact& artifact) {
  return shader::spirv::Module(shader::spirv::to_words(artifact->code));
}

void expect_valid(const Artifact& artifact) {
  if (artifact->target.format == Format::spirv) {
    EXPECT_EQ(shader::find_fault(shader::spirv::to_words(artifact->code)), "") << artifact->name;
  }
#ifdef PLAIT_CHECK_WGSL
  if (artifact->target.format == Format::wgsl) {
    static const auto* const context = new webgpu::Context(webgpu::find_adapters().front());
    webgpu::compile(*context, artifact->name, code_of(artifact));
  }
#endif
}

// "name dimension dtype*lanes", then what else is set.
std::vector<std::string> objects_of(const Artifact& artifact) {
  std::vector<std::string> found;
  for (const Parameter& one : artifact->signature.parameters) {
    if (one.object == ObjectKind::none) continue;
    found.push_back(text(
        "{} {}{}{}{}", one.name,
        one.object == ObjectKind::sampler
            ? "sampler"
            : text("{} {}*{}", static_cast<int>(one.dimension), to_string(one.dtype), one.size / 4),
        one.depth ? " depth" : "", one.multisampled ? " multisampled" : "",
        one.access == Access::write ? " written" : ""));
  }
  return found;
}

bool has_capability(const Artifact& artifact, spv::Capability capability) {
  return std::ranges::count(module_of(artifact).capabilities, capability) != 0;
}

class Stages : public testing::TestWithParam<Format> {};
INSTANTIATE_TEST_SUITE_P(Targets, Stages, testing::Values(Format::spirv, Format::wgsl));

TEST_P(Stages, TexturesAndSamplersAreParameters) {
  const Artifact sampled = compiled("sampled", GetParam());
  expect_valid(sampled);
  EXPECT_THAT(objects_of(sampled),
              ElementsAre("plain 0 f32*4", "layers 1 f32*2", "cube 2 f32*4", "cubes 3 f32*3",
                          "volume 4 u32*1", "samples 0 i32*4 multisampled", "depths 1 f32*1 depth",
                          "shadow 0 f32*1 depth", "filter sampler", "test sampler depth"));
  EXPECT_EQ(sampled->signature.features.bits, hal::Features{Feature::raster}.bits);

  const Artifact stored = compiled("stored", GetParam());
  expect_valid(stored);
  EXPECT_THAT(objects_of(stored), ElementsAre("image 0 f32*4 written", "layers 1 f32*2 written",
                                              "volume 4 f32*1 written", "counts 0 u32*1 written",
                                              "only 0 f32*4 written"));
}

TEST_P(Stages, InputsAndOutputsAreReflectedByName) {
  const hal::Signature& vertex = compiled("place", GetParam())->signature;
  EXPECT_THAT(vertex.inputs, ElementsAre(FieldsAre("position", "POSITION", 0, DType::f32, 3),
                                         FieldsAre("frame[0]", "", 1, DType::f32, 3),
                                         FieldsAre("frame[1]", "", 2, DType::f32, 3),
                                         FieldsAre("cell", "CELL", 3, DType::i32, 2)));
  const hal::Signature& fragment = compiled("paint", GetParam())->signature;
  EXPECT_THAT(fragment.outputs, ElementsAre(FieldsAre("motion", "SV_TARGET2", 2, DType::f32, 2),
                                            FieldsAre("id", "SV_TARGET", 0, DType::u32, 1)));
  EXPECT_TRUE(fragment.writes_depth);
}

TEST_P(Stages, LinkingGivesOneBlockAndMatchesVaryings) {
  const std::vector<Artifact> both = linked({"place", "paint"}, GetParam());
  for (const Artifact& stage : both) {
    expect_valid(stage);
    std::string places;
    for (std::size_t i = 0; i < stage->signature.parameters.size(); ++i) {
      places += text("{}@{} ", stage->signature.parameters[i].name,
                     stage->signature.placements[i].offset);
    }
    EXPECT_EQ(places, "heights@32 flip@80 scale@84 albedo@88 filter@104 seen@120 ");
  }
  EXPECT_THAT(
      both[0]->signature.outputs,
      ElementsAre(FieldsAre("glow", "GLOW", 0, DType::f32, 1),
                  FieldsAre("spare", "", 4, DType::f32, 1),
                  FieldsAre("uv", "TEXCOORD1", 2, DType::f32, 2),
                  FieldsAre("kind", "", 3, DType::i32, 1), FieldsAre("fog", "", 1, DType::f32, 1)));
  for (const Artifact& stage : linked({"place", "nothing"}, GetParam())) expect_valid(stage);
}

TEST(Linking, MovesWhatTheCodeReads) {
  std::vector<std::uint32_t> offsets;
  for (const auto& note : module_of(linked({"place", "paint"}, Format::spirv)[1]).annotations) {
    if (note.op == spv::Op::OpMemberDecorate && note[2] == shader::word(spv::Decoration::Offset)) {
      offsets.push_back(note[3]);
    }
  }
  EXPECT_THAT(offsets, testing::IsSupersetOf({88, 104, 84, 120, 80}));

  const std::vector<Artifact> wgsl = linked({"place", "paint"}, Format::wgsl);
  for (const Artifact& stage : wgsl) {
    EXPECT_THAT(code_of(stage), AllOf(HasSubstr("@location(0) @interpolate(linear, center)"),
                                      HasSubstr("@location(1) @interpolate(perspective, centroid)"),
                                      HasSubstr("@location(3) @interpolate(flat)"),
                                      HasSubstr("@binding(3) var<uniform>")));
  }
  EXPECT_THAT(code_of(wgsl[0]), HasSubstr("@binding(0) var<storage, read>"));
  EXPECT_THAT(code_of(wgsl[1]), HasSubstr("@binding(1) var<storage, read_write>"));
}

TEST(Linking, NamesWhatDoesNotFit) {
  for (const auto& [name, part] :
       {std::pair{"unwritten", "the input 'normal', which vertex shader 'place' does not write"},
        {"misread", "reads 'place : TEXCOORD1' as 3 x f32"},
        {"clashing", "'scale' is a value of f32 in 'place' but a value of i32 in 'clashing'"}}) {
    const char* fragment = name;
    EXPECT_THAT([&] { linked({"place", fragment}, Format::spirv); },
                FailsWith(Errc::invalid_argument, part));
  }
}

TEST(Rays, EveryStageIsValidAndAsksOnlyForPipelines) {
  const auto all =
      linked({"generate", "missed", "closest", "cut", "intersect", "called"}, Format::spirv);
  for (std::size_t i = 0; i < all.size(); ++i) {
    expect_valid(all[i]);
    const Stage stage = all[i]->signature.stage;
    EXPECT_EQ(static_cast<std::size_t>(stage), static_cast<std::size_t>(Stage::ray_generation) + i);
    EXPECT_THAT(stages().names_in(stage), testing::Contains(all[i]->name));
    EXPECT_EQ(all[i]->signature.parameters.size(), 6U);
    EXPECT_TRUE(all[i]->signature.features.has(Feature::ray_tracing));
    EXPECT_FALSE(all[i]->signature.features.has(Feature::ray_query));
    EXPECT_FALSE(has_capability(all[i], spv::Capability::RayQueryKHR));
  }
}

TEST(Rays, AQueryAsksForNoPipeline) {
  const Artifact query = compiled("query");
  expect_valid(query);
  EXPECT_EQ(query->signature.features.bits, hal::Features{Feature::ray_query}.bits);
  EXPECT_FALSE(has_capability(query, spv::Capability::RayTracingKHR));
}

TEST(Handles, AreTwoWordsAndNeedNotBeUniform) {
  const Artifact handles = compiled("handles");
  expect_valid(handles);
  EXPECT_EQ(handles->signature.parameters[0].size, 28U);
  EXPECT_EQ(handles->signature.parameters[1].size, 8U);
  EXPECT_TRUE(handles->signature.features.has(Feature::bindless));
  EXPECT_TRUE(has_capability(handles, spv::Capability::ShaderNonUniform));
}

TEST(Targets, NameWhatTheyLack) {
  expect_valid(compiled("counted"));
  expect_valid(compiled("early"));
  const auto refuses = [](Format format, const char* name, const char* part) {
    EXPECT_THAT([&] { compiled(name, format); }, FailsWith(Errc::unsupported, part));
  };
  refuses(Format::spirv, "unlevelled", "use SampleLevel");
  refuses(Format::wgsl, "unlevelled", "use SampleLevel");
  refuses(Format::host, "sampled", "the feature raster");
  refuses(Format::host, "place", "the feature raster");
  refuses(Format::host, "generate", "the feature ray_tracing");
  refuses(Format::wgsl, "missed", "the feature ray_tracing");
  refuses(Format::wgsl, "query", "the feature ray_query");
  refuses(Format::wgsl, "handles", "the feature bindless");
  refuses(Format::wgsl, "counted", "atomics on a texture");
  refuses(Format::wgsl, "early", "earlydepthstencil");
}

TEST(Targets, QuoteTheLineAndNameTheRemedyForSampleInANarrowGroup) {
  const auto module = module_from_source(
      "[shader(\"compute\")] [numthreads(1, 1, 1)] void narrow(Texture2D t, SamplerState s, "
      "RWStructuredBuffer<float> y) { y[0] = t.Sample(s, float2(0)).x; }");
  EXPECT_THAT([&] { module->compile(request("narrow")); },
              AllOf(FailsWith(Errc::compile_failed, "[shader(\"compute\")] [numthreads("),
                    FailsWith(Errc::compile_failed, "use SampleLevel")));
}

TEST(Parameters, ThatNoDeviceHasAreRefusedByName) {
  for (const auto& [name, part] : {std::pair{"three_floats", "float, float2, float4 or uint"},
                                   {"signed_texel", "RWTexture2D<int>"},
                                   {"normalised", "unorm"},
                                   {"halves", "float, int or uint"},
                                   {"one_axis", "Texture1D"},
                                   {"combined", "textures are 2D"},
                                   {"listed", "handles"},
                                   {"writing_handle", "read-only texture"},
                                   {"wide", "double"},
                                   {"relayed", "handle"},
                                   {"viewed", "SV_VIEWID"},
                                   {"indexed", "PrimitiveIndex()"}}) {
    const char* entry = name;
    EXPECT_THAT([&] { compiled(entry); },
                AllOf(FailsWith(Errc::unsupported, part), FailsWith(Errc::unsupported, "'t'")));
  }
  EXPECT_THAT([] { compiled("unmarked"); }, FailsWith(Errc::compile_failed, "`uniform`"));
  EXPECT_THAT([] { compiled("nowhere"); }, FailsWith(Errc::compile_failed, "SV_Position"));
}

}  // namespace
}  // namespace plait::compiler
