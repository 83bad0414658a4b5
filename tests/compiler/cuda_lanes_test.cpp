// Random control flow runs on a model of a warp in lock step. A mask that differs from the lanes
// that are together there would give wrong results on a GPU, or hang it.
#include <gmock/gmock.h>

#include <array>
#include <map>
#include <random>

#include "compiler/cuda_like/lane_masks.hpp"
#include "shader/builder.hpp"

namespace plait::compiler {
namespace {

using namespace shader;
using Mask = std::uint32_t;

class RandomFlow {
 public:
  RandomFlow(Form& form, unsigned seed) : form_(form), random_(seed) {
    Builder code(form, form.entry().body);
    lane_ = code.built_in(spv::BuiltIn::SubgroupLocalInvocationId);
    for (Id& variable : variables_)
      code.store(variable = form.variable(form.types.u32), form.u32(0));
    code.block([&](Builder& inner, Label end) { enclosed(inner, end, 4); });
  }

 private:
  Word below(std::size_t bound) { return random_() % bound; }

  // From 0 to 3. It is the same in every lane about half of the time.
  Id number(Builder& code) {
    Id value = code.load(variables_.at(below(variables_.size())));
    if (below(3) == 0) {
      const Id bits = code.binary(Op::OpShiftRightLogical, form_.u32(random_()), lane_);
      value = code.binary(Op::OpIAdd, value, bits);
    }
    return code.binary(Op::OpBitwiseAnd, code.binary(Op::OpIAdd, value, form_.u32(below(4))),
                       form_.u32(3));
  }

  void enclosed(Builder& code, Label label, int depth) {
    labels_.push_back(label);
    list(code, depth, false);
    labels_.pop_back();
  }

  void list(Builder& code, int depth, bool may_leave) {
    for (Word count = 1 + below(3); count != 0; --count) statement(code, depth);
    if (may_leave && below(3) == 0) code.exit(labels_.at(below(labels_.size())));
  }

  void statement(Builder& code, int depth) {
    const auto arm = [&](Builder& inner) { list(inner, depth - 1, true); };
    switch (below(depth == 0 ? 2 : 7)) {
      case 0:
        return code.store(variables_.at(below(variables_.size())), number(code));
      case 1:
        code.op(Op::OpGroupNonUniformElect, form_.types.boolean,
                {form_.u32(word(spv::Scope::Subgroup))});
        return;
      case 2:
        return code.block([&](Builder& inner, Label end) { enclosed(inner, end, depth - 1); });
      case 3:
        return code.repeat(3, [&](Builder& turn, Id index) {
          if (below(2) == 0) turn.store(variables_[0], index);
          list(turn, depth - 1, false);
        });
      case 4: {
        Node choice = {.kind = Node::Kind::choice, .value = number(code), .cases = {{0}, {1, 3}}};
        for (int index = 0; index < 3; ++index) {
          Builder inner(form_, choice.arms.emplace_back());
          arm(inner);
        }
        return code.append(std::move(choice));
      }
      default:
        return code.branch(code.compare(Op::OpULessThan, number(code), form_.u32(2)), arm, arm);
    }
  }

  Form& form_;
  std::mt19937 random_;
  Id lane_ = 0;
  std::array<Id, 3> variables_ = {};
  std::vector<Label> labels_;
};

class Warp {
 public:
  Warp(const Form& form, Word subgroup, bool has_masks)
      : form_(form), subgroup_(subgroup), has_masks_(has_masks) {
    const Word left = form.signature.group_size[0] - 32 * subgroup;
    run(form.entry().body, left >= 32 ? ~0U : (1U << left) - 1);
  }

  std::vector<std::pair<Id, Mask>> elections;

 private:
  Word at(Id id, Word lane) {
    return form_[id].op == Op::OpConstant ? form_[id].bits : values_[id][lane];
  }

  Mask where(Mask lanes, Id id, const std::vector<std::uint64_t>& wanted) {
    for (Word lane = 0; lane < 32; ++lane) {
      if (std::ranges::count(wanted, at(id, lane)) == 0) lanes &= ~(1U << lane);
    }
    return lanes;
  }

