// Checked mode. An access that is outside its buffer is not made, a load gives zero, and the first
// thread to meet one fills in the report.
#include <algorithm>
#include <set>
#include <unordered_map>

#include "shader/builder.hpp"
#include "shader/checked.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

/// One condition for an access to be made, and what to report if it fails.
struct Check {
  Id inside = 0;
  Site::Kind kind = Site::Kind::element;
  Word parameter = 0, detail = 0;
  Id index = 0;  ///< Of any integer type.
};

using Steps = std::vector<const Instruction*>;

/// Takes the steps off `address`, and adds them to `steps`, the last one first.
Id take_steps(const Form& form, Id address, Steps& steps) {
  for (; form[address].is(Intrinsic::step); address = form[address][0])
    steps.push_back(&form[address]);
  return address;
}

Id no_offset(Form& form) { return form.constant(form.types.integer(64, true), 0); }

Id offset_after(Builder& b, Id offset, const Steps& steps) {
  for (const Instruction* step : steps) {
    const Id index = b.convert((*step)[1], b.form.type_of(offset));
    offset = b.binary(OpIAdd, offset,
                      b.binary(OpIMul, index, b.like(offset, b.form.literal_at((*step)[2]))));
  }
  return offset;
}

/// The buffer that an address lies in, and how many bytes past its start.
struct Origin {
  Id parameter = 0, offset = 0;
};

/// Gives each variable that holds an address two more, which hold the origin of that address.
class Origins {
 public:
  explicit Origins(Form& form) : form_(form) {
    for_each_instruction(form, form.entry().body, [&](Id, const Instruction& one) {
      if (one.op == OpStore && holds_address(one[0])) note_buffers(one[1]);
    });
  }

  /// Call it on each load and store, in the order of the program.
  void follow(Builder& b, Id id, const Instruction& access) {
    if (!holds_address(access[0])) return;
    const Origin places = places_for(b, access[0]);
    if (access.op == OpLoad) {
      loaded_[id] = {b.load(places.parameter), b.load(places.offset)};
      return;
    }
    const Origin origin = of(b, access[1]);
    b.store(places.parameter, origin.parameter);
    b.store(places.offset, origin.offset);
  }

  Origin of(Builder& b, Id address) {
    Steps steps;
    const Id start = take_steps(form_, address, steps);
    const Instruction& root = form_[start];
    Origin origin = {form_.u32(root.is(Intrinsic::buffer) ? form_.literal_at(root[0]) : kNoBuffer),
                     no_offset(form_)};
    if (const auto found = loaded_.find(start); found != loaded_.end()) origin = found->second;
    if (root.op == OpSelect) {
      const Origin yes = of(b, root[1]), no = of(b, root[2]);
      origin = {b.select(root[0], yes.parameter, no.parameter),
                b.select(root[0], yes.offset, no.offset)};
    }
    return {origin.parameter, offset_after(b, origin.offset, steps)};
  }

  /// The dense buffers that a variable can point into.
  const std::set<Word>& kept() const { return kept_; }

 private:
  static constexpr Word kNoBuffer = ~Word{0};

  bool holds_address(Id pointer) const {
    const Instruction& root = form_[root_of(form_, pointer)];
    return root.op == OpVariable && root.type->storage == StorageClass::Function &&
           form_.type_of(pointer)->element == form_.types.address;
  }

  void note_buffers(Id address) {
    const Instruction& root = form_[root_of(form_, address)];
    for (std::size_t side = 1; root.op == OpSelect && side <= 2; ++side) note_buffers(root[side]);
    if (!root.is(Intrinsic::buffer)) return;
    const Word parameter = form_.literal_at(root[0]);
    const Parameter& buffer = form_.signature.parameters.at(parameter);
    if (buffer.rank == 0 && buffer.size != 0) kept_.insert(parameter);
  }

