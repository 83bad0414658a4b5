#include "textures.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "error.hpp"
#include "npy.hpp"
#include "png.hpp"
#include "syntax.hpp"

namespace plait::cli {
namespace {

constexpr std::string_view kSrgb = "srgb:";
constexpr std::size_t kAlpha = 3;

// In the order of their enumerations.
constexpr std::array kFilters = {"nearest", "linear"};
constexpr std::array kWraps = {"repeat", "mirror", "clamp"};
constexpr std::array kComparisons = {"never",   "less",      "equal",         "less_equal",
                                     "greater", "not_equal", "greater_equal", "always"};

template <class Enum, class Names>
bool choose(const Names& names, const std::string& word, Enum& choice) {
  const auto found = std::find(names.begin(), names.end(), word);
  if (found != names.end()) choice = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(letter & 0x7f));
  return extension;
}

std::size_t lanes_of(const Parameter& parameter) { return parameter.size / sizeof(float); }
bool is_flat(const Parameter& parameter) { return parameter.dimension == Dimension::d2; }

float decode_srgb(float x) {
  return x <= 0.04045F ? x / 12.92F : std::pow((x + 0.055F) / 1.055F, 2.4F);
}
float encode_srgb(float x) {
  return x <= 0.0031308F ? x * 12.92F : 1.055F * std::pow(x, 1 / 2.4F) - 0.055F;
}

// Each of these three gives (slices, rows, columns, channels).

Array zeros(const Parameter& parameter, std::string counts) {
  const bool width_first = counts.find('x') != std::string::npos;
  std::replace(counts.begin(), counts.end(), 'x', ',');
  std::vector<std::int64_t> shape = parse_counts(counts);
  if (width_first) std::reverse(shape.begin(), shape.end());
  if (shape.size() != (is_flat(parameter) ? 2 : 3)) {
    refuse("its size is zeros:{}", is_flat(parameter) ? "WIDTHxHEIGHT" : "WIDTHxHEIGHTxSLICES");
  }
  if (is_flat(parameter)) shape.insert(shape.begin(), 1);
  shape.push_back(1);
  return {parameter.dtype, sizeof(float), shape, {}};
}

Array from_npy(const Parameter& parameter, const std::string& path) {
  Array array = read_npy(path);
  if (kind_of(array.dtype) != kind_of(parameter.dtype)) {
    refuse("it holds {}, but the texture takes {}; if that is meant, save x.astype(numpy.{})",
           numpy_name(array.dtype), to_string(parameter.dtype), numpy_name(parameter.dtype));
  }
  std::vector<std::int64_t> shape = array.shape;
  if (is_flat(parameter)) shape.insert(shape.begin(), 1);
  if (shape.size() == 3) shape.push_back(1);
  if (shape.size() != 4 || shape[3] < 1 || shape[3] > 4) {
    refuse("its shape is ({}), but the texture takes ({}rows, columns), and up to 4 channels",
           fmt::join(array.shape, ", "), is_flat(parameter) ? "" : "slices, ");
  }
  if (array.dtype != parameter.dtype) array = convert(array, parameter.dtype);
  array.shape = shape;
  return array;
}

Array from_pngs(const Parameter& parameter, const std::string& value) {
  std::error_code unreadable;
  const bool one = is_flat(parameter) || std::filesystem::exists(value, unreadable);
  Array all = {};
  for (const std::string& path : one ? std::vector{value} : split(value)) {
    Array image = one ? read_png(path) : about(path, read_png, path);
    image.shape.insert(image.shape.begin(), 1);
    if (all.shape.empty()) {
      all = std::move(image);
      continue;
    }
    if (image.dtype != all.dtype || image.shape[1] != all.shape[1] ||
        image.shape[2] != all.shape[2]) {
      refuse("{} differs from the first picture in its size or its bit depth", path);
    }
    check_image_size(all.shape[2], all.shape[1], ++all.shape[0]);
    all.data.insert(all.data.end(), image.data.begin(), image.data.end());
  }
  if (all.shape.empty()) refuse("a texture takes a PNG file, a .npy file or zeros:WIDTHxHEIGHT");
  return all;
}

Format format_for(const Parameter& parameter) {
  if (parameter.depth) return Format::depth32_float;
  const bool single = lanes_of(parameter) == 1;
  if (parameter.dtype == DType::u32) return single ? Format::r32_uint : Format::rgba32_uint;
  if (parameter.dtype == DType::i32) return single ? Format::r32_sint : Format::rgba32_sint;
  if (lanes_of(parameter) == 2) return Format::rg32_float;
  return single ? Format::r32_float : Format::rgba32_float;
}

// As 32-bit channels of `dtype`. A PNG's numbers become 0 to 1 for a texture of floats.
std::vector<std::uint32_t> widen(const Array& image, DType dtype, std::size_t channels, bool srgb) {
  std::vector<std::uint32_t> table(image.item_bytes < 4 ? 1U << (8 * image.item_bytes) : 0);
  std::vector<std::uint32_t> colors = table;
  for (std::uint32_t i = 0; i < table.size(); ++i) {
    const float unit = static_cast<float>(i) / static_cast<float>(table.size() - 1);
    table[i] = dtype == DType::f32 ? std::bit_cast<std::uint32_t>(unit) : i;
    colors[i] = srgb ? std::bit_cast<std::uint32_t>(decode_srgb(unit)) : table[i];
  }
  const auto given = static_cast<std::size_t>(image.shape[3]);
  const std::uint32_t one = dtype == DType::f32 ? std::bit_cast<std::uint32_t>(1.F) : 1;
  std::vector<std::uint32_t> words(image.size() / given * channels);
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t channel = i % channels, at = i / channels * given + channel;
    if (channel >= given) {
      words[i] = channel == kAlpha ? one : 0;
    } else if (table.empty()) {
      words[i] = element_at<std::uint32_t>(image, at);
    } else {
      words[i] = (channel == kAlpha
                      ? table
                      : colors)[image.item_bytes == 1 ? element_at<std::uint8_t>(image, at)
                                                      : element_at<std::uint16_t>(image, at)];
    }
  }
  return words;
}

