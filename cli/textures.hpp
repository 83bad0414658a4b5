// From the VALUE on the command line to a texture or a sampler, and from a texture to a file.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <plait/device.hpp>
#include <plait/texture.hpp>

#include "array.hpp"

namespace plait::cli {

/// Whether it is a texture that the kernel writes.
inline bool is_storage(const Parameter& parameter) {
  return parameter.object == ObjectKind::texture && parameter.access != Access::read;
}

Sampler parse_sampler(const Device& device, const Parameter& parameter, const std::string& value);

class TextureBinding {
 public:
  /// Reads, converts and uploads `value`.
  TextureBinding(const Device& device, const Parameter& parameter, const std::string& value);
  /// Zeros, as large as `like`.
  TextureBinding(const Device& device, const Parameter& parameter, const Texture& like);

  const Parameter& parameter() const { return parameter_; }
  const Texture& texture() const { return texture_; }
  std::size_t slices() const { return std::size_t{texture_.depth()} * texture_.layer_count(); }
  bool has_16_bits() const { return has_16_bits_; }  ///< It came from such a PNG.

  /// A storage texture as it is now: slices if it can have several, rows, columns, and lanes if it
  /// has several.
  Array download() const;
  /// The same as a PNG file. `value` is the destination, as the user gave it.
  std::vector<std::byte> to_png(std::string_view value, bool with_16_bits) const;

 private:
  Parameter parameter_;
  Texture texture_;
  bool has_16_bits_ = false;
};

/// The file that `--out NAME=value` names for a texture.
std::string texture_path(std::string_view value);

/// Whether that is a .npy file, and not a PNG. Throws if it is neither, or cannot hold the texture.
bool saves_as_npy(const Parameter& parameter, std::string_view value);

}  // namespace plait::cli
