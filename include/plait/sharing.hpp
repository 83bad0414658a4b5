// Memory that another library goes on touching while Plait has a buffer of it.
//
// docs/interop.md describes how the two take turns.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include <plait/api.hpp>
#include <plait/buffer.hpp>

namespace plait {

/// Stands for all streams of a CUDA device, wherever a native stream is asked for. Work on it
/// follows all that is queued on any of them, and all that is queued later follows that work.
inline void* every_stream() { return std::bit_cast<void*>(UINTPTR_MAX); }

/// Where another library touches some memory. Its functions are called on the thread that submits.
struct Sharer {
  /// On the host. A call that starts work on the memory then waits for that work.
  bool on_host = false;
  /// On these native streams. Work on the memory follows what they have queued, and they follow it.
  std::vector<void*> streams = {};
  /// Optional: more such streams, which may differ from call to call.
  std::vector<void*> (*current_streams)(const Device& device) = nullptr;
  /// Optional: asked every 20 ms while the host waits. True ends the wait.
  bool (*interrupted)() = nullptr;
};

/// Orders all work on the buffer's allocation against `sharer`, for as long as that lives. It must
/// not change meanwhile. Needs Feature::native_interop.
PLAIT_API void share(const AnyBuffer& buffer, const std::shared_ptr<const Sharer>& sharer);

}  // namespace plait
