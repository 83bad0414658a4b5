#include "shader/fuse/own_indices.hpp"

#include <algorithm>

#include "shader/access.hpp"
#include "shader/fuse/body.hpp"

namespace plait::shader {
namespace {

std::optional<IndexTerm::Scale> scale_of(const Values& values, Id id) {
  const Instruction& made = values[id];
  if (made.op == Op::OpBitcast && values[made[0]].type->is_integer()) {
    return scale_of(values, made[0]);
  }
  if (!made.is(Intrinsic::argument) || made.type->bits != 32) return std::nullopt;
  const Instruction& offset = values[made[1]];
  if (offset.op != Op::OpConstant) return std::nullopt;
  return IndexTerm::Scale{word(values[made[0]].bits), word(offset.bits)};
}

// An offset that is an argument is left out. It tends to change with each submission, and the fused
// kernel would depend on it.
std::optional<IndexTerm> term_of(const Values& values, const Affine::Term& term) {
  const Coordinate::Kind kind = term.coordinate.kind;
  IndexTerm result = {.factor = term.factor};
  if (kind == Coordinate::Kind::none && term.scales.empty()) return result;
  if (kind != Coordinate::Kind::global) return std::nullopt;
  result.axis = term.coordinate.which;
  for (const Id id : term.scales) {
    const auto scale = scale_of(values, id);
    if (!scale) return std::nullopt;
    result.scales.push_back(*scale);
  }
  return result;
}

std::optional<OwnIndex> own_index_of(const Values& values, const BufferUse& use) {
  if (use.reach == Reach::nothing || use.reach == Reach::anything) return std::nullopt;
  const std::vector<Affine>& indices = use.touches.front().indices;
  const auto is_alike = [&](const Touch& touch) {
    const auto is_wide = [](const Affine& index) { return index.bits >= 32; };
    return std::ranges::all_of(touch.indices, is_wide) &&
           std::ranges::equal(touch.indices, indices, {}, &Affine::terms, &Affine::terms);
  };
  if (indices.empty() || !std::ranges::all_of(use.touches, is_alike)) return std::nullopt;
  OwnIndex result;
  for (const Affine& index : indices) {
    std::vector<IndexTerm>& sum = result.emplace_back();
    for (const Affine::Term& term : index.terms) {
      auto known = term_of(values, term);
      if (!known) return std::nullopt;
      sum.push_back(std::move(*known));
    }
  }
  return result;
}

}  // namespace

std::map<Word, OwnIndex> find_own_indices(const Form& form) {
  const AccessAnalysis analysis(form);
  std::map<Word, OwnIndex> found;
  for (Word parameter = 0; parameter < form.signature.parameters.size(); ++parameter) {
    auto index = own_index_of(analysis.values(), analysis.use_of(parameter));
    if (index && has_fixed_fields(form, parameter)) found[parameter] = std::move(*index);
  }
  return found;
}

}  // namespace plait::shader
