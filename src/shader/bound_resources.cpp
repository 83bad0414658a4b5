#include "shader/bound_resources.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"

namespace plait::shader {
namespace {

using spv::ImageOperandsShift;

// How many operands stand before the mask of optional ones.
const std::map<Op, std::size_t> kOperandsBeforeMask = {
    {Op::OpImageSampleImplicitLod, 2},
    {Op::OpImageSampleExplicitLod, 2},
    {Op::OpImageSampleDrefImplicitLod, 3},
    {Op::OpImageSampleDrefExplicitLod, 3},
    {Op::OpImageGather, 3},
    {Op::OpImageDrefGather, 3},
    {Op::OpImageFetch, 2},
    {Op::OpImageRead, 2},
    {Op::OpImageWrite, 3},
    {Op::OpImageQuerySizeLod, 2},
    {Op::OpImageQuerySize, 1},
    {Op::OpImageQueryLevels, 1},
    {Op::OpImageQuerySamples, 1},
};

}  // namespace

// A variable has the sources of all that is ever stored in it.
Sources::Sources(const Form& form) {
  bool again = true;
  const auto inherit = [&](Id heir, Id from) {
    const std::set<Word>& given = of(from);
    std::set<Word>& own = sources_[heir];
    const std::size_t before = own.size();
    if (heir != from) own.insert(given.begin(), given.end());
    return own.size() != before;
  };
  const auto visit = [&](Id id, const Instruction& instruction) {
    const bool stores = instruction.op == Op::OpStore;
    const Type* held = stores ? form.type_of(instruction[1]) : instruction.type;
    if (held == nullptr || held->kind < Type::Kind::address) return;
    if (instruction.is(Intrinsic::buffer) || instruction.is(Intrinsic::object)) {
      sources_[id] = {form.literal_at(instruction[0])};
    } else if (instruction.is(Intrinsic::step)) {
      inherit(id, instruction[0]);
    } else if (instruction.op == Op::OpSelect) {
      inherit(id, instruction[1]);
      inherit(id, instruction[2]);
    } else if (stores) {
      again |= inherit(root_of(form, instruction[0]), instruction[1]);
    } else if (instruction.op == Op::OpLoad) {
      inherit(id, root_of(form, instruction[0]));
    }
  };
  while (std::exchange(again, false)) for_each_instruction(form, visit);
}

const std::set<Word>& Sources::of(Id id) const {
  static const std::set<Word> kNone;
  const auto found = sources_.find(id);
  return found != sources_.end() ? found->second : kNone;
}

bool has_one_root(const Form& form, Id id) {
  return form.type_of(id) == form.types.address && form[root_of(form, id)].is(Intrinsic::buffer);
}

bool is_device_access(const Form& form, const Instruction& instruction) {
  const Op op = instruction.op;
  return (op == Op::OpLoad || op == Op::OpStore || is_atomic(op)) &&
         form.type_of(instruction[0]) == form.types.address;
}

const Type* accessed_type(const Form& form, const Instruction& access) {
  return access.type != nullptr ? access.type : form.type_of(access.operands.back());
}

Word alignment_in(const Form& form, const Instruction& access, Word parameter) {
  if (!has_one_root(form, access[0])) return access.alignment;
  const Word of_view = form.signature.placements.at(parameter).alignment;
  return std::max(access.alignment, alignment_of(form, access[0], of_view));
}

bool is_image_operation(Op op) { return kOperandsBeforeMask.contains(op); }

Id texture_in(const Form& form, Id id) {
  while (form[id].op == Op::OpSampledImage || form[id].op == Op::OpImage) id = form[id][0];
  return id;
}

ImageOptions::ImageOptions(const Form& form, const Instruction& operation) {
  std::size_t at = kOperandsBeforeMask.at(operation.op);
  if (at >= operation.operands.size()) return;
  for (Word mask = form.literal_at(operation[at++]); mask != 0; mask &= mask - 1) {
    const auto which = static_cast<ImageOperandsShift>(std::countr_zero(mask));
    if (which > ImageOperandsShift::MinLod) break;
    places_[which] = at;
    at += which == ImageOperandsShift::Grad ? 2 : 1;
  }
}

std::size_t ImageOptions::find(ImageOperandsShift which) const {
  const auto found = places_.find(which);
  return found != places_.end() ? found->second : 0;
}

std::size_t ImageOptions::offset() const {
  return find(ImageOperandsShift::ConstOffset) + find(ImageOperandsShift::Offset);
}

const hal::Varying& varying_at(const std::vector<hal::Varying>& varyings, Word location) {
  const auto found = std::ranges::find(varyings, location, &hal::Varying::location);
  if (found == varyings.end()) fail(Errc::compile_failed, "no varying is at {}", location);
  return *found;
}

}  // namespace plait::shader
