#include "png.hpp"

#include <png.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "error.hpp"

namespace plait::cli {
namespace {

// libpng lets its error handler throw, and owns nothing that png_destroy_*_struct does not free.
[[noreturn]] void on_error(png_structp /*png*/, const char* message) {
  refuse("the PNG is damaged: {}", message);
}
void on_warning(png_structp /*png*/, const char* /*message*/) {}

void read_bytes(png_structp png, png_bytep to, std::size_t size) {
  auto* file = static_cast<std::FILE*>(png_get_io_ptr(png));
  if (std::fread(to, 1, size, file) == size) return;
  refuse("{}", std::ferror(file) != 0 ? std::strerror(errno) : "the PNG is cut short");
}

void write_bytes(png_structp png, png_bytep from, std::size_t size) {
  auto& file = *static_cast<std::vector<std::byte>*>(png_get_io_ptr(png));
  const auto bytes = std::as_bytes(std::span(from, size));
  file.insert(file.end(), bytes.begin(), bytes.end());
}

class Codec {
 public:
  explicit Codec(bool writes)
      : png((writes ? png_create_write_struct : png_create_read_struct)(
            PNG_LIBPNG_VER_STRING, nullptr, on_error, on_warning)),
        info(png_create_info_struct(png)),
        writes_(writes) {
    if (info == nullptr) throw std::bad_alloc();
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() {
    writes_ ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr);
  }

  png_structp png;
  png_infop info;

 private:
  bool writes_;
};

void read_signature(std::FILE* file, png_structp png) {
  std::array<png_byte, 8> start = {};
  const std::size_t size = std::fread(start.data(), 1, start.size(), file);
  if (std::ferror(file) != 0) refuse("{}", std::strerror(errno));
  if (size == 0) refuse("the file is empty");
  if (start[0] == 0xFF && start[1] == 0xD8) refuse("it is a JPEG; save it as a PNG");
  if (png_sig_cmp(start.data(), 0, size) != 0) refuse("it is not a PNG file");
  png_set_sig_bytes(png, static_cast<int>(size));
}

}  // namespace

void check_image_size(std::int64_t width, std::int64_t height, std::int64_t layers) {
  if (width == 0 || height == 0 || layers == 0) refuse("a texture cannot be empty");
  if (width > kMaxImageSide || height > kMaxImageSide ||
      layers > kMaxImagePixels / (width * height)) {
    refuse("it has {} x {}{} pixels, and the limits are {} on a side and {} in all", width, height,
           layers == 1 ? "" : fmt::format(" x {}", layers), kMaxImageSide, kMaxImagePixels);
  }
}

Array read_png(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) refuse("{}", std::strerror(errno));
  const Codec codec(false);
  png_structp png = codec.png;
  read_signature(file.get(), png);
  png_set_read_fn(png, file.get(), read_bytes);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours have a better message.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // Skips all metadata.
  png_read_info(png, codec.info);
  const std::int64_t width = png_get_image_width(png, codec.info);
  const std::int64_t height = png_get_image_height(png, codec.info);
  check_image_size(width, height);

  png_set_expand(png);
  png_set_gray_to_rgb(png);
  png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, codec.info);

  const DType dtype = png_get_bit_depth(png, codec.info) == 16 ? DType::u16 : DType::u8;
  Array image{dtype, size_of(dtype), {height, width, 4}, {}};
  const std::size_t row = png_get_rowbytes(png, codec.info);
  image.data.reserve(row * height);
  for (int pass = 0; pass < passes; ++pass) {
    for (std::int64_t y = 0; y < height; ++y) {
      // Row by row, so that a short file which claims a large picture touches little memory.
      if (pass == 0) image.data.resize(row * (y + 1));
      png_read_row(png, reinterpret_cast<png_bytep>(&image.data[row * y]), nullptr);
    }
  }
  return image;
}

std::vector<std::byte> encode_png(const Array& image) {
  const auto height = static_cast<png_uint_32>(image.shape.at(0));
  const std::int64_t channels = image.shape.at(2);
  const int colours = channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_RGBA;
  std::vector<std::byte> file;
  const Codec codec(true);
  png_set_write_fn(codec.png, &file, write_bytes, [](png_structp) {});
  png_set_IHDR(codec.png, codec.info, static_cast<png_uint_32>(image.shape.at(1)), height,
               static_cast<int>(8 * image.item_bytes),
               channels == 1 ? PNG_COLOR_TYPE_GRAY : colours, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(codec.png, codec.info);
  png_set_swap(codec.png);
  const std::size_t row = image.data.size() / height;
  for (std::size_t y = 0; y < height; ++y) {
    png_write_row(codec.png, reinterpret_cast<png_const_bytep>(&image.data[row * y]));
  }
  png_write_end(codec.png, nullptr);
  return file;
}

}  // namespace plait::cli
