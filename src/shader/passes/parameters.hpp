// How bind_arguments finds a parameter by the place that Slang gave it, and makes the signature of
// those that were found.
#pragma once

#include "shader/builder.hpp"
#include "shader/interface.hpp"

namespace plait::shader {

/// Until `finish`, instructions name a parameter by its index among the interface's bindings.
class Parameters {
 public:
  explicit Parameters(const Interface& interface) : bindings_(interface.bindings) {}

  /// These throw unsupported if Plait has no parameter there.
  Word of_descriptor(Slot slot, Word element) const;
  Word of_data(Slot block, Word offset) const;

  /// Whether one parameter has all of these bytes.
  bool is_one(Slot block, Word offset, std::uint64_t bytes) const;
  /// The scalar or address that lies `offset + more` bytes into `block`. `more` may be zero.
  Id read(Builder& builder, const Type* type, Slot block, Word offset, Id more) const;
  const Parameter& at(Word index) const { return bindings_.at(index).parameter; }
  void require_alignment(Word index, Word bytes);

  /// Sets the form's parameters, and renumbers them in its code.
  void finish(Form& form) const;

 private:
  std::optional<Word> find_data(Slot block, Word offset) const;

  std::vector<Binding> bindings_;
};

}  // namespace plait::shader
