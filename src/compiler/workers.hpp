// The plait-slang and plait-trial processes. Starting one costs several compilations, so they are
// kept for reuse.
#pragma once

#include <cstdint>
#include <string>

#include <plait/error.hpp>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// The seconds that a compiler may take: PLAIT_COMPILE_TIMEOUT, or `usual` if that is empty or 0.
/// Throws invalid_argument if it is no whole number.
std::uint32_t time_limit(std::uint32_t usual);
/// Throws compile_failed.
[[noreturn]] void fail_out_of_time(std::string_view who, std::uint32_t seconds);
/// Whether that threw it. To try another way then would multiply the limit.
bool is_out_of_time(const Error& error);

/// The encoded answer. Throws what the worker threw, or compile_failed if it crashed or hung.
std::string ask_worker(Order order);

}  // namespace plait::compiler
