// The Direct3D target, as far as it goes without Microsoft's compilers. Slang takes HLSL too, so
// what is printed runs here on the CPU.
#include <bit>
#include <cmath>
#include <filesystem>

#include <plait/bundle.hpp>
#include <plait/plait.hpp>

#include "compiler/bundle.hpp"
#include "compiler/hlsl/program.hpp"
#include "compiler/link.hpp"
#include "compiler/support.hpp"
#include "os/files.hpp"
#include "shader/checked.hpp"

namespace plait::compiler::hlsl {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Words = std::vector<std::uint32_t>;

std::shared_ptr<const hal::Artifact> printed(const std::string& source, const char* name = "k",
                                             const char* arch = "") {
  return module_from_source(kMacros + source)
      ->compile({name, {}, {}, {hal::Format::direct3d, arch}});
}

Program program_of(const std::shared_ptr<const hal::Artifact>& artifact) {
  return program_in(artifact->code, artifact->signature);
}

struct Outcome {
  Words words, report;
};

// Runs a kernel whose one parameter is a buffer of `count` elements. That starts at the second
// word.
Outcome run_printed(const std::string& source, std::uint32_t grid, Words words,
                    std::uint32_t count) {
  const auto artifact = printed(source);
  const Program program = program_of(artifact);
  Words block(program.block_bytes / 4);
  block[0] = grid;
  block[1] = block[2] = 1;
  block[program.slots.at(0).at / 4] = 4;
  block[program.slots.at(0).at / 4 + 2] = count;
  words.insert(words.begin(), 0);

  const Device device = Device::open("cpu");
  const Kernel kernel = device.compile(program.source).kernel(kEntryName);
  const auto buffer = device.buffer_from(words);
  const auto report = device.buffer<std::uint32_t>(shader::kReportBytes / 4);
  std::vector<ArgView> arguments = {
      {nullptr, block.data(), program.block_bytes, DType::opaque, 0, {}}, ArgView::of(buffer)};
  if (program.slots.size() > 1) arguments.push_back(ArgView::of(report));
  auto list = device.commands();
  list.dispatch_views(kernel, groups((grid + 63) / 64), arguments);
  list.submit();
  return {buffer.slice(1, words.size() - 1).read(), report.read()};
}

TEST(Hlsl, ComputesByTheOneArithmeticAndStopsAtTheGridsEdge) {
  const std::string source = R"(KERNEL k(ID, RWStructuredBuffer<int> y) {
    let x = y[id];
    int sum = 0;
    for (int turn = 0; turn < 4; ++turn) {
      if (turn == 2) continue;
      switch (x & 3) { case 1: sum += 1; break; case 2: sum += 10; break; default: sum -= 100; }
    }
    y[id] = x / int(id) + x % 4 + (x >> (33 + id)) + sum;
  })";
  const auto bits = [](int value) { return std::bit_cast<std::uint32_t>(value); };
  EXPECT_THAT(run_printed(source, 3, {bits(-7), 6, bits(-9), 77}, 4).words,
              ElementsAre(bits(-7 - 3 - 4 + 3), 6 + 2 + 1 + 30, bits(-4 - 1 - 2 - 300), 77));
}

TEST(Hlsl, RoundsHalvesToEvenAndLeavesTheRestOfTheirWords) {
  const std::string source = "KERNEL k(ID, RWStructuredBuffer<half> y) { y[2 * id] *= 3.0h; }";
  // Two ties, one past the largest half, and a subnormal.
  EXPECT_THAT(run_printed(source, 4, {0xaaaa3c01, 0xbbbb3c03, 0xccccf800, 0xdddd0001}, 8).words,
              ElementsAre(0xaaaa4202, 0xbbbb4204, 0xccccfc00, 0xdddd0003));
}

TEST(Hlsl, HasTheRootsAndFloorsOfDoubles) {
  const std::string source = R"(KERNEL k(ID, RWStructuredBuffer<uint2> y) {
    let x = bit_cast<double>(y[id]);
    y[id] = bit_cast<uint2>(x < 0 ? floor(x) : sqrt(x));
  })";
  const std::array given = {2.0, 1e-310, 1.7e308, 0.0, double{INFINITY}, -0.25, -7.0, -1e300};
  const auto words = std::bit_cast<std::array<std::uint32_t, 2 * given.size()>>(given);
  const Words got =
      run_printed(source, given.size(), {words.begin(), words.end()}, given.size()).words;
  for (std::size_t at = 0; at < given.size(); ++at) {
    EXPECT_EQ(std::bit_cast<double>(std::array{got[2 * at], got[2 * at + 1]}),
              given[at] < 0 ? std::floor(given[at]) : std::sqrt(given[at]));
  }
}

TEST(Hlsl, ReportsAnIndexThatIsOutside) {
  const auto [words, bits] =
      run_printed("KERNEL k(ID, RWStructuredBuffer<uint> y) { y[y[id]] = 9; }", 1, {2, 0, 0}, 2);
  EXPECT_THAT(words, ElementsAre(2, 0, 0));
  shader::Report report = {};
  std::memcpy(&report, bits.data(), sizeof report);
  EXPECT_EQ(report.count, 1U);
  EXPECT_EQ(report.violations[0].index, 2);
}

