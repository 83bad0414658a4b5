#include <windows.h>

#include "common/system.hpp"

namespace plait::test {

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

std::string load_plugin(const char* path) {
  return LoadLibraryA(path) != nullptr ? "" : "error " + std::to_string(GetLastError());
}

bool run_with_stack_of(std::size_t bytes, std::function<void()> body) {
  const auto run = [](void* given) -> DWORD {
    (*static_cast<std::function<void()>*>(given))();
    return 0;
  };
  HANDLE thread =
      CreateThread(nullptr, bytes, run, &body, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  return thread != nullptr && WaitForSingleObject(thread, INFINITE) == WAIT_OBJECT_0 &&
         CloseHandle(thread) != 0;
}

// Windows promises no more than it has.
void run_with_memory_of(std::size_t /*bytes*/, const std::function<void()>& body) { body(); }

}  // namespace plait::test
