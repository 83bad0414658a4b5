// The container and the choice of code, on made-up entries. No compiler or device is involved.
#include "compiler/bundle/format.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "compiler/bundle.hpp"
#include "compiler/cpu/instruction_sets.hpp"
#include "compiler/serial.hpp"

namespace plait::compiler {
namespace {

using hal::Format;
using testing::HasSubstr;
using testing::StartsWith;

/// Its artifact's `entry` is `mark`, to show which one was chosen.
BundleEntry entry(const hal::Target& target, const std::string& mark, std::uint32_t variants = 3,
                  const Specialisation& kernel = {"k"}) {
  hal::Artifact artifact = {.target = target, .name = kernel.name, .entry = mark};
  hal::lay_out(artifact.signature);
  return {kernel, target, variants, false, encode(artifact)};
}

const hal::Target kSpirv = {Format::spirv, ""};

/// The mark of the chosen artifact, or the error.
std::string outcome(const std::string& bytes, const Request& request = {"k", {}, {}, kSpirv}) {
  try {
    return open_bundle(bytes, "b.plait")->compile(request)->entry;
  } catch (const Error& error) {
    return text("{}: {}", to_string(error.code()), error.what());
  }
}

/// Built from the documented layout, not by the writer.
std::string with_sections(const std::string& sections, std::uint32_t version = 1) {
  const std::string start =
      "\x89PLAIT\r\n" + encode(version, std::uint64_t{28 + sections.size()}) + sections;
  return start + encode(XXH3_64bits(start.data(), start.size()));
}

std::string section(const std::string& tag, std::uint32_t flags, const std::string& payload) {
  return tag + encode(flags, std::uint64_t{payload.size()}) + payload;
}

std::string code_payload() {
  return encode(std::string("k"), 0U, std::uint8_t{2}, std::string(), 3U) + entry(kSpirv, "a").body;
}

TEST(BundleFormat, IsAsDocumented) {
  EXPECT_EQ(write_bundle({entry(kSpirv, "a")}),
            with_sections(section("CODE", 0, code_payload()), 2));
}

using Value = decltype(Constant::value);

/// The index of the value that `wanted` finds in a bundle that has each of `held`, or the error.
std::string found_among(const std::vector<Value>& held, Value wanted) {
  std::vector<BundleEntry> entries;
  entries.reserve(held.size());
  for (const Value& value : held) {
    entries.push_back(entry(kSpirv, std::to_string(entries.size()), 3, {"k", {{"c", value}}}));
  }
  return outcome(write_bundle(entries), {"k", {{"c", wanted}}, {}, kSpirv});
}

TEST(BundleFormat, EqualNumbersOfAnyTypeNameOneSpecialisation) {
  const std::vector<Value> fours = {4, 4U, 4.0F, 4.0, std::int64_t{4}, std::uint64_t{4}};
  for (const Value& held : fours) {
    for (const Value& wanted : fours) EXPECT_EQ(found_among({5, held}, wanted), "1");
  }
  EXPECT_EQ(found_among({UINT64_MAX - 1, UINT64_MAX}, UINT64_MAX), "1");
  EXPECT_EQ(found_among({0x1p63}, std::uint64_t{1} << 63), "0");
  EXPECT_THAT(found_among({UINT64_MAX - 1}, UINT64_MAX), StartsWith("missing_kernel"));
}

TEST(BundleFormat, AFloatAndADoubleThatRoundsToItFindEachOther) {
  EXPECT_EQ(found_among({0.2, 0.1}, 0.1F), "1");
  EXPECT_EQ(found_among({0.1F, 1.0F / 3}, 1.0 / 3), "1");
  EXPECT_EQ(found_among({0.1, 0.1F}, 0.1F), "1") << "an exact match comes first";
  EXPECT_EQ(found_among({0.1F, 0.1}, 0.1), "1");
  EXPECT_THAT(found_among({0.1}, 0.1 + 1e-12), StartsWith("missing_kernel"));
  EXPECT_THAT(found_among({1.0}, 1 + 1e-12), StartsWith("missing_kernel"));
  EXPECT_THAT(found_among({0.1, 0.1 + 1e-12}, 0.1F), StartsWith("missing_kernel"));
}

TEST(BundleFormat, EveryTruncationIsRefused) {
  const std::string bytes = write_bundle({entry(kSpirv, "a")});
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT(outcome(bytes.substr(0, size)),
                StartsWith("io: cannot load b.plait: it is cut short"));
  }
  EXPECT_THAT(outcome(bytes + '\0'), HasSubstr("damaged"));
}

TEST(BundleFormat, EveryFlippedBitIsRefused) {
  const std::string bytes = write_bundle({entry(kSpirv, "a")});
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] ^= 1 << (bit % 8);
    EXPECT_THAT(outcome(damaged), HasSubstr("cannot load b.plait"));
  }
}

