// The problems that have variants of their own on the CPU. Each declares its specialisation here.
#pragma once

#include "ops/call.hpp"

namespace plait::ops {

struct Elementwise;
struct Normalization;
struct Product;
struct Reduction;
struct Scan;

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
template <>
std::span<const Variant<Scan>> cpu_variants();

/// Records the last step of many-to-many distances, unless the device has no fast path. The views
/// are a, b, their squared lengths, the dot products and out. `known` describes the middle three.
bool finish_on_cpu(Call& call, const Product& product, const Product& known, Views views);

}  // namespace plait::ops
