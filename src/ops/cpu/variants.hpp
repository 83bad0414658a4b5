// The problems that have variants of their own on the CPU. Each declares its specialisation here.
#pragma once

#include "ops/call.hpp"

namespace plait::ops {

template <class Problem>
std::span<const Variant<Problem>> cpu_variants() {
  return {};
}

}  // namespace plait::ops
