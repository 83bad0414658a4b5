#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace gpt2 {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> reason, Args&&... args) {
  throw std::runtime_error(fmt::format(reason, std::forward<Args>(args)...));
}

}  // namespace gpt2
