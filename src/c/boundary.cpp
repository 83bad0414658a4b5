#include "c/boundary.hpp"

#include <cstdlib>
#include <cstring>
#include <new>

#include "os/thread_storage.hpp"

namespace plait::c {
namespace {

// The numbers are frozen, so the C++ enumerations may only grow at their ends.
constexpr Errc kLastErrc = Errc::io;
static_assert(PLAIT_NO_DEVICE + static_cast<int>(kLastErrc) == PLAIT_IO);
static_assert(static_cast<int>(DType::f64) == PLAIT_DTYPE_F64);
static_assert(static_cast<int>(Access::accumulate) == PLAIT_ACCESS_ACCUMULATE);

bool is_errc(plait_status status) {
  return status >= PLAIT_NO_DEVICE && status <= status_of(kLastErrc);
}

// The last error is no thread_local string, since finalisers and atexit functions make calls after
// those have been destroyed.
thread_local bool message_was_lost = false;
thread_local std::uint64_t failures = 0;

const ThreadSlot& last_message() {
  static const ThreadSlot slot([](void* message) { std::free(message); });
  return slot;
}

void keep_message(const char* message) {
  ++failures;
  void* old = last_message().get();
  const std::size_t bytes = std::strlen(message) + 1;
  void* copy = std::malloc(bytes);
  message_was_lost = copy == nullptr || !last_message().set(std::memcpy(copy, message, bytes));
  std::free(message_was_lost ? copy : old);
}

}  // namespace

plait_status status_of(Errc code) { return PLAIT_NO_DEVICE + static_cast<int>(code); }

void call_back(const char* what, const std::function<plait_status()>& function) {
  const std::uint64_t before = failures;
  const plait_status status = function();
  if (status == PLAIT_OK) return;
  const bool explained = failures != before && *plait_last_error() != '\0';
  throw Error(
      is_errc(status) ? static_cast<Errc>(status - PLAIT_NO_DEVICE) : Errc::execution_failed,
      explained ? plait_last_error()
                : fmt::format("{} returned {} ({})", what, status, plait_status_name(status)));
}

std::uint64_t& failed_calls() {
  thread_local std::uint64_t count = 0;
  return count;
}

plait_status report(const char* function) noexcept {
  ++failed_calls();
  const auto named = [&](plait_status status, const char* why) {
    std::array<char, 1024> message = {};  // There may be no memory to allocate.
    fmt::format_to_n(message.data(), message.size() - 1, "{}: {}", function, why);
    return plait_fail(status, message.data());
  };
  try {
    throw;
  } catch (const Refusal& refusal) {
    return named(status_of(refusal.code()), refusal.what());
  } catch (const Error& error) {
    return plait_fail(status_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return named(PLAIT_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return named(PLAIT_EXECUTION_FAILED, error.what());
  } catch (...) {
    return named(PLAIT_EXECUTION_FAILED, "something was thrown that is no std::exception");
  }
}

void refuse_handle(const Handle* handle, std::string_view name, const char* wanted) {
  if (handle == nullptr) refuse("`{}` is null", name);
  refuse("`{}` is a {}, not a {}", name, handle->type, wanted);
}

Shape shape_of(const std::int64_t* values, std::uint32_t rank, const char* name) {
  if (rank > kMaxRank) refuse("`rank` is {}, and the limit is {}", rank, kMaxRank);
  return array_of(values, rank, name);
}

DType dtype_from(plait_dtype dtype) {
  if (dtype < 0 || dtype > PLAIT_DTYPE_F64)
    refuse("`dtype` is {}, which is no PLAIT_DTYPE_*", dtype);
  return static_cast<DType>(dtype);
}

std::size_t struct_size_of(const void* given, std::size_t least, const char* name) {
  constexpr std::size_t kMost = 4096;  // Past this it was surely never set.
  const std::uint32_t size = *static_cast<const std::uint32_t*>(given);
  if (size < least || size > kMost) {
    refuse("`{}->struct_size` is {}; set it to the struct's size, which is at least {}", name, size,
           least);
  }
  return size;
}

void require_known(const void* given, std::size_t known, const char* name) {
  const auto bytes = bytes_of(given, *static_cast<const std::uint32_t*>(given), name);
  for (std::size_t at = known; at < bytes.size(); ++at) {
    if (bytes[at] == std::byte{}) continue;
    throw Refusal(Errc::unsupported,
                  fmt::format("`{}` sets byte {}, in a field that Plait {} does not have", name, at,
                              version()));
  }
}

std::shared_ptr<void> owner_of(void* user, plait_drop_fn drop) {
  if (drop == nullptr) return nullptr;
  return {user, drop};
}

}  // namespace plait::c

using namespace plait;
using namespace plait::c;

// These two are views of literals, which end in a zero.
const char* plait_version() { return version().data(); }

const char* plait_status_name(plait_status status) {
  if (is_errc(status)) return to_string(static_cast<Errc>(status - PLAIT_NO_DEVICE)).data();
  if (status == PLAIT_TIMED_OUT) return "timed_out";
  return status == PLAIT_OK ? "ok" : "unknown";
}

const char* plait_last_error() {
  if (message_was_lost) return "there was no memory for the error's message";
  const void* message = failures != 0 ? last_message().get() : nullptr;
  return message != nullptr ? static_cast<const char*>(message) : "";
}

plait_status plait_fail(plait_status status, const char* message) {
  keep_message(message != nullptr ? message : "");
  return status;
}

void plait_release(void* handle) {
  const auto* own = static_cast<const Handle*>(handle);
  if (own != nullptr && !own->lent) delete own;
}
