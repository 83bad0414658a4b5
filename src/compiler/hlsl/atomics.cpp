// Atomic operations. Shader model 6.0 has them on words alone, so those on floats and on parts of a
// word are loops of compare-and-exchange.
#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

struct Interlocked {
  const char* function;  ///< Null if HLSL has none.
  const char* operand;   ///< What that is given.
  const char* result;    ///< The new value, of the old one and the operand.
  bool is_signed = false;
};

const std::map<Op, Interlocked> kInterlocked = {
    {Op::OpAtomicLoad, {"Or", "0u", "{0}"}},
    {Op::OpAtomicStore, {"Exchange", "{}", "{1}"}},
    {Op::OpAtomicExchange, {"Exchange", "{}", "{1}"}},
    {Op::OpAtomicCompareExchange, {"CompareExchange", "{1}, {0}", "{1}"}},
    {Op::OpAtomicIIncrement, {"Add", "1u", "{0} + 1u"}},
    {Op::OpAtomicIDecrement, {"Add", "0xffffffffu", "{0} - 1u"}},
    {Op::OpAtomicIAdd, {"Add", "{}", "{} + {}"}},
    {Op::OpAtomicISub, {"Add", "0u - {}", "{} - {}"}},
    {Op::OpAtomicSMin, {"Min", "asint({})", "asuint(min(asint({}), asint({})))", true}},
    {Op::OpAtomicSMax, {"Max", "asint({})", "asuint(max(asint({}), asint({})))", true}},
    {Op::OpAtomicUMin, {"Min", "{}", "min({}, {})"}},
    {Op::OpAtomicUMax, {"Max", "{}", "max({}, {})"}},
    {Op::OpAtomicAnd, {"And", "{}", "{} & {}"}},
    {Op::OpAtomicOr, {"Or", "{}", "{} | {}"}},
    {Op::OpAtomicXor, {"Xor", "{}", "{} ^ {}"}},
    {Op::OpAtomicFAddEXT, {nullptr, "", "{} + {}"}},
    {Op::OpAtomicFMinEXT, {nullptr, "", "min({}, {})"}},
    {Op::OpAtomicFMaxEXT, {nullptr, "", "max({}, {})"}},
};

}  // namespace

// Each word is updated by itself, and a sum takes its carry along. The number is right once all
// such operations have ended, and the code has no atomic way to see it sooner.
void Printer::print_wide_atomic(Id id, const Cell& cell) {
  const Instruction& atomic = form_[id];
  const bool sums = atomic.op == Op::OpAtomicIAdd || atomic.op == Op::OpAtomicISub;
  const bool is_bitwise = atomic.op >= Op::OpAtomicAnd && atomic.op <= Op::OpAtomicXor;
  wide_atomics_.insert(sums ? Op::OpAtomicIAdd : atomic.op);
  if (!(sums || is_bitwise) || uses_.contains(id) || wide_atomics_.size() > 1) {
    fail(Errc::unsupported,
         "it has {} on 64 bits. On Direct3D a kernel can only add to those, or do one bitwise "
         "operation, without asking for the old value",
         name_of(atomic));
  }
  const char* function = kInterlocked.at(atomic.op).function;
  line("uint64_t given{} = {}{};", id, atomic.op == Op::OpAtomicISub ? "0ull - " : "",
       value(atomic[3]));
  line("uint low{};", id);
  line("{0}Interlocked{1}({2}, uint(given{3}), low{3});", cell.owner, function, cell.place, id);
  line("{0}Interlocked{1}({2} + 4u, uint(given{3} >> 32){4});", cell.owner, function, cell.place,
       id, sums ? text(" + uint(low{0} + uint(given{0}) < low{0})", id) : "");
}

void Printer::print_atomic(Id id, const Cell& cell) {
  const Instruction& atomic = form_[id];
  const Type* scalar = accessed_type(form_, atomic);
  if (scalar->bits == 64) return print_wide_atomic(id, cell);
  const auto found = kInterlocked.find(atomic.op);
  if (found == kInterlocked.end() || !scalar->is_scalar() || scalar->is_bfloat16()) {
    lacks(text("{} of {}", name_of(atomic), to_text(*scalar)));
  }
  const Interlocked& update = found->second;
  const bool compares = atomic.op == Op::OpAtomicCompareExchange;
  const std::string operand = atomic.operands.size() > 3 ? value(atomic[compares ? 4 : 3]) : "";
  const std::string expected = compares ? value(atomic[5]) : "";
  const std::string seen = text("seen{}", id);
  const auto call = [&](const char* function, const std::string& given, const std::string& before) {
    line("{}Interlocked{}({}, {}, {});", cell.owner, function, cell.place, given, before);
  };

  // In a group's variable the sign is that of the declaration.
  if (update.function != nullptr && cell.shift.empty() &&
      !(update.is_signed && cell.owner.empty())) {
    const std::string bits = to_bits(scalar, operand);
    line("{} {};", update.is_signed ? "int" : "uint", seen);
    call(update.function, vformat_text(update.operand, fmt::make_format_args(bits, expected)),
         seen);
    if (atomic.type != nullptr) define(id, from_bits(scalar, text("asuint({})", seen)));
    return;
  }

  const std::string old =
      from_bits(scalar, cell.shift.empty() ? seen : text("{} >> {}", seen, cell.shift));
  std::string next = to_bits(
      scalar, rounded(scalar, vformat_text(update.result, fmt::make_format_args(old, operand))));
  if (!cell.shift.empty()) {
    next = text("({0} & ~(0xffffu << {1})) | ({2} << {1})", seen, cell.shift, next);
  }
  line("uint {};", seen);
  call("Or", "0u", seen);
  gauge_.open(NestingGauge<std::size_t>::Construct::loop);
  line("PLAIT_LOOP for (;;) {{");
  line("uint found;");
  call("CompareExchange", text("{}, {}", seen, next), "found");
  line("if (found == {}) break;", seen);
  line("{} = found;", seen);
  line("}}");
  gauge_.close();
  if (atomic.type != nullptr) define(id, old);
}

}  // namespace plait::compiler::hlsl
