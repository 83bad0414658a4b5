#pragma once

#include <algorithm>
#include <cmath>

namespace pathtrace {

template <class T>
struct Vector {
  T x = 0, y = 0, z = 0;

  friend Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  friend Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  friend Vector operator*(Vector a, T b) { return {a.x * b, a.y * b, a.z * b}; }
  friend bool operator==(Vector, Vector) = default;
  friend T dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
  friend T length(Vector a) { return std::hypot(a.x, a.y, a.z); }
  friend Vector cross(Vector a, Vector b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
  friend Vector lower(Vector a, Vector b) {
    return {std::min(a.x, b.x), std::min(a.y, b.y), std::min(a.z, b.z)};
  }
  friend Vector upper(Vector a, Vector b) {
    return {std::max(a.x, b.x), std::max(a.y, b.y), std::max(a.z, b.z)};
  }
  /// Zero for a vector without a direction.
  friend Vector unit(Vector a) { return std::isnormal(length(a)) ? a * (1 / length(a)) : Vector{}; }
};

using Float3 = Vector<float>;
using Double3 = Vector<double>;

inline Float3 narrow(Double3 a) {
  return {static_cast<float>(a.x), static_cast<float>(a.y), static_cast<float>(a.z)};
}

}  // namespace pathtrace