  Origin places_for(Builder& b, Id pointer) {
    const Id variable = root_of(form_, pointer);
    const auto beside = [&](Id& twin, const Type* type) {
      const Word count = form_.type_of(variable)->element->count;
      if (twin == 0)
        twin = form_.variable(pointer == variable ? type : form_.types.array(type, count));
      return pointer == variable ? twin : b.chain(twin, form_[pointer][1]);
    };
    Origin& twins = twins_[variable];
    return {beside(twins.parameter, form_.types.u32),
            beside(twins.offset, form_.type_of(no_offset(form_)))};
  }

  Form& form_;
  std::set<Word> kept_;
  std::unordered_map<Id, Origin> twins_, loaded_;
};

class IndexChecker {
 public:
  IndexChecker(Form& form, Bounds bounds) : form_(form), origins_(form), bounds_(bounds) {}

  void run() {
    rewrite(form_, form_.entry(), [&](Builder& builder, Id id, Instruction& one) {
      if (one.op != OpLoad && one.op != OpStore && !is_atomic(one.op)) return id;
      if (!is_atomic(one.op)) origins_.follow(builder, id, one);
      if (form_.type_of(one[0]) != form_.types.address) return id;
      const Type* moved = one.type != nullptr ? one.type : form_.type_of(one.operands.back());
      const std::vector<Check> checks = checks_of(builder, one[0], moved->bytes());
      return checks.empty() ? id : guard(builder, id, checks);
    });
  }

 private:
  // Whether `index` is below the buffer's count over `divisor`. An index of 32 bits takes no wider
  // arithmetic, which a device may lack.
  Id is_below_count(Builder& b, Id index, Word parameter, Word divisor) {
    constexpr Word kCount = offsetof(hal::BufferArgument, count);
    const Type* type = form_.type_of(index);
    const Type* wide = type->bits == 64 ? form_.types.u64 : form_.types.u32;
    const Id count = b.argument(wide, parameter, kCount);
    Id below = b.compare(OpULessThan, b.convert(index, wide),
                         b.binary(OpUDiv, count, b.like(count, divisor)));
    if (type->bits == 64) return below;
    const Id huge = b.compare(OpINotEqual, b.argument(wide, parameter, kCount + 4), form_.u32(0));
    below = b.binary(OpLogicalOr, below, huge);
    if (!type->is_signed) return below;
    return b.binary(OpLogicalAnd, below, b.compare(OpSGreaterThanEqual, index, b.like(index, 0)));
  }

  // A tensor's offset is a sum of products, each of a stride and the index along one axis.
  void find_axes(Builder& b, Id offset, std::vector<Check>& checks) {
    const Instruction& made = form_[offset];
    if (made.op == OpIAdd || made.op == OpIMul || made.op == OpBitcast) {
      for (const Id operand : made.operands) find_axes(b, operand, checks);
    }
    if (!made.is(Intrinsic::axis)) return;
    const Instruction& extent = form_[made[1]];
    const auto at = extent.is(Intrinsic::argument) ? form_.constant_at(extent[1]) : std::nullopt;
    const Word axis = word((at.value_or(16) - sizeof(hal::BufferArgument)) / sizeof(std::int64_t));
    const Id index = form_.type_of(made.operands.back())->bits > made.type->bits
                         ? made.operands.back()
                         : made[0];
    const Id inside = b.compare(OpULessThan, index, b.convert(made[1], form_.type_of(index)));
    checks.push_back({inside, Site::Kind::axis, 0, axis, index});
  }

  std::vector<Check> checks_in(Builder& b, Word parameter, const Steps& steps, Word bytes) {
    const Parameter& buffer = form_.signature.parameters.at(parameter);
    std::vector<Check> checks;
    if (buffer.size == 0) return checks;
    if (buffer.rank != 0) {
      if (!steps.empty()) find_axes(b, (*steps.back())[1], checks);
      for (Check& check : checks) check.parameter = parameter;
      return checks;
    }
    if (!steps.empty() && form_.literal_at((*steps.back())[3]) == kElements) {
      const Id index = (*steps.back())[1];
      if (buffer.size != 1 || buffer.dtype != DType::opaque) {
        return {{is_below_count(b, index, parameter, 1), Site::Kind::element, parameter, 0, index}};
      }
      const Word stride = form_.literal_at((*steps.back())[2]);
      const Id place = b.binary(OpIMul, b.convert(index, form_.types.u32), form_.u32(stride));
      return {{is_below_count(b, index, parameter, stride), Site::Kind::bytes, parameter, stride,
               place}};
    }
    return {check_offset(b, parameter, offset_after(b, no_offset(form_), steps), bytes)};
  }

