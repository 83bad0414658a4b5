// Random kernels and their rehearsals run on a model of one thread. A prefetch of an address that
// the thread never loads could be outside all memory.
#include <gmock/gmock.h>

#include <array>
#include <map>
#include <random>
#include <set>

#include "compiler/cuda/rehearsal.hpp"
#include "shader/builder.hpp"

namespace plait::compiler {
namespace {

using namespace shader;
using testing::ElementsAre;

// Its parameters are a value, a buffer that it writes and one that it reads.
constexpr Word kWritten = 1, kRead = 2, kBufferBytes = 1 << 20;

class Rehearsed : public testing::Test {
 protected:
  Rehearsed() { begin(); }

  void begin() {
    form.emplace();
    form->functions.emplace_back();
    form->signature.parameters = {{.size = 4}, {.access = Access::write}, {.access = Access::read}};
    code.emplace(*form, form->entry().body);
    thread = code->built_in(spv::BuiltIn::GlobalInvocationId);
  }

  static Id load_element(Builder& in, Word buffer, Id index) {
    const Id start =
        in.intrinsic(Intrinsic::buffer, in.form.types.address, {in.form.literal(buffer)});
    return in.load(in.step(start, index, 1), in.form.types.u32);
  }

  std::optional<Form> form;
  std::optional<Builder> code;
  Id thread = 0;
};

class ThreadModel {
 public:
  ThreadModel(const Form& form, const Nodes& nodes, Word thread) : form_(form), thread_(thread) {
    run(nodes);
  }

  std::set<Word> loaded, prefetched;  // Indices into the buffer that is read.

 private:
  Word at(Id id) {
    return form_[id].operands.empty() && form_[id].op != Op::OpVariable ? form_[id].bits
                                                                        : values_.at(id);
  }

  Word evaluate(const Instruction& one) {
    const auto in = [&](std::size_t index) { return at(one[index]); };
    if (one.is(Intrinsic::built_in)) return thread_;
    if (one.is(Intrinsic::buffer)) return in(0) * kBufferBytes;
    if (one.is(Intrinsic::native)) {
      EXPECT_EQ(in(2), 2) << "the bit of the second buffer";
      prefetched.insert(in(1) - kRead * kBufferBytes);
      return 0;
    }
    if (one.is(Intrinsic::step) || one.op == Op::OpIAdd) return in(0) + in(1);
    if (one.op == Op::OpBitwiseAnd) return in(0) & in(1);
    if (one.op == Op::OpULessThan) return in(0) < in(1) ? 1 : 0;
    if (one.op == Op::OpStore) return values_[one[0]] = in(1);
    if (one.op != Op::OpLoad) throw std::logic_error("the model lacks " + name_of(one));
    if (form_[one[0]].op == Op::OpVariable) return in(0);
    if (in(0) / kBufferBytes == kRead) loaded.insert(in(0) % kBufferBytes);
    return in(0) * 2654435761U >> 24;
  }

  // Returns the label of the exit that it took, or zero.
  Label run(const Nodes& nodes) {
    for (const Node& node : nodes) {
      Label left = 0;
      if (node.kind == Node::Kind::instruction) values_[node.value] = evaluate(form_[node.value]);
      if (node.kind == Node::Kind::exit) left = node.label;
      if (node.kind == Node::Kind::branch) left = run(node.arms[at(node.value) != 0 ? 0 : 1]);
      if (node.kind == Node::Kind::block) left = run(node.arms[0]);
      while (node.kind == Node::Kind::loop && left == 0) left = run(node.arms[0]);
      if (left != 0 && (node.kind != Node::Kind::block || left != node.label)) return left;
    }
    return 0;
  }

  const Form& form_;
  Word thread_;
  std::map<Id, Word> values_;
};

class RandomRehearsals : public Rehearsed {
 protected:
  void generate(unsigned seed) {
    begin();
    random_.seed(seed);
    sites_ = 0;
    for (Id& variable : variables_)
      code->store(variable = form->variable(form->types.u32), form->u32(1));
    for (int part = 0; part < 4; ++part) statement(*code, 4);
  }

 private:
  Word below(std::size_t bound) { return random_() % bound; }

  // Each load has indices of its own.
  Id load_somewhere(Builder& in, Word buffer) {
    const Id index = in.binary(Op::OpBitwiseAnd, in.load(variables_.at(below(3))), form->u32(255));
    return load_element(in, buffer, in.binary(Op::OpIAdd, index, form->u32(256 * sites_++)));
  }

  Id number(Builder& in) {
    const Word kind = below(6);
    const Id part = kind == 0  ? load_somewhere(in, kWritten)
                    : kind < 3 ? thread
                               : form->u32(below(4));
    return in.binary(Op::OpIAdd, in.load(variables_.at(below(3))), part);
  }

