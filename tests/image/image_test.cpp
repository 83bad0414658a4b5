// Runs the image example as a user would, and compares its pixels with plain loops.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include <plait/device_info.hpp>

#include "common/program.hpp"
#include "landscape.hpp"
#include "picture.hpp"

namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;

int channel(std::uint32_t pixel, int index) { return static_cast<int>(pixel >> (8 * index) & 255); }

/// `plane` under the filter across * down, with the border repeated.
std::vector<int> convolve(const std::vector<int>& plane, int width, const std::vector<int>& across,
                          const std::vector<int>& down) {
  const int height = static_cast<int>(plane.size()) / width;
  const int size = static_cast<int>(across.size());
  std::vector<int> result(plane.size());
  for (int i = 0; i < width * height; ++i) {
    for (int tap = 0; tap < size * size; ++tap) {
      const int x = std::clamp(i % width + tap % size - size / 2, 0, width - 1);
      const int y = std::clamp(i / width + tap / size - size / 2, 0, height - 1);
      result[i] += across[tap % size] * down[tap / size] * plane[y * width + x];
    }
  }
  return result;
}

Picture expected_from(Picture picture) {
  const int total = picture.width * picture.height;
  std::vector<int> luma;
  std::array<int, 256> counts = {}, curve = {};
  for (const std::uint32_t p : picture.pixels) {
    luma.push_back((77 * channel(p, 0) + 150 * channel(p, 1) + 29 * channel(p, 2) + 128) / 256);
    ++counts[luma.back()];
  }
  for (int level = 0, darker = 0; level < 256; darker += counts[level++]) {
    curve[level] = (level + (darker + counts[level] / 2) * 255 / total) / 2;
  }
  std::vector<int> blurred = convolve(luma, picture.width, {1, 4, 6, 4, 1}, {1, 4, 6, 4, 1});
  for (int& sum : blurred) sum = (sum + 128) / 256;
  const std::vector<int> dx = convolve(blurred, picture.width, {-1, 0, 1}, {1, 2, 1});
  const std::vector<int> dy = convolve(blurred, picture.width, {1, 2, 1}, {-1, 0, 1});
  for (int i = 0; i < total; ++i) {
    const int light = 255 - std::clamp(std::abs(dx[i]) + std::abs(dy[i]) - 16, 0, 255);
    std::uint32_t pixel = picture.pixels[i] & 0xFF000000;
    for (int c = 0; c < 3; ++c) {
      const int lifted = channel(picture.pixels[i], c) * (curve[luma[i]] + 1) / (luma[i] + 1);
      pixel |= std::min(lifted, 255) * light / 255 << (8 * c);
    }
    picture.pixels[i] = pixel;
  }
  return picture;
}

Picture noise(int width, int height) {
  std::mt19937 random(width);
  Picture picture{width, height, std::vector<std::uint32_t>(std::size_t{1} * width * height)};
  for (std::uint32_t& pixel : picture.pixels) pixel = random();
  return picture;
}

/// A grey JPEG whose 8 by 8 blocks are 10 20 30 over 40 50 60, with this Exif orientation.
std::string blocks_jpeg(char orientation) {
  std::vector<unsigned char> grey(std::size_t{24} * 16);
  for (std::size_t i = 0; i < grey.size(); ++i) grey[i] = 10 * (1 + i % 24 / 8 + i / 192 * 3);
  std::string jpeg(tjBufSize(24, 16, TJSAMP_GRAY), '\0');
  auto* bytes = reinterpret_cast<unsigned char*>(jpeg.data());
  unsigned long size = jpeg.size();
  tjhandle encoder = tjInitCompress();
  tjCompress2(encoder, grey.data(), 24, 0, 16, TJPF_GRAY, &bytes, &size, TJSAMP_GRAY, 100,
              TJFLAG_NOREALLOC);
  tjDestroy(encoder);
  jpeg.resize(size);
  using namespace std::string_literals;
  return jpeg.insert(2, "\xFF\xE1\0\x22"s + "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s +
                            orientation + std::string(6, '\0'));
}

class Image : public plait::test::ProgramTest {
 protected:
  Image() : ProgramTest("plait-image") {}

  static void expect_result_for(const Picture& input) {
    const Picture result = read_picture("image.png");
    EXPECT_EQ(result.width, input.width);
    EXPECT_TRUE(result.pixels == expected_from(input).pixels);
  }
};

TEST_F(Image, EveryBackEndGivesTheReferencePixels) {
  std::set<std::string> backends;
  for (const plait::DeviceInfo& device : plait::devices()) backends.insert(device.backend);
  for (const std::string& backend : backends) {
    for (const Picture& input : {noise(1, 1), noise(3, 40), noise(211, 97)}) {
      SCOPED_TRACE(backend + ", width " + std::to_string(input.width));
      write_png(input, "in.png");
      EXPECT_THAT(run("in.png --device " + backend), HasSubstr("device:   " + backend));
      expect_result_for(input);
    }
  }
}

TEST_F(Image, DrawsAPictureAndOverlapsItsBranches) {
  EXPECT_THAT(run(""), HasSubstr("commands: 7\nbarriers: 3\ntime:"));
  expect_result_for(draw_picture());
}

TEST_F(Image, TakesAJpegAndTurnsItUpright) {
  const std::vector<std::vector<int>> blocks_by_orientation = {
      {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
      {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    std::ofstream("in.jpg") << blocks_jpeg(orientation);
    const Picture picture = read_picture("in.jpg");
    std::vector<int> blocks;
    for (int y = 0; y < picture.height; y += 8) {
      for (int x = 0; x < picture.width; x += 8) {
        blocks.push_back(channel(picture.pixels[y * picture.width + x], 1) / 10);
      }
    }
    EXPECT_THAT(blocks, ElementsAreArray(blocks_by_orientation[orientation - 1]));
  }
  run("in.jpg");
  expect_result_for(read_picture("in.jpg"));
}

TEST_F(Image, ASmallFileThatClaimsManyPixelsIsRefusedUnread) {
  std::string jpeg = blocks_jpeg(1);
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "NNNN");  // 20,046 on each side.
  std::ofstream("huge.jpg") << jpeg;
  EXPECT_THAT(run("huge.jpg", 1), HasSubstr("too short for the 401842116 pixels"));
  EXPECT_THAT(run("/dev/zero", 1), HasSubstr("neither a PNG nor a JPEG"));
}

TEST_F(Image, BadFilesAreNamedAndWriteNothing) {
  write_png(noise(20, 20), "cut.png");
  std::filesystem::resize_file("cut.png", 200);
  std::ofstream("cut.jpg") << blocks_jpeg(1).substr(0, 200);
  std::ofstream("text.png") << "hello";
  EXPECT_THAT(run("cut.png", 1), HasSubstr("cut.png: the PNG is damaged"));
  EXPECT_THAT(run("cut.jpg", 1), HasSubstr("cannot read cut.jpg"));
  EXPECT_THAT(run("text.png", 1), HasSubstr("neither a PNG nor a JPEG"));
  EXPECT_THAT(run("absent.png", 1), HasSubstr("No such file"));
  EXPECT_THAT(run("--out absent/image.png", 1), HasSubstr("cannot write absent/image.png"));
  EXPECT_FALSE(std::filesystem::exists("image.png"));
}

}  // namespace
