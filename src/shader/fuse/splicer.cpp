#include "shader/fuse/splicer.hpp"

#include <algorithm>

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr std::uint64_t kMostUnrolled = 1024;  // In instructions.

bool moves_data(const Instruction& one) { return one.op == OpLoad || one.op == OpStore; }

}  // namespace

Splicer::Splicer(Builder& out, const Recipe& recipe, const FusionProfile& profile)
    : recipe_(recipe), profile_(profile), form_(out.form) {
  declare();
  zero_ = out.argument(form_.types.u32, values_, 0);
}

void Splicer::declare() {
  hal::Signature& signature = form_.signature;
  form_.functions.push_back({"fused"});
  signature.group_size = recipe_.group_size;
  signature.guarded = true;
  for (const Recipe::View& view : recipe_.views) {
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
    std::ranges::copy(part.capabilities, std::back_inserter(form_.capabilities));
    std::ranges::copy(part.extensions, std::back_inserter(form_.extensions));
  }
}

Splicer::Work Splicer::begin(Builder& b, Word chain, const std::array<Id, 3>& index, Word width,
                             Word gap) {
  Work work = {recipe_.chains[chain], index, width, gap};
  for (Word view = work.chain.first_view; view < work.chain.end_view; ++view) {
    if (recipe_.views[view].fields.empty()) continue;
    work.own.try_emplace(view, form_, recipe_.views[view], width, gap, profile_.wide_accesses)
        .first->second.load(b, parameters_[view], index);
  }
  return work;
}

void Splicer::finish(Builder& b, Work& work) {
  for (const Recipe::Run& run : work.chain.runs) add_run(b, run, work);
  for (auto& [view, own] : work.own) own.store(b, parameters_[view], work.index);
}

void Splicer::add_run(Builder& b, const Recipe::Run& run, Work& work) {
  Word room = 0;
  for (const Recipe::Step& step : run.steps) room += recipe_.room_for(*recipe_.bodies[step.body]);
  const auto add_turn = [&](Builder& in, Id turn) {
    const Id start = in.binary(OpIMul, turn, form_.u32(room));
    Word at = run.values_at;
    for (const Recipe::Step& step : run.steps) {
      for (Word element = 0; element < work.width; ++element) {
        const Place place = {step, in.binary(OpIAdd, start, form_.u32(at)), &work, element};
        importers_[step.body].copy_body(
            in, [&](Builder& here, Instruction& one) { return redirect(here, one, place); });
      }
      at += recipe_.room_for(*recipe_.bodies[step.body]);
    }
  };
  if (run.turns == 1) return add_turn(b, form_.u32(0));
  Nodes loop;
  const Id before = form_.id_bound();
  Builder(form_, loop).repeat(run.turns, add_turn);
  if (std::uint64_t{form_.id_bound() - before} * run.turns > kMostUnrolled) {
    loop.back().arms[0].back().unroll = Node::Unroll::never;
  }
  for (Node& node : loop) b.append(std::move(node));
}

void Splicer::add_host(Builder& out, const PortRule& rule) {
  const Recipe::Run& run = recipe_.host.value();
  const Place place = {run.steps[0], form_.u32(run.values_at), nullptr};
  const auto& ports = recipe_.ports;
  importers_[place.step.body].copy_body(
      out, [&](Builder& b, Instruction& one) -> std::optional<Id> {
        if (one.is(Intrinsic::buffer)) {
          const auto port =
              std::ranges::find(ports, form_.literal_at(one[0]), &Recipe::Port::parameter);
          if (port != ports.end()) return start_without_memory(one, word(port - ports.begin()));
        }
        const auto start = moves_data(one) ? starts_.find(root_of(form_, one[0])) : starts_.end();
        if (start == starts_.end()) return redirect(b, one, place);
        return rule(b, ports[start->second], one, offset_of(b, one[0]));
      });
}

std::optional<Id> Splicer::redirect(Builder& b, Instruction& one, const Place& place) {
  if (one.is(Intrinsic::argument)) redirect_argument(b, one, place);
  if (one.is(Intrinsic::report)) one.operands.push_back(place.values);
  if (one.is(Intrinsic::buffer)) {
    const Word view = place.step.views[form_.literal_at(one[0])];
    one.operands[0] = form_.literal(parameters_[view]);
    return recipe_.views[view].fields.empty() ? b.emit(one) : start_without_memory(one, view);
  }
  if (place.work == nullptr) return std::nullopt;
  if (one.is(Intrinsic::built_in) &&
      form_.literal_at(one[0]) == word(spv::BuiltIn::GlobalInvocationId)) {
    return b.bitcast(index_for(b, form_.literal_at(one[1]), place), one.type);
  }
  const auto start = moves_data(one) ? starts_.find(root_of(form_, one[0])) : starts_.end();
  if (start == starts_.end()) return std::nullopt;
  return access_own(b, one, place.work->own.at(start->second), place.element);
}

void Splicer::redirect_argument(Builder& b, Instruction& argument, const Place& place) {
  const Word parameter = form_.literal_at(argument[0]);
  const std::vector<Body::Value>& values = recipe_.bodies[place.step.body]->values;
  const auto value = std::ranges::find(values, parameter, &Body::Value::parameter);
  if (value == values.end()) {
    argument.operands[0] = form_.literal(
        parameter == kHiddenZero ? values_ : parameters_[place.step.views[parameter]]);
    return;
  }
  const Id within = b.binary(OpIAdd, argument[1], b.like(argument[1], value->at - value->first));
  argument.operands = {form_.literal(values_), b.binary(OpIAdd, place.values, within)};
}

// It is in no tree, since no access through it is left.
Id Splicer::start_without_memory(const Instruction& buffer, Word meaning) {
  const Id start = form_.add(buffer);
  starts_[start] = meaning;
  return start;
}

Id Splicer::index_for(Builder& b, Word axis, const Place& place) {
  const std::array<Word, 3>& factors = place.step.index[axis];
  Id sum = form_.u32(place.element * place.work->gap * factors[0]);
  for (Word along = 0; along < 3; ++along) {
    sum = b.binary(OpIAdd, sum,
                   b.binary(OpIMul, place.work->index[along], form_.u32(factors[along])));
  }
  return sum;
}

Id Splicer::access_own(Builder& b, const Instruction& one, OwnElements& own, Word element) {
  const Instruction& address = form_[one[0]];
  const Word offset = address.is(Intrinsic::step) ? word(form_[address[1]].bits) : 0;
  if (one.op == OpLoad) {
    const Id value = own.get(b, element, offset, one.type);
    is_unknown_[value] = true;
    return value;
  }
  const bool hides = profile_.rewrites_floats || !is_unknown(one[1]);
  own.set(b, element, offset, one[1], hides ? zero_ : 0);
  return 0;
}

Id Splicer::offset_of(Builder& b, Id address) {
  Id sum = form_.u32(0);
  for (; form_[address].is(Intrinsic::step); address = form_[address][0]) {
    const Instruction& step = form_[address];
    const Id stride = form_.u32(form_.literal_at(step[2]));
    sum = b.binary(OpIAdd, sum, b.binary(OpIMul, b.convert(step[1], form_.types.u32), stride));
  }
  return sum;
}

// Whether no compiler can know the value. One that could would work out the next command's
// functions of it ahead of time, and perhaps to other bits than the device does.
bool Splicer::is_unknown(Id value) {
  if (const auto found = is_unknown_.find(value); found != is_unknown_.end()) return found->second;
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

}  // namespace plait::shader
