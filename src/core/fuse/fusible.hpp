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

/// One command as a part of a fused kernel. Offsets count within the command's data.
struct Piece {
  struct Buffer {
    std::uint32_t parameter;  ///< The body's.
    std::uint32_t address_at;
    std::optional<Walk> walk;  ///< Only if the body takes own elements of it.
  };
  /// Bytes that go to the body's values.
  struct Copy {
    std::uint32_t from, to, bytes;
  };

  std::string name;
  std::string objection = {};  ///< Why it cannot be fused. All that follows is then unset.
  std::shared_ptr<const compiler::KeyedBody> code = {};
  std::uint64_t threads = 0;
  std::array<std::uint32_t, 3> grid = {};  ///< Only for a body that needs its index.
  std::vector<Buffer> buffers = {};        ///< Those that the body touches.
  std::vector<Copy> values = {};
  /// The offsets of values, of 4 bytes each, that the walks depend on and the geometry lacks.
  std::vector<std::uint32_t> assumed = {};
};

/// Thread-safe. It holds no device.
class Fusible {
 public:
  virtual ~Fusible() = default;

  /// Adds what `piece` depends on in the argument block, other than addresses and counts.
  /// Submissions call it, so it is quick.
  virtual void add_geometry(const std::byte* block, Geometry& geometry) const = 0;
  /// It may run Slang, and throw what that does. `accumulating` has a bit for each buffer, in the
  /// order of the parameters, that was marked so.
  virtual Piece piece(const std::byte* block, std::uint32_t accumulating) const = 0;
};

}  // namespace plait::detail
