#pragma once

#include <memory>

#include <plait/hal/batch.hpp>

#include "backends/cuda_like/context.hpp"

namespace plait::cuda_like {

// Both functions need the context to be current.

/// Shared and staging memory are pinned host memory. Returns null if memory has run out.
std::unique_ptr<hal::Memory> allocate(std::shared_ptr<Context> context, hal::Heap heap,
                                      std::size_t bytes);
std::unique_ptr<hal::Memory> borrow(const Context& context, void* native, std::size_t bytes);

}  // namespace plait::cuda_like
