#include "compiler/wgsl/atomics.hpp"

#include <algorithm>

namespace plait::compiler::wgsl_text {
namespace {

struct Update {
  const char* built_in;  ///< Null if WGSL has none.
  const char* formula;   ///< Of the old value and the operand.
  enum class Sign : std::uint8_t { either, is_signed, is_unsigned } sign = Sign::either;
};

const std::map<Op, Update> kUpdates = {
    {Op::OpAtomicExchange, {"atomicExchange", "{1}"}},
    {Op::OpAtomicCompareExchange, {nullptr, "{1}"}},
    {Op::OpAtomicIIncrement, {"atomicAdd", "{} + {}"}},
    {Op::OpAtomicIDecrement, {"atomicSub", "{} - {}"}},
    {Op::OpAtomicIAdd, {"atomicAdd", "{} + {}"}},
    {Op::OpAtomicISub, {"atomicSub", "{} - {}"}},
    {Op::OpAtomicSMin, {"atomicMin", "min({}, {})", Update::Sign::is_signed}},
    {Op::OpAtomicSMax, {"atomicMax", "max({}, {})", Update::Sign::is_signed}},
    {Op::OpAtomicUMin, {"atomicMin", "min({}, {})", Update::Sign::is_unsigned}},
    {Op::OpAtomicUMax, {"atomicMax", "max({}, {})", Update::Sign::is_unsigned}},
    {Op::OpAtomicAnd, {"atomicAnd", "{} & {}"}},
    {Op::OpAtomicOr, {"atomicOr", "{} | {}"}},
    {Op::OpAtomicXor, {"atomicXor", "{} ^ {}"}},
    {Op::OpAtomicFAddEXT, {nullptr, "{} + {}"}},
    {Op::OpAtomicFMinEXT, {nullptr, "min({}, {})"}},
    {Op::OpAtomicFMaxEXT, {nullptr, "max({}, {})"}},
};

std::string atomic_operand(Code& code, const Instruction& atomic) {
  if (atomic.op == Op::OpAtomicCompareExchange) return code.value(atomic[4]);
  return atomic.operands.size() > 3 ? code.value(atomic[3]) : integer_literal(atomic.type->bits, 1);
}

std::string updated(Code& code, const Instruction& atomic, const Update& update,
                    const std::string& old) {
  const Cell view = {atomic.type->bits, update.sign == Update::Sign::is_signed};
  const std::string left = view.wrap(old), right = view.wrap(atomic_operand(code, atomic));
  return view.unwrap(vformat_text(update.formula, fmt::make_format_args(left, right)));
}

}  // namespace

void Cell::admit(Op op, const Type* scalar) {
  bits = std::max({bits, Word{32}, scalar->bits});
  is_signed |= op == Op::OpAtomicSMin || op == Op::OpAtomicSMax;
}

std::string Cell::wrap(const std::string& unsigned_bits) const {
  return is_signed ? text("bitcast<i{}>({})", bits, unsigned_bits) : unsigned_bits;
}

std::string Cell::unwrap(const std::string& own) const {
  return is_signed ? text("bitcast<u{}>({})", bits, own) : own;
}

void print_atomic(Code& code, Id id, const Cell& cell, const std::string& place,
                  const std::string& byte) {
  const Instruction& atomic = code.form[id];
  const Type* type = atomic.type;
  const auto found = kUpdates.find(atomic.op);
  if (found == kUpdates.end() || !type->is_scalar() || type->is_bfloat16()) {
    lacks(text("{} of {}", name_of(atomic), to_text(*type)));
  }
  const Update& update = found->second;
  const bool whole = type->bits == cell.bits;
  const auto other_sign = cell.is_signed ? Update::Sign::is_unsigned : Update::Sign::is_signed;
  if (whole && update.built_in != nullptr && update.sign != other_sign) {
    const std::string given = cell.wrap(code.to_bits(type, atomic_operand(code, atomic)));
    const std::string call = text("{}(&{}, {})", update.built_in, place, given);
    return code.define(id, code.from_bits(type, cell.unwrap(call)));
  }

  const std::string seen = text("seen{}", id);
  std::string old = code.from_bits(type, seen);
  std::string next = code.to_bits(type, updated(code, atomic, update, "old"));
  if (!whole) {
    const std::string shift = text("({} % {}u * 8u)", byte, cell.bits / 8);
    const std::string mask = integer_literal(cell.bits, (std::uint64_t{1} << type->bits) - 1);
    old = code.from_bits(type, text("u32(({} >> {}) & {})", seen, shift, mask));
    next = text("({0} & ~({1} << {2})) | (u{3}({4}) << {2})", seen, mask, shift, cell.bits, next);
  }
  code.line("var {} = {};", seen, cell.unwrap(text("atomicLoad(&{})", place)));
  code.line("loop {{");
  code.line("let old = {};", old);
  if (atomic.op == Op::OpAtomicCompareExchange) {
    code.line("if old != {} {{ break; }}", code.value(atomic[5]));
  }
  code.line("let outcome = atomicCompareExchangeWeak(&{}, {}, {});", place, cell.wrap(seen),
            cell.wrap(next));
  code.line("if outcome.exchanged {{ break; }}");
  code.line("{} = {};", seen, cell.unwrap("outcome.old_value"));
  code.line("}}");
  code.define(id, old);
}

}  // namespace plait::compiler::wgsl_text
