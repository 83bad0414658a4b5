// The test that the host runs in the place of a dispatch's checks.
#include "shader/precondition.hpp"

#include <gmock/gmock.h>

#include <random>

#include "core/queue/proofs.hpp"
#include "shader/assembly.hpp"
#include "shader/checked.hpp"
#include "shader/kernel_builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::test {
namespace {

using enum spv::Op;
using shader::Builder;
using shader::Id;
using shader::Word;

class Precondition : public testing::Test, public KernelBuilder {
 protected:
  void check() {
    check_indices(form, {}, {.bounds = Bounds::report, .allows_precondition = true});
    simplify(form);
    shader::add_report(form.signature);
  }

  hal::Kernel loaded() const {
    return hal::Kernel(std::make_shared<hal::Artifact>(hal::Artifact{.signature = form.signature}));
  }

  // Both buffers have `count` elements.
  std::vector<std::byte> block_of(Word width, Word height, Word pitch, std::uint64_t count) const {
    const hal::Signature& signature = form.signature;
    std::vector<std::byte> block(signature.block_bytes);
    const hal::GridHeader header = {.threads = {width, height, 1}};
    const hal::BufferArgument buffer = {.count = count};
    std::memcpy(block.data(), &header, sizeof header);
    std::memcpy(&block[signature.placements[kA].offset], &buffer, sizeof buffer);
    std::memcpy(&block[signature.placements[kB].offset], &buffer, sizeof buffer);
    std::memcpy(&block[signature.placements[kN].offset], &pitch, sizeof pitch);
    return block;
  }

  // A store to each thread's place in rows of `n`, and one to its right-hand neighbour's.
  void write_neighbours() {
    const Id row = b.binary(OpIMul, global(1), n());
    write(kA, b.binary(OpIAdd, row, global(0)));
    write(kB, b.binary(OpIAdd, row,
                       b.math(GLSLstd450UMin, {with(OpIAdd, global(0), 1), with(OpISub, n(), 1)})));
  }
};

TEST_F(Precondition, OneCopyOfTheKernelKeepsOnlyTheChecksOfData) {
  write_neighbours();
  write(kA, b.load(element(b, kB, global(0)), form.types.u32));
  check();
  const shader::Node fork = form.entry().body.back();
  ASSERT_EQ(fork.kind, shader::Node::Kind::branch);
  form.entry().body = fork.arms[1];
  EXPECT_EQ(count_of(form, "report"), 1);
}

TEST_F(Precondition, ItHoldsExactlyIfEveryIndexIsInside) {
  write_neighbours();
  check();
  ASSERT_TRUE(shader::has_valid_precondition(form.signature));
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Word width = 1 + random() % 20, height = 1 + random() % 9;
    const bool wraps = round % 4 == 0;
    const Word pitch = wraps ? Word(random()) << random() % 32 : 1 + random() % 24;
    Word last = 0;
    for (Word thread = 0; thread < width * height; ++thread) {
      const Word x = thread % width, row = thread / width * pitch;
      last = std::max({last, row + x, row + std::min(x + 1, pitch - 1)});
    }
    const auto holds_for = [&](std::uint64_t count) {
      return shader::meets_precondition(form.signature,
                                        block_of(width, height, pitch, count).data());
    };
    EXPECT_FALSE(holds_for(last)) << width << " by " << height << ", pitch " << pitch;
    EXPECT_TRUE(wraps || holds_for(last + 1)) << width << " by " << height << ", pitch " << pitch;
  }
}

TEST_F(Precondition, OnlyALargeGridIsTested) {
  write_neighbours();
  check();
  const hal::Kernel kernel = loaded();
  EXPECT_EQ(detail::prove_indices(kernel, block_of(256, 128, 256, 1 << 15).data()), 1);
  EXPECT_EQ(detail::prove_indices(kernel, block_of(256, 129, 256, 1 << 15).data()), 0);
  EXPECT_EQ(detail::prove_indices(kernel, block_of(256, 127, 256, 1 << 15).data()), 0);
}

TEST_F(Precondition, AResultIsRememberedOnlyForTheSameKernelAndInputs) {
  write_neighbours();
  check();
  const std::vector<std::byte> inside = block_of(256, 128, 256, 1 << 15);
  const hal::Kernel kernel = loaded();
  std::mt19937 random(2);
  int held = 0;
  for (int round = 0; round < 4000; ++round) {
    std::vector<std::byte> block = inside;
    block[random() % block.size()] ^= std::byte{1} << random() % 8;
    const bool holds = shader::meets_precondition(form.signature, block.data());
    EXPECT_EQ(detail::is_known_inside(kernel, block.data()), holds) << round;
    held += holds ? 1 : 0;
  }
  EXPECT_THAT(held, testing::AllOf(testing::Gt(100), testing::Lt(3900)));

  // Others have the same inputs, and a last step that never holds.
  const shader::PreconditionStep never = {std::uint16_t{shader::word(OpConstant)}, 1, 1};
  std::memcpy(&*(form.signature.precondition.end() - shader::kWordsInStep), &never, sizeof never);
  for (int other = 0; other < 100; ++other) {
    EXPECT_TRUE(detail::is_known_inside(kernel, inside.data()));
    EXPECT_FALSE(detail::is_known_inside(loaded(), inside.data()));
  }
}

TEST_F(Precondition, AnIndexThatFloatsDecideIsLeftToTheDevice) {
  const Id half =
      b.binary(OpFMul, b.op(OpConvertUToF, form.types.f32, {n()}), form.real(form.types.f32, 0.5));
  const Id index = b.binary(OpIAdd, global(0), b.op(OpConvertFToU, form.types.u32, {half}));
  write(kA, index);
  write(kB, index);
  check();
  EXPECT_THAT(form.signature.precondition, testing::IsEmpty());
  EXPECT_EQ(count_of(form, "report"), 2);
}

TEST_F(Precondition, ADamagedOneIsRefused) {
  write_neighbours();
  check();
  const auto is_valid_with = [&](shader::PreconditionStep last) {
    hal::Signature signature = form.signature;
    std::memcpy(&*(signature.precondition.end() - shader::kWordsInStep), &last, sizeof last);
    return shader::has_valid_precondition(signature);
  };
  const auto load = std::uint16_t{shader::word(OpLoad)}, add = std::uint16_t{shader::word(OpIAdd)};
  EXPECT_TRUE(is_valid_with({load, 32, 32, form.signature.report - 4}));
  EXPECT_FALSE(is_valid_with({load, 64, 64, form.signature.report - 4}));
  EXPECT_FALSE(is_valid_with({add, 32, 32, 0, 9999}));
  EXPECT_FALSE(is_valid_with({add, 0, 32}));
  EXPECT_FALSE(is_valid_with({std::uint16_t{shader::word(OpFAdd)}, 32, 32}));
}

}  // namespace
}  // namespace plait::test
