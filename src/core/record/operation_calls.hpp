// Where the arguments of operations that were dispatched by name went. An operation plans its
// commands for the types, shapes and strides of its views, so Program::set can only move those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <plait/arg.hpp>

#include "core/list/recording.hpp"
#include "core/state/kernel_state.hpp"

namespace plait::detail {

/// A view that an operation got.
struct OperationArgument {
  struct OperandPlace {
    std::size_t command, operand;
    std::int64_t offset;  ///< Of the operand's bytes, from the view's first element.
  };

  const Operation* operation;
  const Parameter* parameter;
  std::size_t first, last;       ///< The operation's commands.
  const Allocation* allocation;  ///< As it was recorded, and only to compare.
  Layout layout;
  std::vector<OperandPlace> places = {};
  bool ambiguous = false;  ///< Its operands cannot be told from those of another argument.

  /// Throws unless `arg` is a view that can take its place.
  void check_replacement(const ArgView& arg) const;
  /// Points its operands in that command to `to`. Returns whether there were any.
  bool move(const Recording& list, Draft& draft, std::size_t command, const AnyBuffer& to) const;
};

class OperationCalls {
 public:
  /// The operation has recorded the commands [first, last).
  void note(const Operation& operation, std::span<const ArgView> args, std::size_t first,
            std::size_t last);
  void clear() { arguments_.clear(); }
  /// Forgets the operations from this command on.
  void truncate(std::size_t command) {
    while (!arguments_.empty() && arguments_.back().first >= command) arguments_.pop_back();
  }
  /// A copy that knows the arguments' places in `list`, whose temporaries have no memory yet.
  OperationCalls located_in(const Recording& list) const;

  bool begins_at(std::size_t command) const { return !of(command).empty(); }
  /// Of the operation that begins at `command`. Throws if it has no such view.
  const OperationArgument& argument(std::size_t command, std::string_view name) const;

 private:
  std::span<const OperationArgument> of(std::size_t command) const;

  std::vector<OperationArgument> arguments_;
};

}  // namespace plait::detail
