// Textures, samplers, surfaces and acceleration structures are allocations too, so they are held,
// ordered and marked as failed by the code that does it for buffers. Their "bytes" are only a
// numbering of the parts that are ordered apart: a texture has one for each mip level of each
// layer.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <plait/hal/batch.hpp>

#include "core/common/backend_ptr.hpp"
#include "core/state/allocation.hpp"
#include "core/state/device_state.hpp"
#include "core/state/operand.hpp"

namespace plait::detail {

/// Gives a back end's new object its id.
void identify(hal::Object& object);

/// Make one with `new`, and give it to `begin` at once. It lasts until its work has finished.
class Resource : public Allocation {
 public:
  /// `noun` is for messages: "texture".
  Resource(ObjectKind takes, const char* own_noun) : Allocation(Kind::external) {
    is_resource = true;
    object_kind = takes;
    noun = own_noun;
  }
  ~Resource() override;

  /// Counts `size` bytes as active while it lives. Waits or throws at the limit, as a buffer does.
  void charge(std::size_t size);
  /// Calls the back end. If that returns null, gives the cache back to the system and asks again.
  template <class Create>
  auto create(const Create& ask) {
    if (auto made = device->noting(ask)) return made;
    make_room();
    return device->noting(ask);
  }
  void adopt(std::unique_ptr<hal::Object> made);
  hal::Object& object() const { return *object_; }

  /// Adds what a dispatch or a draw that takes it also reads and holds. It is called only if
  /// `has_implicit_reads` is set. The answer must not change, and the resource must keep it alive.
  virtual void add_implicit_reads(std::vector<Operand>& /*reads*/) const {}

  /// All of it. If the command's data has its ObjectArgument, that is at `address_at`.
  Operand whole(Access access, std::size_t address_at = Operand::kNoAddress) {
    return {this, {0, bytes}, access, static_cast<std::uint16_t>(address_at), 0};
  }

  std::uint64_t handle_version = 0;  ///< Not zero once it is among its device's BindlessHandles.

 private:
  void make_room();

  BackendPtr<hal::Object> object_;
  std::size_t charge_ = 0;
};

}  // namespace plait::detail
