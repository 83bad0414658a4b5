#include "shader/access.hpp"

#include <algorithm>
#include <iterator>

namespace plait::shader {
namespace {

using enum spv::Op;
using AffineTerm = Affine::Term;

constexpr std::size_t kMostAffineTerms = 32;
constexpr std::size_t kMostScales = 6;

std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
  return std::int64_t(std::uint64_t(a) * std::uint64_t(b));
}

// Joins like terms, in arithmetic of `width` bits.
Affine in_normal_form(Affine sum, Word width, const std::array<Word, 3>& group_size) {
  using Kind = Coordinate::Kind;
  std::map<std::pair<Coordinate, Ids>, std::uint64_t> factors;
  for (const AffineTerm& term : sum.terms) factors[{term.coordinate, term.scales}] += term.factor;
  for (auto& [key, factor] : factors) {
    const auto& [coordinate, scales] = key;
    if (coordinate.kind != Kind::local) continue;
    const auto group = factors.find({{Kind::group, coordinate.which}, scales});
    if (group == factors.end() ||
        wrapped(group->second - factor * group_size.at(coordinate.which), width) != 0) {
      continue;
    }
    factors[{{Kind::global, coordinate.which}, scales}] += std::exchange(factor, 0);
    group->second = 0;
  }
  sum.terms.clear();
  for (const auto& [key, factor] : factors) {
    const std::int64_t kept = wrapped(factor, width);
    if (kept != 0) sum.terms.push_back({key.first, key.second, kept});
  }
  sum.bits = std::min(sum.bits, width);
  return sum;
}

std::optional<Affine> affine_product(const Affine& left, const Affine& right) {
  Affine result = {.bits = std::min(left.bits, right.bits)};
  for (const AffineTerm& a : left.terms) {
    for (const AffineTerm& b : right.terms) {
      if (a.coordinate != Coordinate() && b.coordinate != Coordinate()) return std::nullopt;
      AffineTerm term = {
          std::max(a.coordinate, b.coordinate), {}, wrapping_product(a.factor, b.factor)};
      std::ranges::merge(a.scales, b.scales, std::back_inserter(term.scales));
      if (term.scales.size() > kMostScales) return std::nullopt;
      result.terms.push_back(std::move(term));
    }
  }
  return result;
}

std::optional<Affine> affine_built_in(spv::BuiltIn which, Word axis,
                                      const std::array<Word, 3>& size) {
  using Kind = Coordinate::Kind;
  Affine result;
  const auto add_local = [&](Word along, std::int64_t factor) {
    if (size.at(along) != 1) result.terms.push_back({{Kind::local, along}, {}, factor});
  };
  if (which == spv::BuiltIn::GlobalInvocationId) {
    result.terms.push_back({{Kind::global, axis}});
  } else if (which == spv::BuiltIn::WorkgroupId) {
    result.terms.push_back({{size.at(axis) == 1 ? Kind::global : Kind::group, axis}});
  } else if (which == spv::BuiltIn::LocalInvocationId) {
    add_local(axis, 1);
  } else if (which == spv::BuiltIn::LocalInvocationIndex) {
    add_local(0, 1);
    add_local(1, size[0]);
    add_local(2, std::int64_t{size[0]} * size[1]);
  } else {
    return std::nullopt;
  }
  return result;
}

bool is_lone_coordinate(const Affine& value) {
  return value.terms.size() == 1 && value.terms[0].factor == 1 && value.terms[0].scales.empty() &&
         value.terms[0].coordinate != Coordinate();
}

}  // namespace

std::optional<Word> Affine::global_axis() const {
  if (!is_lone_coordinate(*this) || bits < 32) return std::nullopt;
  const Coordinate& only = terms[0].coordinate;
  return only.kind == Coordinate::Kind::global ? std::optional(only.which) : std::nullopt;
}

