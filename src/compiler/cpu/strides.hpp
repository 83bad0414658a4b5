// How an index changes from one lane to the next along x. Arithmetic is modulo 2^32, and for a
// vector only the first component counts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/cpu/tree.hpp"

namespace plait::compiler::host {

/// An expression is `origin + step * n` in the lane that is n after the first of its row.
struct Stride {
  std::int64_t step = 0;
  /// Where the step is not zero, it may use `<name>_origin` of each variable that has a step.
  std::string origin;
  // These two steer choices, and may be wrong.
  bool scattered = false;  ///< The origin itself differs between lanes.
  bool plain = false;      ///< It is the loop's own counter, which a C++ compiler can follow.
};

class Strides {
 public:
  /// Variables that are stored have no step.
  Strides(const Program& program, bool fused);

  Stride of(std::string_view code) const;
  /// Null unless the variable has a step.
  const Stride* of(const Variable& variable) const;

 private:
  Stride of_operand(std::string_view code) const;
  Stride unknown(std::string_view code) const;

  bool fused_;
  ByName<Stride> known_;
};

/// Every subscript in `code`, and every index into a buffer or a tensor, in the order of their
/// starts.
struct Index {
  std::string_view code;
  bool into_buffer;
};
std::vector<Index> indices(std::string_view code);

/// The value of a literal that is not negative, or -1.
std::int64_t literal(std::string_view code);

}  // namespace plait::compiler::host
