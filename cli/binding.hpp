// From the VALUE on the command line to an argument of the kernel, and back.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <plait/arg.hpp>
#include <plait/device.hpp>
#include <plait/parameter.hpp>

#include "array.hpp"

namespace plait::cli {

class Binding {
 public:
  /// Reads and converts `value`, and uploads it if the parameter is a buffer.
  Binding(const Device& device, const Parameter& parameter, const std::string& value);

  const Parameter& parameter() const { return parameter_; }
  Arg argument() const;
  /// In the parameter's elements; for raw bytes, in the given array's, or in words if those are
  /// smaller.
  std::size_t elements() const;
  /// The given array's, without an axis that is one element's lanes.
  std::vector<std::int64_t> shape() const;
  /// The buffer as it is now, in the shape that it was given. Of a type that NumPy has.
  Array download() const;

 private:
  Parameter parameter_;
  Array array_;         ///< Its data is dropped once a buffer holds it.
  DataType file_type_;  ///< Of the given records, if their fields had to be moved.
  AnyBuffer buffer_;
};

/// "y: f32 buffer, written".
std::string describe(const Parameter& parameter);

}  // namespace plait::cli