Route route_to(const Form& form, Id address, Route rest) {
  for (; form[address].is(Intrinsic::step); address = form[address][0]) {
    const Instruction& step = form[address];
    const Word stride = form.literal_at(step[2]), count = form.literal_at(step[3]);
    const Type& type = *form.type_of(step[1]);
    const auto index = form.constant_at(step[1]);
    const std::int64_t number =
        type.is_signed ? wrapped(index.value_or(0), type.bits) : std::int64_t(index.value_or(0));
    if (count != 0 && count != kElements) {
      rest.arrays.insert(rest.arrays.begin(), &step);
      rest.within += std::int64_t{count - 1} * stride;
    } else if (count == 0 && index && number == std::int32_t(number) && stride <= 1U << 24) {
      rest.constant += number * stride;
    } else {
      rest.open.insert(rest.open.begin(), &step);
    }
  }
  rest.root = address;
  return rest;
}

Word bytes_touched(const Form& form, const Instruction& access) {
  if (access.op != OpLoad && access.op != OpStore && !is_atomic(access.op)) return 0;
  return (access.type != nullptr ? access.type : form.type_of(access.operands.back()))->bytes();
}

AccessAnalysis::AccessAnalysis(const Form& form)
    : form_(form), values_(form, form.entry()), uses_(form.signature.parameters.size()) {
  for_each_instruction(form, form.entry().body, [&](Id id, const Instruction& one) {
    for (std::size_t at = 0; at < one.operands.size(); ++at) {
      // Constants, and what variables hold, are in no tree.
      const Type* type = form.type_of(one[at]);
      if (type != nullptr && type->is_integer()) remember(one[at]);
      if (type == form.types.address && !one.is(Intrinsic::step)) note_use(id, at);
    }
    if (one.type != nullptr && one.type->is_integer()) remember(id);
  });
}

const std::optional<Affine>& AccessAnalysis::affine(Id value) const {
  return affines_.at(values_.source(value));
}

const std::optional<Affine>& AccessAnalysis::remember(Id value) {
  value = values_.source(value);
  if (const auto found = affines_.find(value); found != affines_.end()) return found->second;
  std::optional<Affine> result = find_affine(value);
  if (result) {
    result = in_normal_form(*result, values_[value].type->bits, form_.signature.group_size);
    if (result->terms.size() > kMostAffineTerms) result.reset();
  }
  return affines_[value] = std::move(result);
}

std::optional<Affine> AccessAnalysis::find_affine(Id id) {
  const Sum sum = values_.sum(id);
  if (sum == Sum{.terms = {{id, 1}}}) return affine_leaf(id);
  Affine result = {.terms = {{.factor = sum.constant}}};
  for (const auto& [value, factor] : sum.terms) {
    const std::optional<Affine>& part = remember(value);
    if (!part) return std::nullopt;
    result.bits = std::min(result.bits, part->bits);
    for (const AffineTerm& term : part->terms) {
      result.terms.push_back({term.coordinate, term.scales, wrapping_product(term.factor, factor)});
    }
  }
  return result;
}

std::optional<Affine> AccessAnalysis::affine_leaf(Id id) {
  const Instruction& one = values_[id];
  if (one.op == OpIMul) {
    const std::optional<Affine>&left = remember(one[0]), &right = remember(one[1]);
    if (left && right) {
      if (auto product = affine_product(*left, *right)) return product;
    }
  }
  if (values_.shared(id) == Shared::dispatch) {
    if (one.is(Intrinsic::argument)) {
      id = arguments_.try_emplace({one.type, one.operands}, id).first->second;
    }
    return Affine{.terms = {{.scales = {id}}}};
  }
  if (one.is(Intrinsic::built_in)) {
    return affine_built_in(spv::BuiltIn{form_.literal_at(one[0])}, form_.literal_at(one[1]),
                           form_.signature.group_size);
  }
  if (one.op == OpUConvert || one.op == OpSConvert) {
    std::optional<Affine> result = remember(one[0]);
    const bool whole = result && result->bits >= values_[values_.source(one[0])].type->bits;
    if (whole && result->bits >= 32 && is_lone_coordinate(*result)) result->bits = 64;
    return result;
  }
  if (one.op != OpPhi) return std::nullopt;
  // A counter starts at an affine value, and every turn adds the same to it.
  const Values::Carried& turns = values_.carried(id);
  Sum step = values_.sum(turns.next);
  step.add({.terms = {{id, 1}}}, -1, one.type->bits);
  const bool steady = std::ranges::all_of(step.terms, [&](const Sum::Term& term) {
    return values_.shared(term.first) == Shared::dispatch;
  });
  if (!steady || !remember(turns.first)) return std::nullopt;
  return Affine{.terms = {{{Coordinate::Kind::counter, id}}}};
}

