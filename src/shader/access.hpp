// The access analysis: which elements of its buffers a thread touches. It takes the entry point of
// a lowered form, checked or not, before a target's passes. It tells what the code may touch,
// whatever conditions an access stands under.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "shader/values.hpp"

namespace plait::shader {

/// What an index can run over.
struct Coordinate {
  enum class Kind : std::uint8_t { none, global, local, group, counter };

  Kind kind = Kind::none;
  Word which = 0;  ///< The axis of the grid, or the counter's OpPhi in Values.

  auto operator<=>(const Coordinate&) const = default;
};

/// A sum of terms. `group * size + local` is always written as the global index, as is the group's
/// index on an axis where a group has one thread.
struct Affine {
  /// `factor`, times the `scales`, times the coordinate if there is one.
  struct Term {
    Coordinate coordinate = {};
    /// Values that follow from the arguments alone, ordered by id. Equal arguments have one id. An
    /// id may be one that only Values has, and need not be visible where the expression is.
    Ids scales = {};
    std::int64_t factor = 1;

    auto operator<=>(const Term&) const = default;
  };

  std::vector<Term> terms = {};  ///< Ordered, and none if the value is zero.
  /// Integers wrap, so the value equals the sum only in this many low bits. It is less than the
  /// value's width if a sum was widened. Widening a lone coordinate loses nothing, which for a
  /// signed one supposes that it is below 2^31.
  Word bits = 64;

  /// The axis of the grid, if the expression is the thread's global index on it and nothing else.
  std::optional<Word> global_axis() const;
  bool operator==(const Affine&) const = default;
};

/// Each includes those before it.
enum class Reach : std::uint8_t {
  nothing,
  own_element,  ///< One element, whose index on each axis is a global index of the thread.
  affine,       ///< Every index is an Affine.
  anything,
};

/// One instruction that touches a buffer.
struct Touch {
  Id instruction = 0;
  /// The element's index on each axis of the view. A buffer that is no tensor has one axis. Empty
  /// unless all are affine and the instruction stays inside that element.
  std::vector<Affine> indices = {};
};

struct BufferUse {
  Reach reach = Reach::nothing;
  bool reads = false, writes = false;  ///< An atomic counts as both.
  bool atomic = false;
  /// For own_element: the axis of the grid that indexes each axis of the view. Threads that differ
  /// only along an axis that is not listed touch the same element. If the signature has
  /// `whole_groups`, threads past the grid's edge run too.
  std::vector<Word> axes = {};
  /// In the order of the program. If the reach is `anything` there may be others, through an
  /// address that was chosen at run time or kept.
  std::vector<Touch> touches = {};
};

class AccessAnalysis {
 public:
  /// `form` must outlive this, and not change.
  explicit AccessAnalysis(const Form& form);

  /// Of an integer in the entry point. Nothing if it is not affine.
  const std::optional<Affine>& affine(Id value) const;
  /// By the parameter's index in the signature. What is no buffer reaches nothing.
  const BufferUse& use_of(Word parameter) const { return uses_.at(parameter); }
  const Values& values() const { return values_; }

 private:
  const std::optional<Affine>& remember(Id value);
  std::optional<Affine> find_affine(Id id);
  std::optional<Affine> affine_leaf(Id id);
  std::vector<Affine> indices_of(const Instruction& access, Word parameter) const;
  void note_use(Id id, std::size_t operand);

  const Form& form_;
  Values values_;
  std::unordered_map<Id, std::optional<Affine>> affines_;
  std::map<std::pair<const Type*, Ids>, Id> arguments_;
  std::vector<BufferUse> uses_;
};

/// An address, as the steps that lead to it.
struct Route {
  Id root = 0;  ///< What the first step starts from.
  /// Steps over a buffer's elements, and those of a pointer that are not constant. The first step
  /// comes first.
  std::vector<const Instruction*> open = {};
  std::vector<const Instruction*> arrays = {};  ///< Steps within an array or a vector.
  std::int64_t within = 0;                      ///< The most bytes that those add up to.
  std::int64_t constant = 0;                    ///< The bytes of all other steps.

  /// How far past the open steps an access of `bytes` can end.
  std::int64_t end(std::int64_t bytes) const { return constant + within + bytes; }
};
/// `rest` has the steps that follow `address`.
Route route_to(const Form& form, Id address, Route rest = {});

/// The bytes that a load, a store or an atomic touches, and zero for any other instruction.
Word bytes_touched(const Form& form, const Instruction& access);

}  // namespace plait::shader
