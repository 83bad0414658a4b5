// Throwing with a formatted message. The formatting is out of line, so a check costs its caller
// only a branch, and callers include the light half of fmt.
#pragma once

#include <fmt/base.h>

#include <string>
#include <string_view>

#include <plait/error.hpp>

namespace plait {

std::string vformat_text(fmt::string_view format, fmt::format_args args);
[[noreturn]] void vfail(Errc code, fmt::string_view format, fmt::format_args args);

template <class... Args>
std::string text(fmt::format_string<Args...> format, Args&&... args) {
  return vformat_text(format.get(), fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Errc code, fmt::format_string<Args...> format,
                                                 Args&&... args) {
  vfail(code, format.get(), fmt::make_format_args(args...));
}

/// The exception being handled, as an Error. Any other type becomes execution_failed, said to have
/// been thrown by `who`.
Error current_error(std::string_view who);

}  // namespace plait
