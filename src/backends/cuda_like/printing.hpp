// The driver prints a kernel's text when the host waits for it, but not when the host only asks
// whether it has ended. It then leaves that text in the C library's buffer. So once a kernel that
// can print has been loaded, every batch ends with a wait and a flush.
#pragma once

#include <atomic>
#include <span>
#include <string_view>

namespace plait::cuda_like {

inline std::atomic<bool> any_kernel_prints = false;

/// In PTX and cubins printf is a call of the first name. AMD's code prints through a parameter of
/// the second.
inline void note_if_it_prints(std::span<const std::byte> code) {
  const std::string_view text(reinterpret_cast<const char*>(code.data()), code.size());
  for (const char* name : {"vprintf", "hidden_hostcall_buffer"}) {
    if (text.find(name) != std::string_view::npos) any_kernel_prints = true;
  }
}

}  // namespace plait::cuda_like
