// What fusion asks of a kernel.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "base/pod_vector.hpp"
#include "core/fuse/walk.hpp"

namespace plait::compiler {
struct KeyedBody;
}

namespace plait::detail {

/// Numbers that tell apart lists of one shape which cannot be fused alike.
using Geometry = PodVector<std::uint64_t>;

/// How a host goes through one of its views.
struct Coverage {
  /// Zero unless each access moves whole elements of the view, and all of them are moved.
  std::uint64_t element_bytes = 0, elements = 0;
  bool once = true;  ///< Each element is moved by one access of one thread.
  /// A thread comes to an element only after it has loaded that at the same offset of this
  /// parameter.
  std::optional<std::uint32_t> follows = {};
  bool is_unused = false;
};

/// How a dispatch on the CPU can run a part at a time.
struct Slicing {
  std::uint64_t units = 0;  ///< Zero if it cannot.
  std::uint64_t pieces_of_unit = 1;
  /// If not zero, the block has an int64 here that says how many units make one piece.
  std::uint32_t units_at = 0;
  /// By buffer: unit i touches only the bytes from i to i + 1 steps past its address. Zero says
  /// nothing.
  std::array<std::uint64_t, kMaxArguments> steps = {};
};

/// One command as a part of a fused kernel. Offsets count within the command's data.
struct Piece {
  struct Buffer {
    std::uint32_t parameter;  ///< The body's.
    std::uint32_t address_at;
    std::optional<Walk> walk;  ///< Only if the body takes own elements of it.
    Coverage coverage = {};    ///< Only of a host.
  };
  /// Bytes that go to the body's values.
  struct Copy {
    std::uint32_t from, to, bytes;
  };

  std::string name;
  std::string objection = {};  ///< Why it has no code.
  std::shared_ptr<const compiler::KeyedBody> code = {};
  std::uint64_t threads = 0;
  std::array<std::uint32_t, 3> grid =
      {};                            ///< Only for a body that needs its index, a host or a pass.
  std::vector<Buffer> buffers = {};  ///< Those that the body touches.
  std::vector<Copy> values = {};
  /// The offsets of values, of 4 bytes each, that the walks depend on and the geometry lacks.
  std::vector<std::uint32_t> assumed = {};
  bool is_host = false;     ///< See joint.hpp.
  bool is_special = false;  ///< Its code is quicker than the general kernel that was recorded.
  /// The C++ kernel that was recorded, if it has a slicing.
  std::shared_ptr<const hal::Artifact> pass = {};
  Slicing slicing = {};
};

/// Thread-safe. It holds no device.
class Fusible {
 public:
  virtual ~Fusible() = default;

  /// Whether all its pieces are hosts.
  virtual bool is_host() const { return false; }
  /// Adds what `piece` depends on in the argument block, other than addresses and counts.
  /// Submissions call it, so it is quick.
  virtual void add_geometry(const std::byte* block, Geometry& geometry) const = 0;
  /// It may run Slang, and throw what that does. `accumulating` has a bit for each buffer, in the
  /// order of the parameters, that was marked so.
  virtual Piece piece(const std::byte* block, std::uint32_t accumulating) const = 0;
};

}  // namespace plait::detail
