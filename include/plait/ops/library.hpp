// The operations by name, and which code they would run.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <plait/api.hpp>
#include <plait/commands.hpp>
#include <plait/device.hpp>

namespace plait::ops {

using plait::to_string;

/// A kernel for each operation, under its function's name. Dispatching one records the operation:
/// the grid is ignored, and the arguments are all the function's after the list, with an axis where
/// it may have one. A buffer parameter takes any view, and so has the size 0.
///
/// An enumerator is passed as itself or as its number, and several axes as the bytes of an array of
/// i32. The members of a struct of options follow `out`, and the number 0 stands for a view that is
/// left out. Program::set can replace a view by another of the same type, shape and strides, but
/// may refuse an input that was recorded overlapping another.
PLAIT_API Library library(const Device& device);

/// The code that an operation is run with.
struct Choice {
  struct Passed {
    std::string variant, reason;
  };

  std::string operation;
  std::string variant;              ///< "portable" is the Slang kernel that every back end has.
  std::vector<Passed> passed_over;  ///< The faster variants, the fastest first.
};

/// Calls `record` with a list that never runs, and returns the choices that its operations made.
PLAIT_API std::vector<Choice> explain(const Device& device,
                                      const std::function<void(Commands&)>& record);

/// "matmul: portable; not cublaslt, since ...".
PLAIT_API std::string to_string(const Choice& choice);

}  // namespace plait::ops
