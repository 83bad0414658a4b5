// Which checks of indices go, which move, and which stay.
#include "shader/passes/checks.hpp"
#include "shader/assembly.hpp"
#include "shader/kernel_builder.hpp"
#include "shader/ranges.hpp"

namespace plait::test {
namespace {

using enum spv::Op;
using shader::Builder;
using shader::Id;
using shader::Node;
using shader::Word;

class Checks : public testing::Test, public KernelBuilder {
 protected:
  static void index_array(Builder& at, Id index, Word length) {
    const Id inside = build_check(at, {.index = index, .limit = at.form.u32(length)});
    at.store(at.form.variable(at.form.types.boolean, spv::StorageClass::Workgroup), inside);
  }

  // Returns how many are left.
  int check(const shader::Profile& profile = {}, shader::KnownDispatch known = {}) {
    check_indices(form, profile, {.bounds = Bounds::report, .known = std::move(known)});
    simplify(form);
    return count_of(form, "report");
  }

  // The number of checks in each loop.
  std::vector<int> checks_in_loops() {
    std::vector<int> counts;
    for_each_node(form.entry().body, [&](const Node& node) {
      if (node.kind != Node::Kind::loop) return;
      counts.push_back(0);
      for_each_instruction(form, node.arms[0], [&](Id, const shader::Instruction& one) {
        counts.back() += one.is(shader::Intrinsic::report);
      });
    });
    return counts;
  }

