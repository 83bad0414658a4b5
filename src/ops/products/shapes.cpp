#include "ops/products/shapes.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace plait::ops {
namespace {

class Input {
 public:
  Input(const AnyBuffer& view, const Form& form)
      : shape_(view.shape()), strides_(view.strides()), core_(std::max(form.depth, form.row)) {
    if (shape_.size() < core_) {
      fail(Errc::invalid_argument, "'{}' must be {}, but is {}", form.name, form.pattern,
           to_string(shape_));
    }
  }

  std::size_t core() const { return core_; }
  std::size_t leading() const { return shape_.size() - core_; }
  // Both count from the end, and broadcast.
  std::int64_t extent(std::size_t axis) const {
    return axis <= shape_.size() ? shape_[shape_.size() - axis] : 1;
  }
  std::int64_t stride(std::size_t axis) const {
    return extent(axis) > 1 ? strides_[shape_.size() - axis] : 0;
  }

 private:
  Shape shape_, strides_;
  std::size_t core_;
};

// Takes out the longest axis along which the operand `still` does not move.
Axis<3> take_longest(Axes<3>& axes, std::size_t still) {
  const auto length = [&](const Axis<3>& axis) {
    return axis.strides[still] == 0 ? axis.extent : 0;
  };
  const Axis<3>* best =
      std::max_element(axes.begin(), axes.end(),
                       [&](const auto& x, const auto& y) { return length(x) < length(y); });
  if (best == axes.end() || length(*best) == 0) return {};
  return axes.take(static_cast<std::size_t>(best - axes.begin()));
}

void fill(Product& product, Axes<3> axes) {
  axes.simplify(2);
  const Axis<3> rows = take_longest(axes, 1);
  const Axis<3> columns = take_longest(axes, 0);
  product.rows = rows.extent;
  product.columns = columns.extent;
  product.a.row = rows.strides[0];
  product.b.row = columns.strides[1];
  product.out.row = rows.strides[2];
  product.out.column = columns.strides[2];
  product.batches = axes.count();
  while (axes.size() != 0) {
    const Axis<3> slowest = axes.take(axes.size() - 1);
    const std::uint32_t at = product.batch_rank++;
    product.batch[at] = slowest.extent;
    product.a.batch[at] = slowest.strides[0];
    product.b.batch[at] = slowest.strides[1];
    product.out.batch[at] = slowest.strides[2];
  }
}

}  // namespace

Arranged arrange(const AnyBuffer& a, const Form& form_a, const AnyBuffer& b, const Form& form_b,
                 const AnyBuffer& out) {
  const Input x(a, form_a);
  const Input y(b, form_b);
  const auto refuse = [&](const std::string& why) {
    fail(Errc::invalid_argument, "'{}' is {} and '{}' is {}, taken as {} and {}: {}", form_a.name,
         to_string(a.shape()), form_b.name, to_string(b.shape()), form_a.pattern, form_b.pattern,
         why);
  };
  const std::int64_t depth = x.extent(form_a.depth);
  if (depth != y.extent(form_b.depth)) {
    refuse(text("the lengths {} and {} must be equal", depth, y.extent(form_b.depth)));
  }

  Shape shape;
  std::array<Shape, 3> strides;
  const auto add_axis = [&](std::int64_t extent, std::int64_t along_a, std::int64_t along_b) {
    shape.push_back(extent);
    // An empty view's strides are meaningless, so they are replaced by zero.
    strides[0].push_back(depth == 0 ? 0 : along_a);
    strides[1].push_back(depth == 0 ? 0 : along_b);
  };
  for (std::size_t axis = std::max(x.leading(), y.leading()); axis > 0; --axis) {
    const std::int64_t first = x.extent(x.core() + axis);
    const std::int64_t second = y.extent(y.core() + axis);
    if (first != second && first != 1 && second != 1) {
      refuse(text("the leading extents {} and {} do not broadcast", first, second));
    }
    add_axis(first == 1 ? second : first, x.stride(x.core() + axis), y.stride(y.core() + axis));
  }
  if (form_a.row != 0) add_axis(x.extent(form_a.row), x.stride(form_a.row), 0);
  if (form_b.row != 0) add_axis(y.extent(form_b.row), 0, y.stride(form_b.row));
  if (shape.size() == 0 ? out.size() != 1 : out.shape() != shape) {
    refuse(text("'out' must be {}, not {}", shape.size() == 0 ? "one element" : to_string(shape),
                to_string(out.shape())));
  }

  Arranged result;
  Product& product = result.product;
  product.depth = depth;
  product.a = {.dtype = a.dtype(), .depth = depth > 1 ? x.stride(form_a.depth) : 1};
  product.b = {.dtype = b.dtype(), .depth = depth > 1 ? y.stride(form_b.depth) : 1};
  product.out.dtype = out.dtype();
  product.batches = 0;
  if (out.size() == 0) return result;
  strides[2] = out.strides();
  fill(product, axes_of<3>(shape, strides));
  result.swapped = product.rows == 1 && product.columns > 1;
  if (result.swapped) swap_inputs(product);
  return result;
}

void swap_inputs(Product& product) {
  std::swap(product.a, product.b);
  std::swap(product.rows, product.columns);
  std::swap(product.out.row, product.out.column);
}

Axes<3> batch_of(const Product& product) {
  Axes<3> axes;
  for (std::uint32_t axis = product.batch_rank; axis-- > 0;) {
    axes.push({product.batch[axis],
               {product.a.batch[axis], product.b.batch[axis], product.out.batch[axis]}});
  }
  return axes;
}

}  // namespace plait::ops
