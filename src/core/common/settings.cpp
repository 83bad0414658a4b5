#include "core/common/settings.hpp"

#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"

namespace plait::detail {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool environment_switch(const char* name, bool unset) {
  const std::string_view value = variable(name);
  if (!value.empty() && value != "0" && value != "1") {
    fail(Errc::invalid_argument, "{} is '{}', but must be 0 or 1", name, value);
  }
  return value.empty() ? unset : value == "1";
}

std::optional<ForcedOrder> forced_order() {
  const bool serial = environment_switch("PLAIT_SERIAL");
  const std::string_view value = variable("PLAIT_SHUFFLE");
  if (value.empty()) return serial ? std::optional(ForcedOrder{}) : std::nullopt;
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), seed);
  if (error != std::errc() || end != value.data() + value.size()) {
    fail(Errc::invalid_argument, "PLAIT_SHUFFLE is '{}', but must be a seed from 0 to {}", value,
         UINT64_MAX);
  }
  if (serial) {
    fail(Errc::invalid_argument,
         "PLAIT_SERIAL asks for the recorded order and PLAIT_SHUFFLE for a random one; unset one");
  }
  return ForcedOrder{seed};
}

void warn(std::string_view message) {
  std::fputs(text("plait: warning: {}\n", message).c_str(), stderr);
}

}  // namespace plait::detail