  void add_barrier(Builder& at) {
    at.op(OpControlBarrier, nullptr, {form.u32(2), form.u32(2), form.u32(0)});
    form.signature.whole_groups = true;
  }
};

TEST_F(Checks, WhatIsProvedInsideHasNoneAndOneElementLessHasOne) {
  const Id x = n();
  const std::vector<std::pair<Id, Word>> cases = {
      {local(0), 8},
      {b.binary(OpISub, form.u32(7), local(0)), 8},
      {b.binary(OpIAdd, with(OpIMul, local(1), 8), local(0)), 32},
      {with(OpBitwiseAnd, x, 15), 16},
      {with(OpUMod, x, 10), 10},
      {with(OpShiftRightLogical, x, 27), 32},
      {with(OpUDiv, local(0), 3), 3},
      {with(OpBitwiseXor, local(0), 1), 8},
      {b.math(GLSLstd450UMin, {x, form.u32(5)}), 6},
      {b.math(GLSLstd450SMin, {b.math(GLSLstd450SMax, {x, form.u32(0)}), form.u32(8)}), 9}};
  for (const auto& [index, length] : cases) {
    index_array(b, index, length);
    index_array(b, index, length - 1);
  }
  EXPECT_EQ(check(), cases.size());
}

TEST_F(Checks, WhatMayWrapOrBeNegativeIsNotProved) {
  b.branch(b.compare(OpULessThan, with(OpIAdd, n(), 1), form.u32(8)),
           [&](Builder& yes) { index_array(yes, yes.argument(form.types.u32, kN, 0), 8); });
  index_array(b, with(OpISub, local(0), 1), 8);
  index_array(b, b.math(GLSLstd450SMin, {n(), form.u32(5)}), 8);
  index_array(b, with(OpIMul, local(1), 0x55555556), 8);
  EXPECT_EQ(check(), 4);
}

TEST_F(Checks, KnownSizesProveWhatIsInsideAndNothingElse) {
  const auto left_with = [](Word count, std::optional<Word> pitch) {
    KernelBuilder k;
    const Id right =
        k.b.math(GLSLstd450UMin, {k.with(OpIAdd, k.global(0), 1), k.with(OpISub, k.n(), 1)});
    k.write(kA, k.b.binary(OpIAdd, k.b.binary(OpIMul, k.global(1), k.n()), right));
    shader::KnownDispatch known = {.words = {{{shader::kHeader, 0}, 10},
                                             {{shader::kHeader, 4}, 3},
                                             {{shader::kHeader, 8}, 1},
                                             {{kA, 8}, count},
                                             {{kA, 12}, 0}}};
    if (pitch) known.words[{kN, 0}] = *pitch;
    check_indices(k.form, {}, {.bounds = Bounds::report, .known = known});
    simplify(k.form);
    return count_of(k.form, "report");
  };
  EXPECT_EQ(left_with(30, 10), 0);
  EXPECT_EQ(left_with(29, 10), 1);
  EXPECT_EQ(left_with(30, 11), 1);
  EXPECT_EQ(left_with(30, 1U << 31), 1);
  EXPECT_EQ(left_with(30, std::nullopt), 1);
}

TEST_F(Checks, TheWeightsOfALayerHaveNone) {
  form.signature.parameters[kA].inputs = 4;
  write(kA, n());
  EXPECT_EQ(check(), 0);
}

TEST_F(Checks, AConditionProvesOnlyItsOwnArm) {
  const Id x = global(0), count = b.argument(form.types.u32, kA, 8);
  const auto store = [&](Builder& at) { at.store(element(at, kA, x), x); };
  const auto index = [&](Builder& at) { index_array(at, x, 6); };
  b.branch(b.compare(OpULessThan, x, count), store, store);
  b.branch(b.compare(OpUGreaterThan, x, form.u32(5)), index, index);
  EXPECT_EQ(check(), 2);
}

TEST_F(Checks, ALoopGetsACopyWithoutTheChecksOfItsAffineIndices) {
  const Id row = b.binary(OpIMul, global(1), n());
  b.repeat(100, [&](Builder& turn, Id k) {
    const Id data = turn.load(element(turn, kB, turn.binary(OpIAdd, row, k)), form.types.u32);
    turn.store(element(turn, kA, data), k);
  });
  check();
  EXPECT_THAT(checks_in_loops(), testing::ElementsAre(1, 2));
}

TEST_F(Checks, TheTestOfALoopWithABarrierIsTheSameInEveryLane) {
  b.repeat(100, [&](Builder& turn, Id k) {
    const Id x = turn.built_in(spv::BuiltIn::GlobalInvocationId);
    turn.store(element(turn, kA, turn.binary(OpIAdd, x, k)), k);
    add_barrier(turn);
  });
  check();
  EXPECT_THAT(checks_in_loops(), testing::ElementsAre(0, 1));
  const shader::Values values(form, form.entry());
  EXPECT_EQ(values.shared(form.entry().body.back().value), shader::Shared::group);
}

TEST_F(Checks, OneTestCoversManyGroupsIfTheTargetCanUseIt) {
  write(kA, global(0));
  write(kB, with(OpIAdd, global(0), 1));
  check({.tests_groups_at_once = true});
  rewrite(form, [&](Builder&, Id id, const shader::Instruction& one) {
    return one.is(shader::Intrinsic::native) && one.type == form.types.boolean ? form.boolean(true)
                                                                               : id;
  });
  simplify(form);
  EXPECT_EQ(count_of(form, "report"), 0);
  EXPECT_EQ(count_of(form, "OpStore"), 2);
}

TEST_F(Checks, NeighboursOutsideLoopsShareOneBranch) {
  const Id x = global(0);
  Id sum = b.load(element(b, kB, x), form.types.u32);
  sum = b.binary(OpIAdd, sum, b.load(element(b, kB, b.binary(OpIAdd, x, n())), form.types.u32));
  b.store(element(b, kA, x), b.load(element(b, kB, sum), form.types.u32));
  // The index that is data is checked in both copies.
  EXPECT_EQ(check(), 1 + 4);
  const Node& fork = form.entry().body.back();
  ASSERT_EQ(fork.kind, Node::Kind::branch);
  const auto is_load = [&](const Node& node) {
    return node.kind == Node::Kind::instruction && form[node.value].op == OpLoad &&
           form.type_of(form[node.value][0]) == form.types.address;
  };
  EXPECT_EQ(std::ranges::count_if(fork.arms[0], is_load), 2);
  EXPECT_EQ(std::ranges::count_if(fork.arms[1], is_load), 0);
}

TEST_F(Checks, ALoadAndAStoreShareOneAndATrustedBufferHasNone) {
  const Id x = global(0);
  write(kB, x);
  b.store(element(b, kA, x), b.load(element(b, kA, x), form.types.u32));
  EXPECT_EQ(check({}, {.own_buffers = {kB}}), 1);
}

}  // namespace
}  // namespace plait::test