Texture make_texture(const Device& device, const Parameter& parameter, Format format,
                     std::size_t width, std::size_t height, std::size_t slices) {
  const FormatSupport support = device.format_support(format);
  const bool volume = parameter.dimension == Dimension::d3;
  const bool mips =
      !is_storage(parameter) && !parameter.depth && !volume && support.filtered && support.rendered;
  return device.texture({.format = format,
                         .dimension = parameter.dimension,
                         .width = width,
                         .height = height,
                         .depth = volume ? slices : 1,
                         .layers = volume ? 1 : slices,
                         .mips = mips ? kAllMips : 1,
                         .label = parameter.name});
}

}  // namespace

Sampler parse_sampler(const Device& device, const Parameter& parameter, const std::string& value) {
  SamplerDesc desc = {.wrap = Wrap::clamp};
  Compare compare = Compare::less_equal;
  for (const std::string& word : split(value)) {
    if (choose(kFilters, word, desc.filter) || choose(kWraps, word, desc.wrap) ||
        (parameter.depth && choose(kComparisons, word, compare))) {
      continue;
    }
    refuse("a sampler takes a filter ({}) and a wrap ({}){}, but not '{}'",
           fmt::join(kFilters, ", "), fmt::join(kWraps, ", "),
           parameter.depth ? fmt::format(" and a test ({})", fmt::join(kComparisons, ", ")) : "",
           word);
  }
  if (parameter.depth) desc.compare = compare;
  return device.sampler(desc);
}

