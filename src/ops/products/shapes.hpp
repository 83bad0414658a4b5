// Makes a Product from the views that a caller gave.
#pragma once

#include <cstddef>

#include <plait/buffer.hpp>

#include "ops/geometry.hpp"
#include "ops/products/product.hpp"

namespace plait::ops {

/// What an input's last axes mean. They count from the end, so 1 is the last axis and 0 is none.
/// Axes before all of them broadcast.
struct Form {
  const char* name;     ///< Of the parameter.
  const char* pattern;  ///< For errors: "[..., M, K]".
  std::size_t depth = 1;
  std::size_t row = 0;  ///< It becomes an axis of the output.
};

struct Arranged {
  Product product;       ///< Its metric and accumulator are left to the caller.
  bool swapped = false;  ///< `product.a` describes the second input.
};

/// Throws invalid_argument unless the shapes agree. An empty output gives `batches == 0`.
Arranged arrange(const AnyBuffer& a, const Form& form_a, const AnyBuffer& b, const Form& form_b,
                 const AnyBuffer& out);

/// Exchanges `a` and `b`, and so the rows and the columns. The result is the same.
void swap_inputs(Product& product);

/// The batch, with the strides of `a`, `b` and `out`.
Axes<3> batch_of(const Product& product);

}  // namespace plait::ops