TEST(Hlsl, NeedsShaderModel6OnlyForWavesAnd64Bits) {
  const auto kernel = [](const std::string& type, const std::string& value) {
    return "KERNEL k(ID, RWStructuredBuffer<" + type + "> y) { y[id] = " + value + "; }";
  };
  EXPECT_FALSE(program_of(printed(kernel("half", "sin(y[id])"))).needs_dxil);
  EXPECT_TRUE(program_of(printed(kernel("uint64_t", "id"))).needs_dxil);
  const std::string waves = kernel("uint", "WavePrefixSum(id)");
  EXPECT_THAT(program_of(printed(waves)).source, HasSubstr("WavePrefixSum("));
  EXPECT_THAT([&] { printed(waves, "k", kDxbc); }, FailsWith(Errc::unsupported, "shader model 6"));
}

TEST(Hlsl, RefusesWhatDirect3dLacksByName) {
  const auto refuses = [](const std::string& source, const std::string& part) {
    EXPECT_THAT([&] { printed(source); }, FailsWith(Errc::unsupported, part));
  };
  refuses("KERNEL k(uniform uint64_t at) { *(uint*)at = 1; }", "pointer of an integer");
  refuses("KERNEL k(RWStructuredBuffer<Atomic<uint64_t>> y) { y[0].max(1); }", "on 64 bits");
  refuses("KERNEL k(RWTexture2D<uint> y) { InterlockedAdd(y[uint2(0)], 1); }", "on a texture");
  refuses(R"(groupshared half tile[8193];
    KERNEL k(ID, RWStructuredBuffer<half> y) { tile[id] = 1; y[id] = tile[int(y[0])]; })",
          "32772 bytes of groupshared memory");
}

const std::string kDrawSource = R"(
struct Corner { float4 clip : SV_Position; float first : FIRST; uint second : SECOND; }
[shader("vertex")] Corner place(uint index : SV_VertexID, StructuredBuffer<float4> corners) {
  return { corners[index], 1, 2 };
}
[shader("fragment")] float4 alike(float first : FIRST) : SV_Target { return first; }
[shader("fragment")] float4 swapped(uint second : SECOND, float first : FIRST, uniform float gain,
                                    RWStructuredBuffer<uint> seen) : SV_Target {
  seen[0] = second;
  return first * gain;
})";

TEST(Hlsl, LinkingMovesArgumentsAndKeepsCodeUnlessOutputsMove) {
  hal::Artifact vertex = *printed(kDrawSource, "place");
  Program compiled = program_in(vertex.code, vertex.signature);
  compiled.bytecode = "compiled";
  vertex.code = code_of(compiled);
  const auto linked = [&](const char* fragment) {
    return link(
        std::array{std::make_shared<const hal::Artifact>(vertex), printed(kDrawSource, fragment)});
  };
  EXPECT_EQ(program_of(linked("alike")[0]).bytecode, "compiled");

  const auto both = linked("swapped");
  EXPECT_EQ(program_of(both[0]).bytecode, "");
  EXPECT_THAT(program_of(both[0]).source,
              StartsWith("#define PLAIT_OUTPUTS uint4 to1 : AT0; float4 to0 : AT1;\n//"));
  const Program fragment = program_of(both[1]);
  EXPECT_THAT(fragment.moves,
              ElementsAre(FieldsAre(48, 32, 8), FieldsAre(56, 40, 24), FieldsAre(80, 64, 16)));
  EXPECT_THAT(fragment.slots, ElementsAre(FieldsAre(Slot::Kind::written_buffer, 8, 2, 40),
                                          FieldsAre(Slot::Kind::written_buffer, 9, 3, 64)));
}

TEST(Hlsl, DamagedCodeIsRefused) {
  const auto artifact = printed("KERNEL k(ID, RWStructuredBuffer<uint> y) { y[id] = 1; }");
  EXPECT_THAT([&] { program_in(std::span(artifact->code).first(40), artifact->signature); },
              FailsWith(Errc::compile_failed, "damaged"));
  Program program = program_of(artifact);
  program.slots[0].at = program.block_bytes;
  EXPECT_THAT([&] { program_in(code_of(program), artifact->signature); },
              FailsWith(Errc::compile_failed, "does not fit"));
}

TEST(Hlsl, ABundleOfSourceServesBothShaderModels) {
  const TemporaryFolder folder;
  write_file_atomically(folder / "draw.slang", kDrawSource);
  const Bundle bundle = compile_bundle(folder / "draw.slang", {.targets = {"hlsl"}});
  const auto module = open_bundle(
      {reinterpret_cast<const char*>(bundle.bytes.data()), bundle.bytes.size()}, "draw.plait");
  EXPECT_THAT(module->names_in(Stage::vertex), ElementsAre("place"));
  for (const char* arch : {kDxbc, kDxil}) {
    EXPECT_THAT(
        program_of(module->compile({"alike", {}, {}, {hal::Format::direct3d, arch}})).source,
        AllOf(HasSubstr("SV_Target0"), Not(HasSubstr("ByteAddressBuffer"))));
  }
}

TEST(Hlsl, ACompilerThatIsMissingOrCrashesIsAnError) {
  const TemporaryFolder folder;
  const ScopedVariable cache("PLAIT_CACHE_DIR", folder / "cache");
  const ScopedVariable helper("PLAIT_HLSL", folder / "helper");
  const auto compile = [] {
    printed("KERNEL k(RWStructuredBuffer<int> y) { y[0] = 17; }", "k", kDxil);
  };
  EXPECT_THAT(compile, FailsWith(Errc::backend_unavailable, "run only on Windows"));
  write_file_atomically(folder / "helper", "#!/bin/sh\nkill -KILL $$\n");
  std::filesystem::permissions(folder / "helper", std::filesystem::perms::owner_all);
  EXPECT_THAT(compile, FailsWith(Errc::compile_failed, "the HLSL compiler"));
}

}  // namespace
}  // namespace plait::compiler::hlsl
