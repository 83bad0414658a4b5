// The ways to run a Product. Their views are a, b and out.
#pragma once

#include "ops/call.hpp"
#include "ops/products/product.hpp"

namespace plait::ops {

/// These two are for many-to-many dot products.
extern const Variant<Product> kCublas, kCooperative;

/// Picks a variant and records it. Two more views may follow the three: for a packed `a` and a
/// packed `b`, the squared lengths of its rows, else an empty handle.
void record_product(Call& call, const Product& product, Views views);

/// Records the squared length of each vector of `vectors`, [..., K], into `lengths`, [...].
void record_lengths(Call& call, const AnyBuffer& vectors, const AnyBuffer& lengths);

}  // namespace plait::ops
