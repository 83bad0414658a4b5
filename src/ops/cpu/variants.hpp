// The problems that have variants of their own on the CPU. Each declares its specialisation here.
#pragma once

#include "ops/call.hpp"

namespace plait::ops {

struct Elementwise;
struct Normalization;
struct Product;
struct Reduction;

template <class Problem>
std::span<const Variant<Problem>> cpu_variants() {
  return {};
}

template <>
std::span<const Variant<Elementwise>> cpu_variants();
template <>
std::span<const Variant<Normalization>> cpu_variants();
template <>
std::span<const Variant<Product>> cpu_variants();
template <>
std::span<const Variant<Reduction>> cpu_variants();

}  // namespace plait::ops
