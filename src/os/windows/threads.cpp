#include "os/threads.hpp"

#include <process.h>

#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <memory>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "os/deep_stack.hpp"
#include "os/thread_storage.hpp"
#include "os/windows/api.hpp"

namespace plait {
namespace {

// A program's own choice of stack is usually 1 MiB. Only the pages that are reached take memory.
// The descriptor is empty, and errno is set, if there can be no such thread.
Descriptor begin_thread(std::size_t stack_bytes, std::function<void()> body) {
  const auto run = [](void* given) noexcept -> unsigned {
    (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(given)))();
    return 0;
  };
  auto held = std::make_unique<std::function<void()>>(std::move(body));
  const std::uintptr_t thread =
      _beginthreadex(nullptr, static_cast<unsigned>(stack_bytes), run, held.get(),
                     STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread != 0) std::ignore = held.release();
  return windows::own(std::bit_cast<HANDLE>(thread));
}

}  // namespace

// Before Windows 11 a process stays within one group of at most 64. One that spans several has no
// mask.
std::size_t detail::count_processors() {
  DWORD_PTR allowed = 0, all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  if (allowed != 0) return static_cast<std::size_t>(std::popcount(allowed));
  return std::max<std::size_t>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

std::string detail::read_processor_name() {
  std::array<wchar_t, 256> name = {};
  DWORD bytes = sizeof name;
  if (RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                   L"ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(),
                   &bytes) != ERROR_SUCCESS) {
    return {};
  }
  std::string text = windows::narrow(name.data());
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

void start_thread(const char* name, std::function<void()> body) {
  constexpr std::size_t kStackBytes = std::size_t{8} << 20;
  const Descriptor thread = begin_thread(kStackBytes, std::move(body));
  if (!thread) throw std::system_error(errno, std::generic_category(), "cannot start a thread");
  static const auto describe = windows::optional_function<HRESULT WINAPI(HANDLE, PCWSTR)>(
      L"kernelbase.dll", "SetThreadDescription");
  if (describe != nullptr) describe(windows::handle_of(thread), windows::widen(name).c_str());
}

void run_on_deep_stack(const std::function<void()>& body) {
  std::exception_ptr error;
  const Descriptor thread = begin_thread(kDeepStackBytes, [&] {
    try {
      body();
    } catch (...) {
      error = std::current_exception();
    }
  });
  if (!thread) {
    fail(Errc::out_of_memory, "cannot start a thread with {} MiB of stack to compile on: {}",
         kDeepStackBytes >> 20, std::generic_category().message(errno));
  }
  WaitForSingleObject(windows::handle_of(thread), INFINITE);
  if (error) std::rethrow_exception(error);
}

ThreadSlot::ThreadSlot(void (*destroy)(void*)) noexcept
    : key_(FlsAlloc(destroy)), is_made_(key_ != FLS_OUT_OF_INDEXES) {}

void* ThreadSlot::get() const noexcept {
  return is_made_ ? FlsGetValue(static_cast<DWORD>(key_)) : nullptr;
}

bool ThreadSlot::set(void* pointer) const noexcept {
  return is_made_ && FlsSetValue(static_cast<DWORD>(key_), pointer) != 0;
}

}  // namespace plait
