// An access that is outside is not made, and a load gives zero. The thread goes on, so barriers and
// subgroup operations still meet.
#include "shader/passes/checks.hpp"

#include <algorithm>

#include "shader/passes/simplify.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

Word array_number(Form& form, Word string) {
  std::vector<std::string>& arrays = form.signature.arrays;
  const auto number = word(std::ranges::find(arrays, form.strings.at(string)) - arrays.begin());
  if (number == arrays.size()) arrays.push_back(form.strings[string]);
  return number;
}

Id make_comparison(Builder& b, const Instruction& check, Bounds bounds) {
  using enum IndexCheck::Operand;
  Form& form = b.form;
  const Id inside = b.binary(OpLogicalOr, is_below_limit(b, check[kIndex], check[kLimit]),
                             b.op(OpLogicalNot, form.types.boolean, {check[kApplies]}));
  if (bounds != Bounds::report || inside == form.boolean(true)) return inside;
  const auto kind = static_cast<Site::Kind>(form.literal_at(check[kKind]));
  const Word subject = form.literal_at(check[kSubject]);
  b.branch(inside, {}, [&](Builder& outside) {
    report(outside, kind,
           form.u32(kind == Site::Kind::named ? array_number(form, subject) : subject),
           check[kDetail], check[kShown]);
  });
  return inside;
}

Id guard_access(Builder& b, Id id, Instruction& one) {
  Id condition = b.form.boolean(true);
  for (Id& operand : one.operands) {
    const Instruction& made = b.form[operand];
    if (!made.is(Intrinsic::only_if)) continue;
    condition = b.binary(OpLogicalAnd, condition, made[1]);
    operand = made[0];
  }
  return condition == b.form.boolean(true) ? id : build_guarded(b, id, condition);
}

}  // namespace

// An index of 32 bits is compared with the halves of a 64-bit count, which is quicker.
Id is_below_limit(Builder& b, Id index, Id limit) {
  Form& form = b.form;
  const Type* type = form.type_of(index);
  const Type* plain = form.types.integer(type->bits);
  const Instruction& count = form[limit];
  const auto offset = count.is(Intrinsic::argument) ? form.constant_at(count[1]) : std::nullopt;
  if (type->bits == 64 || (count.type->bits == 64 && !offset)) {
    return b.compare(OpULessThan, b.convert(index, form.types.u64),
                     b.convert(limit, form.types.u64));
  }
  const Id low = b.convert(limit, plain);
  Id huge = form.boolean(false);
  if (count.type->bits == 64) {
    const Id high = b.argument(plain, form.literal_at(count[0]), word(offset.value_or(0)) + 4);
    huge = b.compare(OpINotEqual, high, form.u32(0));
  }
  if (!type->is_signed) return b.binary(OpLogicalOr, b.compare(OpULessThan, index, low), huge);
  const Id most = form.u32(Word{1} << 31);
  return b.compare(OpULessThan, b.bitcast(index, plain),
                   b.select(huge, most, b.math(GLSLstd450UMin, {low, most})));
}

Id build_check(Builder& builder, IndexCheck check) {
  Form& form = builder.form;
  const Type* type = form.type_of(check.index);
  if (type->bits < 32) {
    check.index = builder.convert(check.index, form.types.integer(32, type->is_signed));
  }
  return builder.intrinsic(
      Intrinsic::inside, form.types.boolean,
      {check.index, check.limit, check.applies != 0 ? check.applies : form.boolean(true),
       form.literal(word(check.kind)), form.literal(check.subject),
       check.detail != 0 ? check.detail : form.u32(0),
       check.shown != 0 ? check.shown : check.index});
}

Id widened(Builder& builder, Id value) {
  const Form& form = builder.form;
  if (!is_narrow_integer(*form.type_of(value))) return value;
  return builder.op(OpUConvert, form.types.u32, {value});
}

Id narrowed(Builder& builder, Id value, const Type* type) {
  return is_narrow_integer(*type) ? builder.convert(value, type) : value;
}

Id build_guarded(Builder& builder, Id access, Id condition) {
  Form& form = builder.form;
  const Type* type = form.type_of(access);
  // A copy runs, so that a rewrite can put the result in the place of the original.
  const Id copy = form.add(Instruction(form[access]));
  Ids results;
  for (Word lane = 0; type != nullptr && lane < type->lanes(); ++lane) {
    const Type* part = is_narrow_integer(*type->scalar()) ? form.types.u32 : type->scalar();
    const bool has_bits = part->is_scalar() || part == form.types.address;
    builder.store(
        results.emplace_back(form.variable(part)),
        has_bits ? form.constant(part, 0) : form.add({.op = OpConstantNull, .type = part}));
  }
  builder.branch(condition, [&](Builder& inside) {
    inside.append({.value = copy});
    for (Word lane = 0; lane < results.size(); ++lane) {
      inside.store(results[lane],
                   widened(inside, results.size() > 1 ? inside.extract(copy, lane) : copy));
    }
  });
  for (Id& result : results) result = narrowed(builder, builder.load(result), type->scalar());
  if (results.size() > 1) return builder.op(OpCompositeConstruct, type, results);
  return results.empty() ? 0 : results[0];
}

void check_indices(Form& form, const Profile& profile, const Options& options) {
  check_buffer_indices(form, profile, options.known.own_buffers);
  check_table_indices(form);
  // A load and a store of one element then share their check.
  forward_values(form, form.entry());
  hoist_checks(form, profile, options);
  forward_values(form, form.entry());
  // The CPU has tested such indices for many groups at once, and fusion wants each access once.
  if (!profile.tests_groups_at_once && !options.keeps_reports) join_checks(form);
  rewrite(form, [&](Builder& builder, Id id, Instruction& one) {
    return one.is(Intrinsic::inside) ? make_comparison(builder, one, options.bounds)
                                     : guard_access(builder, id, one);
  });
  report_from_functions(form, profile);
}

}  // namespace plait::shader
