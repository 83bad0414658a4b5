// Atomic operations. WGSL has them only on memory that is declared atomic, on integers of that
// declaration's width and sign. Any other is a loop of compare-and-exchange.
#pragma once

#include "compiler/wgsl/code.hpp"

namespace plait::compiler::wgsl_text {

/// The element of a buffer or of a group's variable that atomic operations reach.
struct Cell {
  Word bits = 0;  ///< Zero if there are none.
  bool is_signed = false;

  /// Makes it suit this access.
  void admit(Op op, const Type* scalar);
  std::string type() const { return text("atomic<{}>", integer_name(bits, is_signed)); }
  /// From and to unsigned bits.
  std::string wrap(const std::string& unsigned_bits) const;
  std::string unwrap(const std::string& own) const;
};

/// Prints the atomic operation `id`, which is no load or store, on the cell `place`. If its scalar
/// is narrower than the cell, `byte` is its offset in the buffer.
void print_atomic(Code& code, Id id, const Cell& cell, const std::string& place,
                  const std::string& byte = {});

}  // namespace plait::compiler::wgsl_text
