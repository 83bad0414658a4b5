#pragma once

#include <functional>
#include <memory>

#include <plait/api.hpp>
#include <plait/commands.hpp>

namespace plait {
namespace detail {
struct StreamState;
}

/// A timeline: each of its lists starts after its previous one has finished, whatever they touch.
class PLAIT_API Stream {
 public:
  Commands commands() const;
  /// Waits for its lists, and throws an error of theirs that nobody has seen yet.
  void synchronize() const;
  /// Runs `body`, submits what it recorded, and joins the stream even if `body` throws.
  void scope(const std::function<void(Commands&)>& body) const;
  /// A CUstream or a hipStream_t, or null on the CPU. Needs Feature::native_interop.
  void* native() const;
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace plait
