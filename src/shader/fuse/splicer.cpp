#include "shader/fuse/splicer.hpp"

#include <algorithm>
#include <iterator>

namespace plait::shader {
namespace {

using enum spv::Op;

// In instructions.
constexpr std::size_t kShortLoop = 256, kMostUnrolled = 8192, kWorkOfValue = 32;

bool moves_data(const Instruction& one) { return one.op == OpLoad || one.op == OpStore; }

}  // namespace

Splicer::Splicer(Builder& out, const Recipe& recipe, const FusionProfile& profile, PortRule at_port)
    : recipe_(recipe), profile_(profile), at_port_(at_port), form_(out.form) {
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
  Builder(form_, loop).repeat(run.turns, add_turn);
  loop.back().arms[0].back().unroll = unrolling_of(run, work.width, room);
  for (Node& node : loop) b.append(std::move(node));
}

Node::Unroll Splicer::unrolling_of(const Recipe::Run& run, Word width, Word room) const {
  std::size_t turn = 0;
  for (const Recipe::Step& step : run.steps) turn += recipe_.bodies[step.body]->arithmetic * width;
  if (profile_.has_slow_values && turn < room / 4 * kWorkOfValue &&
      turn * run.turns <= kMostUnrolled) {
    return Node::Unroll::always;
  }
  return turn <= kShortLoop / 8 || turn * run.turns <= kShortLoop ? Node::Unroll::unspecified
                                                                  : Node::Unroll::never;
}

void Splicer::add_host(Builder& out) {
  const Recipe::Run& run = recipe_.host.value();
  const Place place = {run.steps[0], form_.u32(run.values_at), nullptr};
  importers_[place.step.body].copy_body(
      out, [&](Builder& b, Instruction& one) { return redirect(b, one, place); });
}

std::optional<Id> Splicer::redirect(Builder& b, Instruction& one, const Place& place) {
  if (one.is(Intrinsic::argument)) redirect_argument(b, one, place);
  if (one.is(Intrinsic::report)) one.operands.push_back(place.values);
  if (one.is(Intrinsic::buffer)) return buffer_for(b, one, place);
  const Id start = moves_data(one) ? root_of(form_, one[0]) : 0;
  if (const auto port = port_starts_.find(start); port != port_starts_.end()) {
    const Recipe::Port& found = *port->second;
    return at_port_(b, *this, found, one, offset_of(b, one[0]));
  }
  if (place.work == nullptr) return std::nullopt;
  if (one.is(Intrinsic::built_in) &&
      form_.literal_at(one[0]) == word(spv::BuiltIn::GlobalInvocationId)) {
    return b.bitcast(index_for(b, form_.literal_at(one[1]), place), one.type);
  }
  const auto own = own_starts_.find(start);
  if (own == own_starts_.end()) return std::nullopt;
  return access_own(b, one, place.work->own.at(own->second), place.element);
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

// The start of a port or of an own element is in no tree, since no access through it is left.
Id Splicer::buffer_for(Builder& b, Instruction& buffer, const Place& place) {
  const Word parameter = form_.literal_at(buffer[0]), view = place.step.views[parameter];
  const auto port =
      std::ranges::find(recipe_.ports, recipe_.host ? parameter : view, &Recipe::Port::buffer);
  const bool is_port = port != recipe_.ports.end() && (!recipe_.host || place.work == nullptr);
  if (is_port) return port_starts_.emplace(form_.add(buffer), &*port).first->first;
  if (!recipe_.views[view].fields.empty())
    return own_starts_.emplace(form_.add(buffer), view).first->first;
  buffer.operands[0] = form_.literal(parameters_[view]);
  return b.emit(buffer);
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