  Id is_below(Builder& in, Id value) {
    return in.compare(Op::OpULessThan, value,
                      in.binary(Op::OpBitwiseAnd, number(in), form->u32(3)));
  }

  void list(Builder& in, int depth, bool may_leave) {
    for (Word count = 1 + below(3); count != 0; --count) statement(in, depth);
    if (may_leave && !labels_.empty() && below(3) == 0) in.exit(labels_.at(below(labels_.size())));
  }

  void statement(Builder& in, int depth) {
    const auto arm = [&](Builder& inner) { list(inner, depth - 1, true); };
    const Word kind = below(depth == 0 ? 2 : 5);
    if (kind == 0) in.store(variables_.at(below(3)), number(in));
    if (kind == 1) load_somewhere(in, kRead);
    if (kind == 2) in.branch(is_below(in, form->u32(1)), arm, arm);
    if (kind == 3) {
      in.block([&](Builder& inner, Label end) {
        labels_.push_back(end);
        list(inner, depth - 1, false);
        labels_.pop_back();
      });
    }
    if (kind != 4) return;
    in.repeat(below(4) == 0 ? 10 : 2, [&](Builder& turn, Id) { list(turn, depth - 1, false); });
  }

  std::mt19937 random_;
  std::array<Id, 3> variables_ = {};
  std::vector<Label> labels_;
  Word sites_ = 0;
};

TEST_F(RandomRehearsals, PrefetchOnlyWhatTheThreadLoads) {
  std::size_t prefetches = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    generate(seed);
    const Nodes rehearsal = rehearse_loads(*form);
    for (Word own = 0; own < 4 && !rehearsal.empty(); ++own) {
      const ThreadModel ahead(*form, rehearsal, own), real(*form, form->entry().body, own);
      ASSERT_TRUE(ahead.loaded.empty());
      ASSERT_TRUE(std::ranges::includes(real.loaded, ahead.prefetched)) << "seed " << seed;
      prefetches += ahead.prefetched.size();
    }
  }
  EXPECT_GT(prefetches, 400);
}

TEST_F(Rehearsed, GoesPastWhatDependsOnMemoryAndThroughTheFirstTurn) {
  const auto load_at = [&](Builder& in, Id index, Word offset) {
    return load_element(in, kRead, in.binary(Op::OpIAdd, index, form->u32(offset)));
  };
  const Id flag = load_element(*code, kWritten, thread);
  load_at(*code, flag, 100);
  code->branch(code->compare(Op::OpULessThan, flag, form->u32(1000)),
               [&](Builder& in) { load_at(in, thread, 200); });
  code->repeat(3, [&](Builder& in, Id turn) { load_at(in, turn, 300); });
  const Id counter = form->variable(form->types.u32);
  code->store(counter, form->u32(0));
  code->loop([&](Builder& in, Label done) {
    const Id turn = in.load(counter);
    in.branch(in.compare(Op::OpULessThan, turn, thread), {},
              [&](Builder& last) { last.exit(done); });
    load_at(in, turn, 400);
    in.store(counter, in.binary(Op::OpIAdd, turn, form->u32(1)));
  });
  load_at(*code, thread, 500);
  EXPECT_THAT(ThreadModel(*form, rehearse_loads(*form), 5).prefetched,
              ElementsAre(300, 301, 302, 400, 505));
}

TEST_F(Rehearsed, FollowsAVariableThatOnlySomePathsAssign) {
  const Id index = form->variable(form->types.u32);
  const Id inside = code->compare(Op::OpULessThan, thread, form->u32(9));
  code->branch(inside, [&](Builder& in) { in.store(index, thread); });
  code->branch(inside, [&](Builder& in) { load_element(in, kRead, in.load(index)); });
  EXPECT_THAT(ThreadModel(*form, rehearse_loads(*form), 5).prefetched, ElementsAre(5));
}

TEST_F(Rehearsed, ResumesOnlyWhereEveryPathComesOut) {
  const Id flag = load_element(*code, kWritten, thread);
  code->block([&](Builder& outer, Label outer_end) {
    outer.block([&](Builder& inner, Label inner_end) {
      inner.branch(inner.compare(Op::OpULessThan, flag, thread),
                   [&](Builder& in) { in.exit(inner_end); });
      inner.exit(outer_end);
    });
    load_element(outer, kRead, form->u32(1));
  });
  load_element(*code, kRead, form->u32(2));
  EXPECT_THAT(ThreadModel(*form, rehearse_loads(*form), 5).prefetched, ElementsAre(2));
}

TEST_F(Rehearsed, IsEmptyWithoutABufferThatIsOnlyRead) {
  load_element(*code, kWritten, thread);
  EXPECT_TRUE(rehearse_loads(*form).empty());
}

}  // namespace
}  // namespace plait::compiler
