// Arithmetic on the runs of a hal::Transfer. Here `pattern_bytes` is zero for a copy.
#pragma once

#include <cstdint>
#include <functional>

#include <plait/hal/batch.hpp>

namespace plait {

/// The bytes from the lowest that one side of a transfer touches to the highest.
struct Span {
  std::uint64_t start, bytes;
};

Span source_span(const hal::Transfer& transfer);
Span target_span(const hal::Transfer& transfer);

/// The same runs, with one side holding them one after another from zero on.
hal::Transfer with_packed_source(hal::Transfer transfer);
hal::Transfer with_packed_target(hal::Transfer transfer);

/// Visits parts that make up the transfer and span at most `limit` bytes on either side. A pattern
/// must be at most half of that.
void for_each_part(const hal::Transfer& transfer, std::uint64_t limit,
                   const std::function<void(const hal::Transfer&)>& visit);

/// Runs a transfer whose `from` and `to` are both host addresses.
void copy_on_host(const hal::Transfer& transfer);

}  // namespace plait
