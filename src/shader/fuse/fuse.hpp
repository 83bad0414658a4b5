// Joins bodies into one kernel. A thread loads its own elements, runs each body on them in
// registers, and stores those that are still needed.
#pragma once

#include <array>
#include <vector>

#include "shader/fuse/body.hpp"

namespace plait::shader {

/// All that a fused kernel's code depends on.
struct Recipe {
  static constexpr Word kNoView = ~Word{0};

  /// Some bytes that the bodies use. Those that are `in_memory` are the kernel's buffers, in their
  /// order. One value follows them, which has `value_bytes` and begins with a word of zero.
  struct View {
    Parameter parameter;
    Word alignment = 1;  ///< Of its address.
    /// Of each thread's own element, over all steps. Empty if the bodies index the view themselves.
    Fields fields = {};
    std::array<std::int64_t, 3> strides = {};  ///< Of own elements, in bytes along the grid's axes.
    bool loaded = false, stored = false;       ///< Of own elements.

    bool in_memory() const { return fields.empty() || loaded || stored; }
  };

  struct Step {
    Word body = 0;
    Words views = {};  ///< By the body's parameters. kNoView for those that it does not touch.
    /// The body's index along axis i is the sum of index[i][j] times the grid's along j.
    std::array<std::array<Word, 3>, 3> index = {};

    friend bool operator==(const Step&, const Step&) = default;
  };

  /// Steps that run `turns` times over, each time with values of their own.
  struct Run {
    std::vector<Step> steps;
    Word turns = 1;
  };

  /// The room that one step's values take. Those of all steps follow each other as the steps do.
  Word room_for(const Body& body) const;

  std::vector<const Body*> bodies = {};
  std::vector<View> views = {};
  std::vector<Run> runs = {};
  std::array<Word, 3> group_size = {1, 1, 1};
  Word width = 1;            ///< A thread does the work of this many neighbours along x.
  Word value_alignment = 4;  ///< Of each step's values, and so the offset of the first.
  Word value_bytes = 0;
};

/// What differs between targets.
struct FusionProfile {
  bool wide_accesses = true;  ///< Neighbouring scalars are loaded and stored together.
  /// The target's compiler may rewrite floating-point arithmetic across values in registers.
  bool rewrites_floats = false;
};

/// The result is lowered, and has its reports unwritten.
Form fuse(const Recipe& recipe, const FusionProfile& profile);

}  // namespace plait::shader
