// The family behind Feature::cooperative_vectors.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include <plait/dtype.hpp>

namespace plait::hal {

class Matrices {
 public:
  static constexpr std::string_view kName = "matrices";

  /// A row-major matrix in the layout that the device multiplies cooperative vectors by.
  virtual std::vector<std::byte> convert(std::span<const f16> matrix, std::size_t rows,
                                         std::size_t columns) const = 0;

 protected:
  ~Matrices() = default;
};

}  // namespace plait::hal
