#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <plait/hal/rays.hpp>
#include <plait/rays.hpp>

#include "core/state/resource.hpp"

namespace plait::detail {

/// Throws unsupported on a device without structures.
hal::Rays& require_rays(const DeviceState& device, const char* what);

/// `data` is that of a build command.
bool is_refit(const std::byte* data);
/// "build of bottom level 'teapot'".
std::string build_name(const Allocation& structure, const std::byte* data);

/// All but `built` is fixed once a handle to it exists.
class StructureState final : public Resource {
 public:
  struct Input {
    AnyBuffer primitives, indices;
  };
  /// A pipeline is checked against each pair of hit group and kind of geometry, not each instance.
  struct HitGroupUse {
    std::uint32_t group;
    bool boxes;
    std::size_t instance;  ///< The first.
  };

  explicit StructureState(bool top)
      : Resource(top ? ObjectKind::structure : ObjectKind::none,
                 top ? "top level" : "bottom level") {
    is_structure = true;
    has_implicit_reads = top;
  }
  static StructureState& of(Allocation& allocation) {
    return static_cast<StructureState&>(allocation);
  }
  /// Throws invalid_argument for an empty handle.
  static StructureState& of(const Structure& structure);

  const hal::StructureInfo& info() const { return static_cast<hal::Structure&>(object()).info; }
  void add_implicit_reads(std::vector<Operand>& reads) const override {
    for (const BottomLevel& bottom : bottoms) reads.push_back(of(bottom).whole(Access::read));
  }

  std::vector<Input> inputs;  ///< One for each geometry.
  hal::StructureSizes sizes = {};
  std::vector<BottomLevel> bottoms;     ///< Of a top level, each once.
  std::vector<HitGroupUse> hit_groups;  ///< Likewise.
  /// Zero, or the place of its last build or refit among all that were submitted. Guarded by the
  /// queue's lock.
  std::uint64_t built = 0;
};

}  // namespace plait::detail
