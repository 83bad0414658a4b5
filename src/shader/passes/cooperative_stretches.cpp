// How far a cooperative matrix or vector reaches in memory.
#include "shader/passes/checks.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

class StretchFinder {
 public:
  StretchFinder(Builder& builder, const Instruction& access)
      : b_(builder), form_(builder.form), it_(access), wide_(form_.types.integer(64, true)) {}

  std::vector<Stretch> run() {
    switch (it_.op) {
      case OpCooperativeMatrixLoadKHR:
        return {of_matrix(*it_.type, 1)};
      case OpCooperativeMatrixStoreKHR:
        return {of_matrix(*form_.type_of(it_[1]), 2)};
      case OpCooperativeVectorLoadNV:
        return {at(0, bytes_of(*it_.type))};
      case OpCooperativeVectorStoreNV:
      case OpCooperativeVectorReduceSumAccumulateNV:
        return {at(0, bytes_of(*form_.type_of(it_[2])))};
      case OpCooperativeVectorOuterProductAccumulateNV:
        return {at(0, weights(lanes(2), lanes(3), 5, 4, 6))};
      case OpCooperativeVectorMatrixMulNV:
        return {at(2, weights(operand(5), operand(6), 4, 7, 9))};
      case OpCooperativeVectorMatrixMulAddNV:
        return {at(2, weights(operand(8), operand(9), 4, 10, 12)),
                at(5, times(operand(8), component_bytes(7)))};
      default:
        return {};
    }
  }

 private:
  Id number(std::int64_t value) { return form_.constant(wide_, std::uint64_t(value)); }
  Id plus(Id a, Id b) { return b_.binary(OpIAdd, a, b); }
  Id times(Id a, Id b) { return b_.binary(OpIMul, a, b); }
  Id lanes(std::size_t at) { return number(form_.type_of(it_[at])->words.at(0)); }
  Id bytes_of(const Type& vector) {
    return number(std::int64_t{vector.words.at(0)} * vector.element->bytes());
  }

  // As unsigned, or zero if the instruction leaves it out.
  Id operand(std::size_t at) {
    if (at >= it_.operands.size() || form_.type_of(it_[at]) == nullptr) return number(0);
    return b_.convert(b_.convert(it_[at], form_.types.u32), wide_);
  }

  Id component_bytes(std::size_t at) {
    constexpr std::array<Word, 11> kBytes = {2, 4, 8, 1, 2, 4,
                                             8, 1, 2, 4, 8};  // By spv::ComponentType.
    const std::uint64_t type = form_.constant_at(it_[at]).value_or(kBytes.size());
    return number(type < kBytes.size() ? kBytes.at(type) : 1);
  }

  Id lines(Id count, Id stride, Id length) {
    return plus(times(plus(count, number(-1)), stride), length);
  }

  // The driver's own layouts take at least as much as a dense one.
  Id weights(Id rows, Id columns, std::size_t type, std::size_t layout, std::size_t stride) {
    const std::uint64_t order = form_.constant_at(it_[layout]).value_or(2);
    if (order > 1) return times(times(rows, columns), component_bytes(type));
    if (order == 1) std::swap(rows, columns);
    return lines(rows, operand(stride), times(columns, component_bytes(type)));
  }

  // The offset follows the pointer.
  Stretch at(std::size_t pointer, Id bytes) {
    const Id first = operand(pointer + 1);
    return {pointer, first, plus(first, plus(bytes, number(-1)))};
  }

  // The stride counts what the pointer points to.
  Stretch of_matrix(const Type& matrix, std::size_t layout) {
    const Type* pointer = form_.type_of(it_[0]);
    Word unit = pointer->element != nullptr ? pointer->element->bytes() : word(it_.bits);
    if (unit == 0) unit = matrix.element->bytes();
    Word rows = matrix.words.at(1), columns = matrix.words.at(2);
    if (form_.constant_at(it_[layout]) == 1) std::swap(rows, columns);
    const Id bytes = lines(number(rows), times(operand(layout + 1), number(unit)),
                           number(std::int64_t{columns} * matrix.element->bytes()));
    return {0, number(0), plus(bytes, number(-1))};
  }

  Builder& b_;
  Form& form_;
  const Instruction& it_;
  const Type* wide_;
};

}  // namespace

std::vector<Stretch> cooperative_stretches(Builder& builder, const Instruction& access) {
  return StretchFinder(builder, access).run();
}

}  // namespace plait::shader
