// Every subgroup instruction of SPIR-V against a model, with some lanes inactive.
#include <gtest/gtest.h>

#include <bit>
#include <functional>

#include "base/error.hpp"
#include "host/launch.hpp"

namespace plait::test {
namespace {

using Word = std::uint32_t;

constexpr Word kGroupLanes = 44;  // A subgroup and a part of one.

// What one lane can see. The kernel's `v`, `own` and `part` are the members of those names.
struct Lane {
  Word first, own;

  static Word input(Word index) { return index * 2654435761U >> 5 | (index % 3) << 31; }
  Word v() const { return at(own); }
  Word at(Word lane) const { return input(first + lane); }
  Word where(const std::function<bool(Word)>& holds) const {
    Word lanes = 0;
    for (Word lane = 0; lane < 32 && first + lane < kGroupLanes; ++lane) {
      if ((first + lane) % 7 != 0 && holds(lane)) lanes |= 1U << lane;
    }
    return lanes;
  }
  Word active() const {
    return where([](Word) { return true; });
  }
  Word part() const {
    return where([&](Word lane) { return at(lane) % 3 == v() % 3; });
  }
  Word below() const { return (1U << own) - 1; }
  Word up_to() const { return below() * 2 + 1; }
  Word read(Word lane) const { return (active() >> lane % 32 & 1) != 0 ? at(lane % 32) : v(); }
  template <class Combine>
  Word fold(Word lanes, Word total, Combine combine) const {
    for (lanes &= active(); lanes != 0; lanes &= lanes - 1) {
      total = combine(total, at(std::countr_zero(lanes)));
    }
    return total;
  }
  Word sum(Word lanes) const { return fold(lanes, 0, std::plus()); }
};

struct Case {
  std::string code;
  std::function<Word(const Lane&)> expected;
};

std::string instruction(std::string_view type, std::string_view code) {
  return text("uint(spirv_asm {{ result:$${} = OpGroupNonUniform{} }})", type, code);
}

void check_cases(const std::vector<Case>& cases) {
  std::string source = text(R"([shader("compute")] [numthreads({}, 1, 1)]
void exchange(uint index : SV_GroupIndex, StructuredBuffer<uint> x, RWStructuredBuffer<uint> y) {{
  if (index % 7 == 0) return;
  const uint v = x[index], own = WaveGetLaneIndex(), two = 2u, four = 4u;
  let s = int(v);
  let odd = v % 2 == 1;
  let part = WaveMatch(v % 3);
)",
                            kGroupLanes);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    source += text("  y[{} + index] = {};\n", i * kGroupLanes, cases[i].code);
  }
  std::vector<Word> x(kGroupLanes), y(cases.size() * kGroupLanes);
  for (Word index = 0; index < kGroupLanes; ++index) x[index] = Lane::input(index);
  Launch(*compiler::module_from_source(source + "}"), "exchange")({kGroupLanes, 1, 1}, x, y);
  for (std::size_t i = 0; i < y.size(); ++i) {
    const Word index = i % kGroupLanes;
    const Case& tried = cases[i / kGroupLanes];
    EXPECT_EQ(y[i], index % 7 == 0 ? 0 : tried.expected({index / 32 * 32, index % 32}))
        << tried.code << " in lane " << index;
  }
}

TEST(HostSubgroups, ReductionsAndScans) {
  const auto least = [](Word a, Word b) { return std::min(a, b); };
  const auto most = [](Word a, Word b) { return std::max(a, b); };
  const auto signed_least = [](int a, int b) { return std::min(a, b); };
  const auto signed_most = [](int a, int b) { return std::max(a, b); };
  const auto scan = [](const char* name, const char* type = "uint", const char* value = "v") {
    return instruction(type, text("{} Subgroup ExclusiveScan ${}", name, value));
  };
  const auto count = [](const Lane& l, Word lanes) { return std::popcount(l.active() & lanes); };
  check_cases({
      {"WaveActiveSum(v)", [](auto l) { return l.sum(~0U); }},
      {"WavePrefixSum(v)", [](auto l) { return l.sum(l.below()); }},
      {instruction("uint", "IAdd Subgroup InclusiveScan $v"),
       [](auto l) { return l.sum(l.up_to()); }},
      {instruction("uint", "IAdd Subgroup ClusteredReduce $v $four"),
       [](auto l) { return l.sum(15U << (l.own & 28)); }},
      {"WaveMultiSum(v, part)", [](auto l) { return l.sum(l.part()); }},
      {"WaveMultiPrefixSum(v, part)", [](auto l) { return l.sum(l.part() & l.below()); }},
      {"WaveMultiPrefixInclusiveSum(v, part)", [](auto l) { return l.sum(l.part() & l.up_to()); }},
      {scan("IMul"), [](auto l) { return l.fold(l.below(), 1, std::multiplies()); }},
      {scan("BitwiseAnd"), [](auto l) { return l.fold(l.below(), ~0U, std::bit_and()); }},
      {scan("BitwiseOr"), [](auto l) { return l.fold(l.below(), 0, std::bit_or()); }},
      {scan("BitwiseXor"), [](auto l) { return l.fold(l.below(), 0, std::bit_xor()); }},
      {scan("LogicalXor", "bool", "odd"), [](auto l) { return l.sum(l.below()) % 2; }},
      {scan("UMin"), [=](auto l) { return l.fold(l.below(), ~0U, least); }},
      {scan("UMax"), [=](auto l) { return l.fold(l.below(), 0, most); }},
      {scan("SMin", "int", "s"),
       [=](auto l) { return l.fold(l.below(), INT32_MAX, signed_least); }},
      {scan("SMax", "int", "s"), [=](auto l) { return l.fold(l.below(), 1U << 31, signed_most); }},
      {"uint(WavePrefixSum(half(2)))", [=](auto l) { return 2 * count(l, l.below()); }},
      {"uint(WavePrefixProduct(2.0l))", [=](auto l) { return 1U << count(l, l.below()); }},
      {"uint(WaveActiveMax(float2(0, own)).y)",
       [](auto l) { return std::bit_width(l.active()) - 1; }},
  });
}

TEST(HostSubgroups, VotesAndBallots) {
  const auto odd = [](const Lane& l) { return l.where([&](Word lane) { return l.at(lane) % 2; }); };
  const auto quad = [](const Lane& l) { return l.active() & 15U << (l.own & 28); };
  check_cases({
      {"WaveActiveBallot(odd).x + WaveActiveBallot(odd).y", odd},
      {"part.x", [](auto l) { return l.part(); }},
      {"WaveMatch(uint2(v % 3, 1)).x", [](auto l) { return l.part(); }},
      {"uint(WaveIsFirstLane())", [](auto l) { return (l.active() & l.below()) == 0; }},
      {"uint(WaveActiveAnyTrue(index == 40))", [](auto l) { return l.first != 0; }},
      {"uint(WaveActiveAllTrue(index != 40))", [](auto l) { return l.first == 0; }},
      {"uint(WaveActiveAllEqual(index / 40))", [](auto l) { return l.first == 0; }},
      {"WaveActiveCountBits(odd)", [=](auto l) { return std::popcount(odd(l)); }},
      {"WavePrefixCountBits(odd)", [=](auto l) { return std::popcount(odd(l) & l.below()); }},
      {"uint(QuadAny(odd))", [=](auto l) { return (odd(l) & quad(l)) != 0; }},
      {"uint(QuadAll(odd))", [=](auto l) { return (odd(l) & quad(l)) == quad(l); }},
      {instruction("bool", "InverseBallot Subgroup $part"), [](auto) { return 1; }},
      {instruction("bool", "BallotBitExtract Subgroup $part $two"),
       [](auto l) { return l.part() >> 2 & 1; }},
      {instruction("uint", "BallotFindLSB Subgroup $part"),
       [](auto l) { return std::countr_zero(l.part()); }},
      {instruction("uint", "BallotFindMSB Subgroup $part"),
       [](auto l) { return std::bit_width(l.part()) - 1; }},
      {"WaveGetLaneCount() + 100 * WaveGetNumWaves()", [](auto) { return 232; }},
  });
}

// SPIR-V leaves open what an inactive lane gives. Here the reader gets its own value.
TEST(HostSubgroups, Shuffles) {
  check_cases({
      {"WaveReadLaneFirst(v)", [](auto l) { return l.at(std::countr_zero(l.active())); }},
      {"WaveReadLaneAt(v, v % 32)", [](auto l) { return l.read(l.v()); }},
      {"WaveBroadcastLaneAt(v, 2)", [](auto l) { return l.read(2); }},
      {instruction("uint", "ShuffleXor Subgroup $v $two"),
       [](auto l) { return l.read(l.own ^ 2); }},
      {instruction("uint", "ShuffleUp Subgroup $v $two"), [](auto l) { return l.read(l.own - 2); }},
      {instruction("uint", "ShuffleDown Subgroup $v $two"),
       [](auto l) { return l.read(l.own + 2); }},
      {"QuadReadLaneAt(v, 1)", [](auto l) { return l.read((l.own & 28) + 1); }},
      {"QuadReadAcrossX(v)", [](auto l) { return l.read(l.own ^ 1); }},
      {"QuadReadAcrossY(v)", [](auto l) { return l.read(l.own ^ 2); }},
      {"QuadReadAcrossDiagonal(v)", [](auto l) { return l.read(l.own ^ 3); }},
      {"WaveRotate(v, 5)", [](auto l) { return l.read(l.own + 5); }},
      {"WaveClusteredRotate(v, 5, 8)",
       [](auto l) { return l.read((l.own & 24) + (l.own + 5) % 8); }},
  });
}

}  // namespace
}  // namespace plait::test
