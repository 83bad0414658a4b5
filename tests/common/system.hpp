// What the tests that run on every system need of it.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace plait::test {

int process_id();
/// Empty if the library has loaded, and otherwise the reason.
std::string load_plugin(const char* path);
/// False if there can be no such thread.
bool run_with_stack_of(std::size_t bytes, std::function<void()> body);
/// Runs `body` while the process can get at most that much memory, where the system would
/// otherwise promise more than it has.
void run_with_memory_of(std::size_t bytes, const std::function<void()>& body);

}  // namespace plait::test
