// What the environment asks of a device that is being opened, and how warnings are given.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace plait::detail {

/// Commands run one at a time.
struct ForcedOrder {
  std::optional<std::uint64_t> seed;  ///< Of a random legal order. Without it, the recorded one.
};

/// True for 1, false for 0, and `unset` for nothing. Throws invalid_argument for any other value.
bool environment_switch(const char* name, bool unset = false);
/// From PLAIT_SERIAL and PLAIT_SHUFFLE. Throws invalid_argument for a bad value, and for both.
std::optional<ForcedOrder> forced_order();

/// One line on the standard error stream.
void warn(std::string_view message);

}  // namespace plait::detail
