// What the printers of targets without pointers need to know. There each buffer, texture and
// sampler is a variable of its own, so an access must name the parameter that it goes to.
#pragma once

#include <map>
#include <set>

#include "shader/form.hpp"

namespace plait::shader {

/// The parameters that each address or object may come from.
class Sources {
 public:
  explicit Sources(const Form& form);
  const std::set<Word>& of(Id id) const;

 private:
  std::map<Id, std::set<Word>> sources_;
};

/// Whether it is an address that steps alone lead to from one buffer.
bool has_one_root(const Form& form, Id id);
/// Whether it is a load, a store or an atomic operation on an address.
bool is_device_access(const Form& form, const Instruction& instruction);
/// The scalar or vector that a load, a store or an atomic operation moves.
const Type* accessed_type(const Form& form, const Instruction& access);
/// What the access's address is a multiple of, if it lies in the buffer `parameter`.
Word alignment_in(const Form& form, const Instruction& access, Word parameter);

/// Whether it samples, loads, stores or measures a texture. Its first operand leads to that.
bool is_image_operation(Op op);
/// The texture in a pair of a texture and a sampler, or else `id` itself.
Id texture_in(const Form& form, Id id);

/// The optional operands of an image operation, up to MinLod. The rest do not change its result.
class ImageOptions {
 public:
  ImageOptions(const Form& form, const Instruction& operation);

  /// Its index among the operation's operands, or zero.
  std::size_t find(spv::ImageOperandsShift which) const;
  /// Likewise, of the offset in texels, constant or not.
  std::size_t offset() const;

 private:
  std::map<spv::ImageOperandsShift, std::size_t> places_;
};

/// Throws compile_failed if there is none.
const hal::Varying& varying_at(const std::vector<hal::Varying>& varyings, Word location);

}  // namespace plait::shader
