// A driver cuts one kind of problem into pieces for the thread pool, and feeds a path's loops.
#pragma once

#include "ops/cpu/loops.hpp"
#include "ops/cpu/variants.hpp"
#include "ops/products/product.hpp"

namespace plait::ops::cpu {

inline constexpr const char* kOtherTypes = "it has no loop for these types and strides";

inline void exchange_inputs(Product& product) {
  std::swap(product.a, product.b);
  std::swap(product.rows, product.columns);
  std::swap(product.out.row, product.out.column);
}

// Why `loops` cannot run the problem, or null if they can. The first three need Loops::runs.
const char* objection(const Loops& loops, const Elementwise& problem);
const char* objection(const Loops& loops, const Reduction& problem);
const char* objection(const Loops& loops, const Normalization& problem);
bool has_vector_loop(const Loops& loops, const Product& product);
bool has_matrix_loop(const Loops& loops, const Product& product);

void record(Call& call, const Loops& loops, const Elementwise& problem, Views views);
void record(Call& call, const Loops& loops, const Reduction& problem, Views views);
void record(Call& call, const Loops& loops, const Normalization& problem, Views views);
// The views are a, b and out.
void record_vectors(Call& call, const Loops& loops, const Product& product, Views views);
/// For Metric::dot, and a depth that is not zero.
void record_matrices(Call& call, const Loops& loops, const Product& product, Views views);

}  // namespace plait::ops::cpu