TextureBinding::TextureBinding(const Device& device, const Parameter& parameter,
                               const std::string& value)
    : parameter_(parameter) {
  if (parameter.multisampled) refuse("only a render pass can fill a multisampled texture");
  const bool srgb = value.starts_with(kSrgb), blank = value.starts_with(kZeros);
  const std::string path = texture_path(value);
  const bool npy = extension_of(path) == ".npy";
  if (srgb && (npy || parameter.dtype != DType::f32)) {
    refuse("srgb: is for a PNG file and a texture of floats");
  }
  const Array image = blank ? zeros(parameter, value.substr(kZeros.size()))
                      : npy ? from_npy(parameter, path)
                            : from_pngs(parameter, path);
  check_image_size(image.shape[2], image.shape[1], image.shape[0]);
  has_16_bits_ = image.dtype == DType::u16;

  const bool as_stored = image.dtype == DType::u8 && parameter.dtype == DType::f32 &&
                         !is_storage(parameter) && !parameter.depth;
  const Format stored = srgb ? Format::rgba8_srgb : Format::rgba8_unorm;
  const Format format = as_stored ? stored : format_for(parameter);
  texture_ =
      make_texture(device, parameter, format, image.shape[2], image.shape[1], image.shape[0]);
  if (blank) return;
  if (as_stored) {
    texture_.mip(0).write(image.data);
  } else {
    texture_.mip(0).write(widen(image, parameter.dtype, info_of(format).channels, srgb));
  }
  if (texture_.mip_count() == 1) return;
  Commands list = device.commands();
  list.generate_mips(texture_);
  list.submit();
}

TextureBinding::TextureBinding(const Device& device, const Parameter& parameter,
                               const Texture& like)
    : parameter_(parameter),
      texture_(make_texture(device, parameter, format_for(parameter), like.width(), like.height(),
                            is_flat(parameter) ? 1 : like.depth() * like.layer_count())) {}

Array TextureBinding::download() const {
  Array array = {parameter_.dtype,
                 sizeof(float),
                 {texture_.height(), texture_.width()},
                 texture_.read<std::byte>()};
  const auto count = [](std::size_t size) { return static_cast<std::int64_t>(size); };
  if (!is_flat(parameter_)) array.shape.insert(array.shape.begin(), count(slices()));
  if (lanes_of(parameter_) > 1) array.shape.push_back(count(lanes_of(parameter_)));
  return array;
}

std::vector<std::byte> TextureBinding::to_png(std::string_view value, bool with_16_bits) const {
  const Array texels = download();
  const bool floats = texels.dtype == DType::f32, srgb = value.starts_with(kSrgb);
  for (std::size_t i = 0; !floats && i < texels.size(); ++i) {
    const auto number = element_at<std::uint32_t>(texels, i);
    if (number > UINT16_MAX)
      refuse("it holds {}, and a PNG ends at 65535; save a .npy file", number);
    with_16_bits = with_16_bits || number > UINT8_MAX;
  }
  const std::size_t lanes = lanes_of(parameter_), channels = lanes == 2 ? 3 : lanes;
  const DType dtype = with_16_bits ? DType::u16 : DType::u8;
  Array image = {dtype, size_of(dtype), {texture_.height(), texture_.width(), 0}, {}};
  image.shape[2] = static_cast<std::int64_t>(channels);
  image.data.resize(bytes_of(image.shape, image.item_bytes));
  for (std::size_t i = 0; i < texels.size(); ++i) {
    auto number = element_at<std::uint32_t>(texels, i);
    if (floats) {
      const auto given = std::bit_cast<float>(number);
      float unit = given > 0 ? std::min(given, 1.F) : 0;  // NaN is black.
      if (srgb && i % lanes != kAlpha) unit = encode_srgb(unit);
      number = static_cast<std::uint32_t>(std::lround(unit * (with_16_bits ? 65535.0 : 255.0)));
    }
    std::memcpy(&image.data[(i / lanes * channels + i % lanes) * image.item_bytes], &number,
                image.item_bytes);
  }
  return encode_png(image);
}

std::string texture_path(std::string_view value) {
  return std::string(value.substr(value.starts_with(kSrgb) ? kSrgb.size() : 0));
}

bool saves_as_npy(const Parameter& parameter, std::string_view value) {
  const std::string extension = extension_of(texture_path(value));
  const bool npy = extension == ".npy";
  if (!is_storage(parameter)) {
    refuse("the kernel does not write that");
  }
  if (!npy && !extension.empty() && extension != ".png") {
    refuse("a texture is saved as .png or .npy, not as {}", extension);
  }
  if (!npy && !is_flat(parameter)) refuse("a PNG holds one 2D picture; save a .npy file");
  if (value.starts_with(kSrgb) && (npy || parameter.dtype != DType::f32)) {
    refuse("srgb: is for a PNG file and a texture of floats");
  }
  return npy;
}

}  // namespace plait::cli