// A tensor's offset is the sum of each index times its stride, which is an argument.
std::vector<Affine> AccessAnalysis::indices_of(const Instruction& access, Word parameter) const {
  const Parameter& buffer = form_.signature.parameters[parameter];
  const Route route = route_to(form_, access[0]);
  const Word bytes = bytes_touched(form_, access);
  if (bytes == 0 || route.open.size() > 1 || route.constant < 0 ||
      route.end(bytes) > std::int64_t(buffer.size)) {
    return {};
  }
  if (route.open.empty()) return std::vector<Affine>(std::max<std::size_t>(buffer.rank, 1));
  const Instruction& step = *route.open[0];
  std::optional<Affine> offset = affine(step[1]);
  if (!offset || form_.literal_at(step[2]) != buffer.size) return {};
  const bool whole = offset->bits >= std::max(form_.type_of(step[1])->bits, 32U);
  if (buffer.rank == 0) {
    if (whole && is_lone_coordinate(*offset)) offset->bits = 64;
    return {*offset};
  }
  std::vector<Affine> indices(buffer.rank, {.bits = whole ? 64 : offset->bits});
  const std::size_t strides = sizeof(hal::BufferArgument) + buffer.rank * sizeof(std::int64_t);
  for (AffineTerm term : offset->terms) {
    const auto stride = std::ranges::find_if(term.scales, [&](Id scale) {
      const Instruction& made = values_[scale];
      return made.is(Intrinsic::argument) && form_.literal_at(made[0]) == parameter &&
             form_.constant_at(made[1]).value_or(0) >= strides;
    });
    if (stride == term.scales.end()) return {};
    const std::size_t axis = (form_[values_[*stride][1]].bits - strides) / sizeof(std::int64_t);
    term.scales.erase(stride);
    indices.at(axis).terms.push_back(std::move(term));
  }
  for (Affine& index : indices) {
    if (!index.terms.empty() && !is_lone_coordinate(index)) index.bits = offset->bits;
    std::ranges::sort(index.terms);
  }
  return indices;
}

void AccessAnalysis::note_use(Id id, std::size_t operand) {
  const Instruction& one = form_[id];
  const Instruction& root = form_[root_of(form_, one[operand])];
  if (!root.is(Intrinsic::buffer)) return;
  const Word parameter = form_.literal_at(root[0]);
  BufferUse& use = uses_.at(parameter);
  if (operand != 0 || bytes_touched(form_, one) == 0) {
    use.reach = Reach::anything;
    use.reads = true;
    use.writes |= form_.signature.parameters[parameter].access != Access::read;
    use.axes.clear();
    return;
  }
  use.reads |= one.op != OpStore;
  use.writes |= one.op != OpLoad;
  use.atomic |= is_atomic(one.op);
  const Touch& touch = use.touches.emplace_back(Touch{id, indices_of(one, parameter)});

  std::vector<Word> axes;
  for (const Affine& index : touch.indices) {
    if (const auto axis = index.global_axis(); axis && index.bits == 64) axes.push_back(*axis);
  }
  Reach reach = touch.indices.empty() ? Reach::anything : Reach::affine;
  if (!axes.empty() && axes.size() == touch.indices.size() &&
      (use.reach == Reach::nothing || use.axes == axes)) {
    reach = Reach::own_element;
  }
  use.reach = std::max(use.reach, reach);
  use.axes = use.reach == Reach::own_element ? axes : std::vector<Word>();
}

}  // namespace plait::shader
