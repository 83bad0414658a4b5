// Where an index can lie, as seen from an earlier place in the code. It follows the index back to
// values that are known there, and narrows each part by the conditions that the access stands
// under.
#pragma once

#include <functional>
#include <set>

#include "shader/intervals.hpp"
#include "shader/known_dispatch.hpp"
#include "shader/values.hpp"

namespace plait::shader {

/// What is known at the place where the code is written.
struct Viewpoint {
  /// Values are used only if at least this many threads share them, and so the answer is shared as
  /// widely. If it is unset only constants are, and no code is written.
  std::optional<Shared> shared = {};
  /// For a source, an instruction with its value that is visible at the place, or zero.
  std::function<Id(Builder& builder, Id source)> visible = {};
  /// The first and the last group along an axis, of those that the answer is for.
  std::function<std::pair<Id, Id>(Builder& builder, Word axis)> groups = {};
  std::set<const Nodes*> loops = {};  ///< The bodies of the loops around the place.
  Intervals::Place place = Intervals::Place::groups;
  /// If it is set, values are used only if they follow from its words, so the answer is a constant.
  const KnownDispatch* known = nullptr;
};

class Ranges {
 public:
  Ranges(const Values& values, Builder& builder, Viewpoint viewpoint);

  /// A bool that holds only if `index` is below `limit` and not negative, whenever the code at
  /// `path` runs; and so are the `more` indices after it. Zero if there is no such test that a
  /// correct kernel is likely to pass.
  Id is_inside(Id index, Id limit, Values::Path path, Word more = 0);
  /// A bool that guesses whether the loop with the counter `phi` takes more than this many turns,
  /// or zero if there is no telling.
  Id is_long(Id phi, Word turns);

 private:
  /// `sum`, widened if `widening` is a conversion, stands in this order to `other`.
  struct Relation {
    Id comparison = 0;
    Sum sum = {};
    Op widening = Op::OpNop;
    Order order = Order::equal;
    bool is_signed = false;
    Id other = 0;
  };
  using Relations = std::vector<Relation>;

  void add_relations(Id condition, bool holds, Relations& to, int depth) const;
  void add_comparison(Id comparison, bool holds, Relations& to) const;
  Relations relations_at(Values::Path path) const;
  bool is_known_below(Id index, Id limit);

  Id exact(Id value, int depth = 0);
  Id copy_of(Id source, int depth);
  Id known_argument(const Type* type, KnownDispatch::Place place);
  bool is_exact(const Sum& sum);

  Interval of(Id value);
  Interval of_sum(Sum sum, Word bits, std::size_t most_terms);
  Interval of_part(const Sum& part, Word bits);
  Interval restricted(Interval interval, const Relation& relation, Word bits);
  Interval of_leaf(Id id);
  Interval of_math(const Instruction& one);
  Interval of_built_in(const Instruction& one);
  Interval of_select(const Instruction& one);
  Interval of_table(const Instruction& load);
  Interval of_division(const Instruction& one, Id factor);
  Interval of_counter(Id phi);
  Interval on_steps(Id phi, Interval interval);
  Id divisor_of(const Instruction& division) const;

  const Values& values_;
  Builder& b_;
  Form& form_;
  Viewpoint viewpoint_;
  Intervals math_;
  std::unordered_map<Id, Id> exact_;
  std::map<Word, Interval> groups_;  ///< By axis.
  std::unordered_map<Id, Interval> counters_, supposed_, tables_;

  // For one question.
  Relations relations_;
  std::set<Id> in_use_;  ///< The comparisons whose other side is being worked out.
  int budget_ = 0;
};

}  // namespace plait::shader
