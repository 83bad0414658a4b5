#include "shader/fuse/fuse.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "base/math.hpp"
#include "shader/checked.hpp"
#include "shader/fuse/elements.hpp"
#include "shader/fuse/import.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr std::uint64_t kMostUnrolled = 1024;  // In instructions.

class Fuser {
 public:
  Fuser(const Recipe& recipe, const FusionProfile& profile) : recipe_(recipe), profile_(profile) {}

  Form run() && {
    declare();
    Nodes body;
    Builder b(form_, body);
    zero_ = b.argument(form_.types.u32, values_, 0);
    for (Word axis = 0; axis < 3; ++axis) {
      index_[axis] = b.built_in(spv::BuiltIn::GlobalInvocationId, axis);
    }
    index_[0] = b.binary(OpIMul, index_[0], form_.u32(recipe_.width));
    for (auto& [view, own] : own_) own.load(b, parameters_[view], index_);
    Word at = recipe_.value_alignment;
    for (const Recipe::Run& run : recipe_.runs) at += add_run(b, run, at);
    for (auto& [view, own] : own_) own.store(b, parameters_[view], index_);
    form_.entry().body = std::move(body);
    simplify(form_);
    return std::move(form_);
  }

 private:
  /// Where one copy of a body stands.
  struct Place {
    const Recipe::Step& step;
    Word element;
    Id values;  ///< The offset of its values.
  };

  void declare() {
    hal::Signature& signature = form_.signature;
    form_.functions.push_back({"fused"});
    signature.group_size = recipe_.group_size;
    signature.guarded = true;
    for (const Recipe::View& view : recipe_.views) {
      if (!view.fields.empty()) {
        own_.try_emplace(word(parameters_.size()), form_, view, recipe_.width,
                         profile_.wide_accesses);
      }
      parameters_.push_back(word(signature.parameters.size()));
      if (view.in_memory()) signature.parameters.push_back(view.parameter);
    }
    values_ = word(signature.parameters.size());
    signature.parameters.push_back({"values", std::nullopt, DType::opaque, recipe_.value_bytes});
    hal::lay_out(signature);
    for (std::size_t view = 0; view < parameters_.size(); ++view) {
      if (!recipe_.views[view].in_memory()) continue;
      signature.placements[parameters_[view]].alignment = recipe_.views[view].alignment;
    }
    for (const Body* body : recipe_.bodies) {
      const Form& part = body->form;
      importers_.emplace_back(form_, part);
      signature.features.bits |= part.signature.features.bits;
      signature.whole_groups |= part.signature.whole_groups;
      form_.capabilities.insert(form_.capabilities.end(), part.capabilities.begin(),
                                part.capabilities.end());
      form_.extensions.insert(form_.extensions.end(), part.extensions.begin(),
                              part.extensions.end());
    }
  }

  /// Returns how many bytes of values the run takes.
  Word add_run(Builder& b, const Recipe::Run& run, Word first) {
    Word room = 0;
    for (const Recipe::Step& step : run.steps) room += recipe_.room_for(*recipe_.bodies[step.body]);
    const auto add_turn = [&](Builder& in, Id turn) {
      const Id start = in.binary(OpIMul, turn, form_.u32(room));
      Word at = first;
      for (const Recipe::Step& step : run.steps) {
        for (Word element = 0; element < recipe_.width; ++element) {
          add_step(in, {step, element, in.binary(OpIAdd, start, form_.u32(at))});
        }
        at += recipe_.room_for(*recipe_.bodies[step.body]);
      }
    };
    if (run.turns == 1) {
      add_turn(b, form_.u32(0));
      return room;
    }
    Nodes loop;
    const Id before = form_.id_bound();
    Builder(form_, loop).repeat(run.turns, add_turn);
    if (std::uint64_t{form_.id_bound() - before} * run.turns > kMostUnrolled) {
      loop.back().arms[0].back().unroll = Node::Unroll::never;
    }
    for (Node& node : loop) b.append(std::move(node));
    return room * run.turns;
  }

