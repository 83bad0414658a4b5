// What a function's integers and bools are made of. The form passes values through variables where
// paths meet, which hides a counter or an `a && b`. This looks through those variables, and notes
// the conditions under which each instruction runs. It changes nothing in the form.
#pragma once

#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include "shader/form.hpp"

namespace plait::shader {

/// The widest set of threads in which a value is always the same.
enum class Shared : std::uint8_t { dispatch, group, thread };

/// `constant` plus each value times its factor, modulo two to the width of the values.
struct Sum {
  using Term = std::pair<Id, std::int64_t>;
  std::vector<Term> terms = {};  ///< Ordered by id. No factor is zero.
  std::int64_t constant = 0;

  /// Adds `other` times `factor`, in arithmetic of this many bits.
  void add(const Sum& other, std::int64_t factor, Word bits);
  auto operator<=>(const Sum&) const = default;
};

/// The low `bits` of a number, taken as signed.
std::int64_t wrapped(std::uint64_t number, Word bits);

class Values {
 public:
  /// The conditions that hold at a place in the code, as a linked list. Zero is the empty list.
  using Path = std::uint32_t;
  struct Condition {
    Id value = 0;
    bool holds = false;
    Path outer = 0;
  };

  /// What a variable holds at the start of each turn of a loop that assigns to it.
  struct Carried {
    const Nodes* body = nullptr;
    Id first = 0;
    Id next = 0;      ///< At the end of a turn. It is made of the carried value itself.
    Path before = 0;  ///< Where the loop starts.
    Path again = 0;   ///< Where a turn ends.
  };

  /// `form` must outlive this, and the instructions that are asked about must not change.
  Values(const Form& form, const Function& function);

  /// Besides the form's own, there are instructions that only exist here: an OpSelect for what the
  /// two arms of a branch leave in a variable, an OpPhi for a Carried, and an OpUndef for the rest.
  const Instruction& operator[](Id id) const {
    return is_in_form(id) ? form_[id] : made_[id - kFirstMade];
  }
  static bool is_in_form(Id id) { return id < kFirstMade; }

  /// Whether it is a local integer or bool that is only loaded and stored.
  bool follows(Id variable) const;
  /// What a load of such a variable gives, or what an integer was before its sign was recast. Any
  /// other value is its own source.
  Id source(Id value) const;
  /// Of an integer. The values in it are sources, and none is itself a sum.
  Sum sum(Id value) const;
  Shared shared(Id value) const;

  Path path_of(Id instruction) const;
  const Condition& condition(Path path) const { return conditions_[path]; }
  const Carried& carried(Id phi) const { return carried_.at(phi); }
  /// The division, if `value` is `x - x / d * factor`. That is how a signed remainder is computed.
  struct Remainder {
    Id division = 0, factor = 0;
  };
  Remainder remainder(Id value) const;

 private:
  static constexpr Id kFirstMade = Id{1} << 30;
  using Changes = std::vector<std::pair<Id, Id>>;  ///< Variables, each with a value.

  void set(Id variable, Id value);
  Id held_by(Id variable);
  Id make(Op op, const Type* type, Ids operands = {});
  Changes undo(std::size_t mark);
  bool walk(const Nodes& nodes);
  void walk_instruction(Id id);
  bool walk_branch(const Node& node);
  void walk_loop(const Nodes& body);
  void walk_others(const Node& node);
  void note_sum(Id id);
  Shared find_shared(Id id) const;
  Shared shared_by_turns(Id value, Id phi, int& budget) const;

  const Form& form_;
  std::deque<Instruction> made_;
  std::vector<Condition> conditions_ = {{}};
  std::unordered_map<Id, Id> sources_;
  std::unordered_map<Id, Sum> sums_;
  std::unordered_map<Id, Path> paths_;
  std::unordered_map<Id, Carried> carried_;
  std::unordered_map<Id, Shared> shared_;

  // For the walk.
  std::unordered_map<Id, bool> escapes_;
  std::unordered_map<Id, Id> held_;
  Changes replaced_;  ///< What each assignment has overwritten.
  Ids assigned_;      ///< The variable of each assignment so far.
  Ids order_;         ///< Every value, each after those that it is made of, but for an OpPhi.
  Path path_ = 0;
};

}  // namespace plait::shader