TEST(BundleFormat, AShortSectionIsRefusedDespiteAGoodChecksum) {
  const std::string payload = code_payload();
  for (std::size_t size = 0; size < payload.size(); ++size) {
    EXPECT_THAT(outcome(with_sections(section("CODE", 0, payload.substr(0, size)))),
                StartsWith("io"));
  }
  EXPECT_THAT(outcome(with_sections("CODE" + encode(0U, ~std::uint64_t{0}))), StartsWith("io"));
}

TEST(BundleFormat, ANewerVersionIsUnsupported) {
  EXPECT_THAT(outcome(with_sections("", 3)),
              StartsWith("unsupported: cannot load b.plait: it has format version 3"));
}

TEST(BundleFormat, WhatALaterReleaseAddsIsSkippedUnlessRequired) {
  const std::string code = section("CODE", 0, code_payload() + "more fields");
  EXPECT_EQ(outcome(with_sections(section("NEXT", 0, "abc") + code)), "a");
  EXPECT_THAT(outcome(with_sections(section("NEXT", 1, "abc") + code)), HasSubstr("\"NEXT\""));
  BundleEntry new_format = entry(kSpirv, "new format");
  new_format.target.format = static_cast<Format>(200);
  EXPECT_EQ(
      outcome(write_bundle({new_format, entry(kSpirv, "new variant", 4), entry(kSpirv, "a")})),
      "a");
}

TEST(BundleChoice, TakesTheVariantThatIsAskedFor) {
  const std::string bytes = write_bundle({entry(kSpirv, "plain", 1), entry(kSpirv, "in place", 2)});
  EXPECT_EQ(outcome(bytes), "plain");
  EXPECT_EQ(outcome(bytes, {"k", {}, {.in_place = true}, kSpirv}), "in place");
}

TEST(BundleChoice, MatchesSpecialisationsByMeaning) {
  const std::string bytes =
      write_bundle({entry(kSpirv, "a", 3, {"k<int, 2>", {{"A", 8}, {"B", 1}}})});
  EXPECT_EQ(outcome(bytes, {"k< int,2 >", {{"B", 1.0F}, {"A", 8U}}, {}, kSpirv}), "a");
  EXPECT_THAT(
      outcome(bytes, {"k<int, 2>", {{"A", 9}, {"B", 1}}, {}, kSpirv}),
      StartsWith(
          "missing_kernel: b.plait has no kernel 'k<int, 2>:A=9,B=1', only k<int, 2>:A=8,B=1"));
}

TEST(BundleChoice, TakesTheBestInstructionSetThatRunsHere) {
  std::vector<BundleEntry> entries = {entry({Format::host, "another processor"}, "foreign")};
  const Request native = {"k", {}, {}, {Format::host, "native"}};
  EXPECT_THAT(outcome(write_bundle(entries), native), StartsWith("backend_not_compiled"));
  std::string best;
  for (const std::string& set : instruction_sets()) {
    entries.insert(entries.begin() + entries.size() / 2, entry({Format::host, set}, set));
    if (can_run(set)) best = set;
  }
  EXPECT_EQ(outcome(write_bundle(entries), native), best);
  for (const std::string& set : instruction_sets()) {
    EXPECT_EQ(outcome(write_bundle(entries), {"k", {}, {}, {Format::host, set}}), set);
  }
}

TEST(BundleChoice, TakesTheNewestCudaCodeThatTheDeviceRuns) {
  std::vector<BundleEntry> entries;
  for (const char* arch : {"compute_90", "sm_80", "compute_75", "sm_90"}) {
    entries.push_back(entry({Format::cuda, arch}, arch));
  }
  const auto on = [&](const char* device) {
    return outcome(write_bundle(entries), {"k", {}, {}, {Format::cuda, device}});
  };
  EXPECT_THAT(on("sm_70"), StartsWith("backend_not_compiled"));
  EXPECT_EQ(on("sm_75"), "compute_75");
  EXPECT_EQ(on("sm_86"), "sm_80");
  EXPECT_EQ(on("sm_90"), "sm_90");
  EXPECT_EQ(on("sm_120"), "compute_90");
}

}  // namespace
}  // namespace plait::compiler