  Word evaluate(const Instruction& step, Word lane, Mask lanes) {
    const auto in = [&](std::size_t index) { return at(step[index], lane); };
    if (step.is(Intrinsic::built_in)) {
      return form_.literal_at(step[0]) == word(spv::BuiltIn::SubgroupId) ? subgroup_ : lane;
    }
    switch (step.op) {
      case Op::OpStore:
        return values_[step[0]][lane] = in(1);
      case Op::OpLoad:
      case Op::OpCompositeExtract:
        return in(0);
      case Op::OpIAdd:
        return in(0) + in(1);
      case Op::OpBitwiseAnd:
        return in(0) & in(1);
      case Op::OpBitwiseXor:
        return in(0) ^ in(1);
      case Op::OpLogicalOr:
        return in(0) | in(1);
      case Op::OpShiftRightLogical:
        return in(0) >> in(1);
      case Op::OpIEqual:
        return in(0) == in(1) ? 1 : 0;
      case Op::OpULessThan:
        return in(0) < in(1) ? 1 : 0;
      case Op::OpSelect:
        return in(0) != 0 ? in(1) : in(2);
      case Op::OpGroupNonUniformBallot:
        return where(lanes, step[1], {1});
      case Op::OpGroupNonUniformElect:
        return 0;
      default:
        throw std::logic_error("the model lacks " + name_of(step));
    }
  }

  void execute(Id id, Mask lanes) {
    const Instruction& step = form_[id];
    if (step.op == Op::OpGroupNonUniformElect) elections.emplace_back(id, lanes);
    if (has_masks_ && is_subgroup_operation(step.op)) {
      EXPECT_EQ(where(lanes, step.operands.back(), {lanes}), lanes);
    }
    for (Word lane = 0; lane < 32; ++lane) {
      if ((lanes >> lane & 1) != 0) values_[id][lane] = evaluate(step, lane, lanes);
    }
  }

  // Returns the lanes that reach the end.
  Mask run(const Nodes& nodes, Mask lanes) {
    for (const Node& node : nodes) {
      if (lanes == 0) break;
      if (node.kind == Node::Kind::instruction) {
        execute(node.value, lanes);
      } else if (node.kind == Node::Kind::exit) {
        left_[node.label] |= std::exchange(lanes, 0);
      } else if (node.kind == Node::Kind::loop) {
        while (lanes != 0) lanes = run(node.arms[0], lanes);
      } else if (node.kind == Node::Kind::block) {
        lanes = run(node.arms[0], lanes);
        lanes |= std::exchange(left_[node.label], 0);
      } else {
        Mask rest = std::exchange(lanes, 0);
        for (std::size_t arm = 0; arm + 1 < node.arms.size(); ++arm) {
          const Mask taken =
              where(rest, node.value,
                    node.cases.empty() ? std::vector<std::uint64_t>{1} : node.cases[arm]);
          lanes |= run(node.arms[arm], taken);
          rest &= ~taken;
        }
        lanes |= run(node.arms.back(), rest);
      }
    }
    return lanes;
  }

  const Form& form_;
  Word subgroup_;
  bool has_masks_;
  std::map<Id, std::array<Word, 32>> values_;
  std::map<Label, Mask> left_;
};

TEST(CudaLanes, EveryMaskNamesTheLanesThatAreTogether) {
  std::size_t partial = 0;
  for (unsigned seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Form form;
    form.functions.emplace_back();
    const Word threads = std::array<Word, 4>{32, 64, 20, 40}.at(seed % 4);
    form.signature.group_size = {threads, 1, 1};
    const RandomFlow flow(form, seed);
    const Word last = (threads - 1) / 32;
    const Warp before(form, last, false);
    add_lane_masks(form);
    EXPECT_EQ(Warp(form, last, true).elections, before.elections);
    partial +=
        std::ranges::count_if(before.elections, [](auto& each) { return each.second % 2 == 0; });
  }
  EXPECT_GT(partial, 100U);
}

}  // namespace
}  // namespace plait::compiler
