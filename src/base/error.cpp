#include "base/error.hpp"

#include <fmt/format.h>

#include <new>

namespace plait {

std::string vformat_text(fmt::string_view format, fmt::format_args args) {
  return fmt::vformat(format, args);
}

void vfail(Errc code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

Error current_error(std::string_view who) {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Errc::out_of_memory, text("{} ran out of host memory", who)};
  } catch (const std::exception& error) {
    return {Errc::execution_failed, text("{} threw: {}", who, error.what())};
  } catch (...) {
    return {Errc::execution_failed, text("{} threw something that is no std::exception", who)};
  }
}

}  // namespace plait