  // Through a pointer, the first and the last byte each have to be in an element.
  Check check_offset(Builder& b, Word parameter, Id offset, Word bytes) {
    const Parameter& buffer = form_.signature.parameters.at(parameter);
    const Type* wide = form_.type_of(offset);
    const Id size = form_.constant(wide, buffer.size);
    const Id last =
        b.binary(OpSDiv, b.binary(OpIAdd, offset, form_.constant(wide, bytes - 1)), size);
    const Id before = b.compare(OpSLessThan, offset, form_.constant(wide, 0));
    const Id first =
        b.binary(OpSDiv, b.binary(OpISub, offset, form_.constant(wide, buffer.size - 1)), size);
    const Id index = b.select(before, first, last);
    return {
        is_below_count(b, index, parameter, 1),
        buffer.dtype == DType::opaque && buffer.size == 1 ? Site::Kind::bytes : Site::Kind::element,
        parameter, 1, index};
  }

  /// `steps` lead from `address` to the access, the last one first.
  std::vector<Check> checks_of(Builder& b, Id address, Word bytes, Steps steps = {}) {
    address = take_steps(form_, address, steps);
    const Instruction& root = form_[address];
    if (root.is(Intrinsic::buffer)) return checks_in(b, form_.literal_at(root[0]), steps, bytes);
    std::vector<Check> checks;
    if (root.op == OpLoad) {
      const Origin origin = origins_.of(b, address);
      const Id offset = offset_after(b, origin.offset, steps);
      for (const Word parameter : origins_.kept()) {
        Check& check = checks.emplace_back(check_offset(b, parameter, offset, bytes));
        const Id other = b.compare(OpINotEqual, origin.parameter, form_.u32(parameter));
        check.inside = b.binary(OpLogicalOr, check.inside, other);
      }
    }
    for (std::size_t side = 1; root.op == OpSelect && side <= 2; ++side) {
      const Id other = side == 1 ? b.op(OpLogicalNot, form_.types.boolean, {root[0]}) : root[0];
      for (Check check : checks_of(b, root[side], bytes, steps)) {
        check.inside = b.binary(OpLogicalOr, check.inside, other);
        checks.push_back(check);
      }
    }
    return checks;
  }

  Id guard(Builder& b, Id access, const std::vector<Check>& checks) {
    const Type* type = form_.type_of(access);
    Ids results;
    for (Word lane = 0; type != nullptr && lane < type->lanes(); ++lane) {
      b.store(results.emplace_back(form_.variable(type->scalar())),
              form_.constant(type->scalar(), 0));
    }
    Id inside = form_.boolean(true);
    for (const Check& check : checks) inside = b.binary(OpLogicalAnd, inside, check.inside);
    b.branch(
        inside,
        [&](Builder& yes) {
          yes.append({.value = access});
          for (Word lane = 0; lane < results.size(); ++lane) {
            yes.store(results[lane], type->is_composite() ? yes.extract(access, lane) : access);
          }
        },
        [&](Builder& no) {
          if (bounds_ != Bounds::report) return;
          for (const Check& check : checks) {
            no.branch(check.inside, {}, [&](Builder& outside) {
              report(outside, check.kind, form_.u32(check.parameter), form_.u32(check.detail),
                     check.index);
            });
          }
        });
    for (Id& result : results) result = b.load(result);
    if (results.size() > 1) return b.op(OpCompositeConstruct, type, results);
    return results.empty() ? 0 : results[0];
  }

  Form& form_;
  Origins origins_;
  Bounds bounds_;
};

}  // namespace

void check_indices(Form& form, Bounds bounds) { IndexChecker(form, bounds).run(); }

}  // namespace plait::shader
