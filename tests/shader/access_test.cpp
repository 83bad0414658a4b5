// What the access analysis says of indices and of buffers.
#include "shader/access.hpp"

#include <gmock/gmock.h>

#include "shader/kernel_builder.hpp"

namespace plait::test {
namespace {

using enum spv::Op;
using shader::AccessAnalysis;
using shader::Affine;
using shader::Builder;
using shader::Id;
using shader::Reach;
using Kind = shader::Coordinate::Kind;
using testing::ElementsAre;

class Accesses : public testing::Test, public KernelBuilder {
 protected:
  void write_matrix(Id row, Id column) {
    const shader::Type* wide = form.types.integer(64, true);
    const Id down = b.binary(OpIMul, b.convert(row, wide), b.argument(wide, kT, 32));
    const Id along = b.binary(OpIMul, b.convert(column, wide), b.argument(wide, kT, 40));
    write(kT, b.binary(OpIAdd, down, along));
  }
  shader::BufferUse use_of(shader::Word parameter) {
    return AccessAnalysis(form).use_of(parameter);
  }
};

TEST_F(Accesses, AThreadsOwnElementIsKnownHoweverItsIndexIsMade) {
  const Id start = with(OpIMul, b.built_in(spv::BuiltIn::WorkgroupId, 1), 4);
  write(kA, b.binary(OpIAdd, local(1), start));
  write(kA, b.bitcast(with(OpISub, with(OpIAdd, global(1), 3), 3), form.types.i32));
  const shader::BufferUse use = use_of(kA);
  EXPECT_EQ(use.reach, Reach::own_element);
  EXPECT_THAT(use.axes, ElementsAre(1));
  EXPECT_TRUE(use.writes && !use.reads);
  EXPECT_EQ(use_of(kB).reach, Reach::nothing);
}

TEST_F(Accesses, TwoDifferentOwnElementsAreOnlyAffine) {
  write(kA, global(0));
  write(kA, global(1));
  EXPECT_EQ(use_of(kA).reach, Reach::affine);
  EXPECT_THAT(use_of(kA).axes, ElementsAre());
}

TEST_F(Accesses, EachAxisOfATensorNamesItsAxisOfTheGrid) {
  write_matrix(global(1), global(0));
  EXPECT_EQ(use_of(kT).reach, Reach::own_element);
  EXPECT_THAT(use_of(kT).axes, ElementsAre(1, 0));
}

TEST_F(Accesses, ASumThatIsWidenedHoldsOnlyInItsLowBits) {
  write_matrix(global(1), with(OpIAdd, global(0), 1));
  const shader::BufferUse use = use_of(kT);
  EXPECT_EQ(use.reach, Reach::affine);
  EXPECT_EQ(use.touches.at(0).indices.at(1),
            (Affine{.terms = {{.factor = 1}, {{Kind::global, 0}}}, .bits = 32}));
}

TEST_F(Accesses, AnIndexThatWasCutShortIsNotTheThreadsOwn) {
  write(kA, b.convert(global(0), form.types.integer(16)));
  write(kB, b.convert(b.convert(global(0), form.types.integer(8)), form.types.u64));
  EXPECT_EQ(use_of(kA).reach, Reach::affine);
  EXPECT_EQ(use_of(kB).reach, Reach::affine);
}

TEST_F(Accesses, ArgumentsScaleCoordinatesAndCounters) {
  const Id width = n(), row = b.binary(OpIMul, global(1), width);
  Id index = 0;
  b.repeat(5, [&](Builder& turn, Id counter) {
    index = turn.binary(OpISub, row, turn.binary(OpShiftLeftLogical, counter, form.u32(2)));
    turn.store(element(turn, kA, index), index);
  });
  const AccessAnalysis analysis(form);
  const Affine found = analysis.affine(index).value_or(Affine());
  ASSERT_EQ(found.terms.size(), 2);
  EXPECT_EQ(found.terms[0], (Affine::Term{{Kind::global, 1}, {width}, 1}));
  EXPECT_EQ(found.terms[1].coordinate.kind, Kind::counter);
  EXPECT_EQ(found.terms[1].factor, -4);
  EXPECT_EQ(analysis.use_of(kA).reach, Reach::affine);
}

TEST_F(Accesses, DataAndProductsOfCoordinatesReachAnything) {
  write(kA, b.load(element(b, kB, b.binary(OpIMul, global(0), global(1))), form.types.u32));
  EXPECT_EQ(use_of(kA).reach, Reach::anything);
  EXPECT_EQ(use_of(kB).reach, Reach::anything);
}

TEST_F(Accesses, AnAddressThatIsChosenOrLeavesItsElementReachesAnything) {
  const Id x = global(0);
  b.store(b.select(b.compare(OpIEqual, x, n()), element(b, kA, x), element(b, kT, x)), x);
  b.load(b.step(element(b, kB, x), form.u32(4), 1), form.types.u32);
  for (const shader::Word parameter : {kA, kB, kT}) {
    EXPECT_EQ(use_of(parameter).reach, Reach::anything);
  }
}

TEST_F(Accesses, ACounterMeansNothingAfterItsLoop) {
  const Id counter = form.variable(form.types.u32);
  b.store(counter, global(0));
  b.loop([&](Builder& turn, shader::Label done) {
    const Id at = turn.load(counter);
    turn.branch(turn.compare(OpIEqual, at, form.u32(9)), [&](Builder& last) { last.exit(done); });
    turn.store(counter, turn.binary(OpIAdd, at, form.u32(1)));
  });
  write(kA, b.load(counter));
  EXPECT_EQ(use_of(kA).reach, Reach::anything);
}

}  // namespace
}  // namespace plait::test
