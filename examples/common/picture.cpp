#include "picture.hpp"

#include <png.h>
#include <turbojpeg.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string_view>

#include "cli/outputs.hpp"

namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 30;

Picture blank(std::uint32_t width, std::uint32_t height, std::string_view file) {
  constexpr std::uint64_t kMaxPixels = 1 << 29;
  // Deflate reaches 1,032 to 1, and a pixel may be one bit. JPEG's usual coding is less dense.
  constexpr std::uint64_t kMaxPixelsPerByte = 8 * std::uint64_t{1032}, kAlwaysTaken = 1 << 22;
  const std::uint64_t pixels = std::uint64_t{width} * height;
  if (pixels == 0) throw std::runtime_error("it has no pixels");
  if (pixels > kMaxPixels) throw std::runtime_error("it has more than 2^29 pixels");
  if (pixels > kAlwaysTaken + kMaxPixelsPerByte * file.size()) {
    throw std::runtime_error("it is far too short for the " + std::to_string(pixels) +
                             " pixels that it claims");
  }
  return {static_cast<std::int32_t>(width), static_cast<std::int32_t>(height),
          std::vector<std::uint32_t>(pixels)};
}

Picture decode_png(std::string_view file) {
  png_image png = {.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, void (*)(png_image*)> owner(&png, png_image_free);
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) != 0) {
    Picture picture = blank(png.width, png.height, file);
    png.format = PNG_FORMAT_RGBA;
    png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    if (png_image_finish_read(&png, nullptr, picture.pixels.data(), 0, nullptr) != 0)
      return picture;
  }
  throw std::runtime_error(std::string("the PNG is damaged: ") + png.message);
}

/// Exif's code, from 1 to 8, for how the camera was held. 1 is upright.
unsigned orientation_of(std::string_view jpeg) {
  constexpr unsigned kOrientationTag = 0x112;
  constexpr std::string_view kMarker("Exif\0\0", 6);
  const std::size_t start = jpeg.find(kMarker);
  if (start == std::string_view::npos) return 1;
  const std::string_view tiff = jpeg.substr(start + kMarker.size());
  const auto number = [&](std::size_t at, std::size_t bytes) {
    unsigned value = 0;
    for (std::size_t i = 0; i < bytes && at + bytes <= tiff.size(); ++i) {
      value =
          value << 8 | static_cast<unsigned char>(tiff[at + (tiff[0] == 'M' ? i : bytes - 1 - i)]);
    }
    return value;
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, 2);
  }
  return 1;
}

Picture upright(Picture stored, unsigned orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transpose = orientation >= 5;
  const bool mirror = orientation % 4 >= 2, flip = (orientation - 1) % 4 >= 2;
  Picture result = stored;
  if (transpose) std::swap(result.width, result.height);
  for (int y = 0; y < result.height; ++y) {
    for (int x = 0; x < result.width; ++x) {
      const int u = mirror ? result.width - 1 - x : x, v = flip ? result.height - 1 - y : y;
      result.pixels[y * result.width + x] =
          stored.pixels[transpose ? u * stored.width + v : v * stored.width + u];
    }
  }
  return result;
}

Picture decode_jpeg(std::string_view file) {
  const std::unique_ptr<void, int (*)(tjhandle)> jpeg(tjInitDecompress(), tjDestroy);
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  int width = 0, height = 0, subsampling = 0, colours = 0;
  if (tjDecompressHeader3(jpeg.get(), bytes, file.size(), &width, &height, &subsampling,
                          &colours) == 0) {
    Picture picture = blank(width, height, file);
    auto* pixels = reinterpret_cast<unsigned char*>(picture.pixels.data());
    if (tjDecompress2(jpeg.get(), bytes, file.size(), pixels, width, 0, height, TJPF_RGBA,
                      TJFLAG_LIMITSCANS) == 0) {
      return upright(std::move(picture), orientation_of(file));
    }
  }
  throw std::runtime_error(std::string("the JPEG cannot be decoded: ") +
                           tjGetErrorStr2(jpeg.get()));
}

// Stops at once at what is no picture, which may never end.
std::string read_bytes(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(path, unknown);
  std::string file;
  for (std::string chunk(1 << 16, '\0'); stream;) {
    stream.read(chunk.data(), std::ssize(chunk));
    if (stream.bad()) break;
    file.append(chunk, 0, stream.gcount());
    if (!file.starts_with("\x89PNG") && !file.starts_with("\xFF\xD8")) {
      throw std::runtime_error("it is neither a PNG nor a JPEG");
    }
    if ((unknown ? file.size() : size) > kMaxFileBytes) {
      throw std::runtime_error("it is larger than the limit of 1 GiB");
    }
  }
  if (!stream.eof()) throw std::runtime_error(std::strerror(errno));
  return file;
}

}  // namespace

Picture read_picture(const std::string& path) {
  try {
    const std::string file = read_bytes(path);
    return file.starts_with("\x89PNG") ? decode_png(file) : decode_jpeg(file);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot read " + path + ": " + error.what());
  }
}

void write_png(const Picture& picture, const std::string& path) {
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(picture.width),
                   .height = static_cast<png_uint_32>(picture.height),
                   .format = PNG_FORMAT_RGBA};
  std::string file(PNG_IMAGE_PNG_SIZE_MAX(png), '\0');
  png_alloc_size_t size = file.size();
  if (png_image_write_to_memory(&png, file.data(), &size, 0, picture.pixels.data(), 0, nullptr) ==
      0) {
    throw std::runtime_error("cannot write " + path + ": " + png.message);
  }
  plait::cli::Outputs outputs;
  outputs.write(path, {std::as_bytes(std::span(file).first(size))});
  outputs.commit();
}
