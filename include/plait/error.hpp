#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include <plait/api.hpp>

namespace plait {

enum class Errc {
  no_device,
  backend_not_compiled,
  backend_unavailable,
  device_lost,
  wrong_device,
  unsupported,
  invalid_argument,
  buffer_in_use,
  read_only,
  out_of_memory,
  missing_kernel,
  compile_failed,
  out_of_bounds,
  execution_failed,
  surface_lost,
  io,
};

/// The enumerator's name.
PLAIT_API std::string_view to_string(Errc code);

/// What every Plait call throws. what() names the object, the value, the limit and, where there is
/// one, the remedy.
class PLAIT_API Error : public std::runtime_error {
 public:
  Error(Errc code, const std::string& message) : std::runtime_error(message), code_(code) {}

  Errc code() const noexcept { return code_; }

 private:
  Errc code_;
};

}  // namespace plait
