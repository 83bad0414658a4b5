// HIP's runtime, loaded at run time.
#pragma once

#include <atomic>

#include "backends/rocm/api.hpp"
#include "os/threads.hpp"

namespace plait::rocm {

/// AMD's runtime takes itself apart in an exit handler, and a call after that may crash. In a
/// forked child, a call may hang. This is the fork_generation in which it can be called, if there
/// is one.
inline std::atomic<std::int64_t> living_generation = -1;

inline bool runtime_has_ended() {
  return living_generation.load(std::memory_order_relaxed) != fork_generation();
}

/// HIP keeps a thread's last error, where PyTorch would find it and take it for its own.
void forget_last_error();

template <class Signature>
struct Call;
template <class... Parameters>
struct Call<Result(Parameters...)> {
  Result operator()(Parameters... arguments) const {
    if (runtime_has_ended()) return Result::deinitialized;
    const Result result = function(arguments...);
    if (result != Result::success) forget_last_error();
    return result;
  }

  Result (*function)(Parameters...) = nullptr;
};

struct Runtime {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define PLAIT_DECLARE(name, ...) Call<Result(__VA_ARGS__)> name;
  PLAIT_HIP_FUNCTIONS(PLAIT_DECLARE)
#undef PLAIT_DECLARE
  GetLastError* get_last_error = nullptr;
  DescribeError *error_name = nullptr, *error_meaning = nullptr;
};

/// Loads it on first use. Throws backend_unavailable.
const Runtime& hip();

std::string describe(Result result);
[[noreturn]] void refuse(Result result, const char* doing);
/// Throws the Error for `result`: device_lost if the process can no longer use the device.
inline void check(Result result, const char* doing) {
  if (result != Result::success) refuse(result, doing);
}

Properties properties_of(int ordinal);

}  // namespace plait::rocm
