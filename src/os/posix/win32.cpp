#include "os/win32.hpp"

#include "base/error.hpp"

namespace plait {
namespace {

[[noreturn]] void refuse_win32() {
  fail(Errc::unsupported, "surface: a Win32Window needs Windows");
}

}  // namespace

std::array<std::uint32_t, 2> window_size(const Win32Window& /*window*/) { refuse_win32(); }
void* instance_of(const Win32Window& /*window*/) { refuse_win32(); }

}  // namespace plait