  void add_step(Builder& out, const Place& place) {
    importers_[place.step.body].copy_body(
        out, [&](Builder& b, Instruction& one) -> std::optional<Id> {
          if (one.is(Intrinsic::argument)) redirect_argument(b, one, place);
          if (one.is(Intrinsic::buffer)) return buffer_for(b, one, place);
          if (one.is(Intrinsic::report)) one.operands.push_back(place.values);
          if (one.is(Intrinsic::built_in) &&
              form_.literal_at(one[0]) == word(spv::BuiltIn::GlobalInvocationId)) {
            return b.bitcast(index_for(b, form_.literal_at(one[1]), place), one.type);
          }
          return one.op == OpLoad || one.op == OpStore ? access(b, one, place) : std::nullopt;
        });
  }

  void redirect_argument(Builder& b, Instruction& argument, const Place& place) {
    const Word parameter = form_.literal_at(argument[0]);
    const std::vector<Body::Value>& values = recipe_.bodies[place.step.body]->values;
    const auto value = std::ranges::find(values, parameter, &Body::Value::parameter);
    if (value == values.end()) {
      argument.operands[0] = form_.literal(parameters_[place.step.views[parameter]]);
      return;
    }
    const Id within = b.binary(OpIAdd, argument[1], b.like(argument[1], value->at - value->first));
    argument.operands = {form_.literal(values_), b.binary(OpIAdd, place.values, within)};
  }

  // The start of an own element is in no tree, since no access through it is left.
  Id buffer_for(Builder& b, Instruction& buffer, const Place& place) {
    const Word view = place.step.views[form_.literal_at(buffer[0])];
    buffer.operands[0] = form_.literal(parameters_[view]);
    if (!own_.contains(view)) return b.emit(buffer);
    const Id start = form_.add(buffer);
    starts_[start] = view;
    return start;
  }

  Id index_for(Builder& b, Word axis, const Place& place) {
    Id sum = form_.u32(place.element * place.step.index[axis][0]);
    for (Word along = 0; along < 3; ++along) {
      const Id term = b.binary(OpIMul, index_[along], form_.u32(place.step.index[axis][along]));
      sum = b.binary(OpIAdd, sum, term);
    }
    return sum;
  }

  std::optional<Id> access(Builder& b, const Instruction& one, const Place& place) {
    const auto start = starts_.find(root_of(form_, one[0]));
    if (start == starts_.end()) return std::nullopt;
    OwnElements& own = own_.at(start->second);
    const Instruction& address = form_[one[0]];
    const Word offset = address.is(Intrinsic::step) ? word(form_[address[1]].bits) : 0;
    if (one.op == OpLoad) {
      const Id value = own.get(b, place.element, offset, one.type);
      is_unknown_[value] = true;
      return value;
    }
    const bool hides = profile_.rewrites_floats || !is_unknown(one[1]);
    own.set(b, place.element, offset, one[1], hides ? zero_ : 0);
    return 0;
  }

  // Whether no compiler can know the value. One that could would work out the next command's
  // functions of it ahead of time, and perhaps to other bits than the device does.
  bool is_unknown(Id value) {
    if (const auto found = is_unknown_.find(value); found != is_unknown_.end())
      return found->second;
    const Instruction& made = form_[value];
    const auto unknown = [&](Id operand) { return is_unknown(operand); };
    bool result = false;
    if (made.op == OpLoad) {
      result = form_.type_of(made[0]) == form_.types.address;
    } else if (made.op == OpSelect) {
      result = unknown(made[1]) && unknown(made[2]);
    } else if (made.op == OpCompositeConstruct) {
      result = std::ranges::all_of(made.operands, unknown);
    } else {
      result = made.is(Intrinsic::argument) || std::ranges::any_of(made.operands, unknown);
    }
    return is_unknown_[value] = result;
  }

  const Recipe& recipe_;
  const FusionProfile& profile_;
  Form form_;
  std::deque<Importer> importers_;   ///< By body.
  std::map<Word, OwnElements> own_;  ///< By view.
  Words parameters_;                 ///< By view.
  Word values_ = 0;                  ///< The parameter.
  Id zero_ = 0;
  std::array<Id, 3> index_ = {};
  std::unordered_map<Id, Word> starts_;  ///< Of own elements, with their views.
  std::unordered_map<Id, bool> is_unknown_;
};

}  // namespace

Word Recipe::room_for(const Body& body) const {
  return word(round_up(body.value_bytes, value_alignment));
}

Form fuse(const Recipe& recipe, const FusionProfile& profile) {
  return Fuser(recipe, profile).run();
}

}  // namespace plait::shader
