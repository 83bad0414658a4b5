#include <cmath>
#include <numeric>

#include "graphics/support.hpp"

namespace plait::test {
namespace {

using Bytes = std::vector<std::uint8_t>;
using testing::FloatNear;
using testing::Pointwise;

// Every byte is below 0x3c, so no float format finds a NaN, and no depth is past 1.
Bytes noise(std::size_t count, uint32_t seed = 1) {
  Bytes bytes(count);
  for (auto& byte : bytes) byte = 4 + ((seed = seed * 1664525 + 1013904223) >> 16) % 0x38;
  return bytes;
}

std::vector<float> channel(const Buffer<Float4>& seen, std::size_t index) {
  std::vector<float> values;
  for (const Float4& each : seen.read()) values.push_back(each[index]);
  return values;
}

auto near(const std::vector<float>& values, float error) {
  return Pointwise(FloatNear(error), values);
}

PLAIT_SUITE(Features);

TEST_P(Features, WhatADeviceLacksIsRefusedByName) {
  if (device.supports(Feature::raster)) {
    if (device.supports(Feature::bindless)) GTEST_SKIP() << "the device lacks neither";
    EXPECT_ERROR(device.texture({}).handle(), Errc::unsupported, "bindless");
    EXPECT_ERROR(device.sampler().handle(), Errc::unsupported, "bindless");
    EXPECT_ERROR(kernel(embedded::graphics(), "sample_handles"), Errc::unsupported, "bindless");
    return;
  }
  EXPECT_FALSE(device.format_support(Format::rgba8_unorm).sampled);
  EXPECT_ERROR(device.texture({}), Errc::unsupported, "raster");
  EXPECT_ERROR(device.sampler(), Errc::unsupported, "raster");
  EXPECT_ERROR(device.render_pipeline({}), Errc::unsupported, "raster");
  EXPECT_ERROR(device.surface({}), Errc::unsupported, "raster");
  EXPECT_ERROR(device.commands().render({}), Errc::unsupported, "raster");
  const Library library = device.compile(embedded::graphics());
  EXPECT_ERROR(library.kernel("sample_2d"), Errc::unsupported, "raster");
  EXPECT_ERROR(library.shader("plain"), Errc::unsupported, "raster");
}

PLAIT_GRAPHICS_SUITE(Textures);

TEST_P(Textures, EveryFormatStartsZeroedAndRoundTrips) {
  for (const Format format : {Format::rgba8_unorm, Format::rgba8_srgb, Format::rgba16_float,
                              Format::rgba32_float, Format::r32_uint, Format::depth32_float}) {
    ASSERT_TRUE(device.format_support(format).sampled) << to_string(format);
  }
  for (int index = 0; index < kFormatCount; ++index) {
    const auto format = static_cast<Format>(index);
    SCOPED_TRACE(to_string(format));
    const TextureDesc desc = {.format = format, .width = 5, .height = 3, .mips = kAllMips};
    if (!device.format_support(format).sampled) {
      EXPECT_ERROR(device.texture(desc), Errc::unsupported, to_string(format));
      continue;
    }
    const Texture texture = device.texture(desc);
    const Bytes texels = noise(std::size_t{15 + 2 + 1} * info_of(format).bytes);
    EXPECT_EQ(texture.read(), Bytes(texels.size()));
    if (info_of(format).stencil) {
      EXPECT_ERROR(texture.write(texels), Errc::invalid_argument, "stencil");
      continue;
    }
    texture.write(texels);
    EXPECT_EQ(texture.read(), texels);
  }
}

TEST_P(Textures, AnyWidthIsPackedTightly) {
  for (const Format format : {Format::r8_unorm, Format::rgba8_unorm, Format::rgba32_float}) {
    for (const std::size_t width : {1, 63, 65, 500}) {
      const Texture texture = device.texture({.format = format, .width = width, .height = 3});
      const Bytes texels = noise(3 * width * info_of(format).bytes);
      texture.write(texels);
      EXPECT_EQ(texture.read(), texels) << to_string(format) << " " << width;
    }
  }
}

TEST_P(Textures, ViewsAddressTheirLevelsAndLayers) {
  const Texture texture = device.texture({.format = Format::r32_uint,
                                          .dimension = Dimension::d2_array,
                                          .width = 4,
                                          .height = 2,
                                          .layers = 3,
                                          .mips = kAllMips});
  ASSERT_EQ(texture.mip_count(), 3U);
  texture.write(iota(24 + 6 + 3));
  EXPECT_EQ(texture.mip(0).layer(2).read<uint32_t>(), iota(8, 16));
  EXPECT_THAT(texture.layers(1, 2).mips(1, 2).read<uint32_t>(),
              ElementsAre(26, 27, 28, 29, 31, 32));
  const Texture view = texture.mips(1, 2).layers(1, 2).mip(0).layer(1);
  EXPECT_EQ(view.width(), 2U);
  EXPECT_EQ(view.dimension(), Dimension::d2);
  view.write(std::array{70U, 71U});
  EXPECT_THAT(texture.mip(1).read<uint32_t>(), ElementsAre(24, 25, 26, 27, 70, 71));
}

TEST_P(Textures, RegionsLeaveTheirNeighbours) {
  const TextureDesc desc = {
      .format = Format::r8_uint, .dimension = Dimension::d3, .width = 5, .height = 4, .depth = 3};
  const Texture volume = device.texture(desc);
  const Texture other = device.texture(desc);
  const TextureRegion region = {.x = 1, .y = 2, .width = 3, .height = 2, .z = 1, .depth = 2};
  const Bytes texels = noise(12);
  auto list = device.commands();
  list.upload(texels, volume, region);
  list.upload(Bytes(), volume, TextureRegion{});
  list.copy(volume, other, region, {2, 0, 0});
  list.submit();
  Bytes expected(60);
  Bytes moved(60);
  for (std::size_t at = 0; at < texels.size(); ++at) {
    const std::size_t offset = at / 6 * 20 + at / 3 % 2 * 5 + at % 3;
    expected[20 + 10 + 1 + offset] = moved[2 + offset] = texels[at];
  }
  EXPECT_EQ(volume.read(), expected);
  EXPECT_EQ(volume.read(region), texels);
  EXPECT_EQ(other.read(), moved);
}

TEST_P(Textures, CopiesTakeBuffersAtAnyOffset) {
  for (const Format format : {Format::r8_unorm, Format::rgba16_float}) {
    const TextureDesc desc = {format, Dimension::d2_array, 7, 3, 1, 3, kAllMips};
    const Texture first = device.texture(desc);
    const Texture second = device.texture(desc);
    const std::size_t size = first.size_bytes();
    const Bytes bytes = noise(size + 16);
    const auto from = device.buffer_from(bytes);
    for (const std::ptrdiff_t offset : {0, 1, 4, 8}) {
      const auto to = device.buffer_from(Bytes(bytes.size(), 0xee));
      auto list = device.commands();
      list.copy(from.slice(offset, size), first);
      list.copy(first, second);
      list.copy(second, to.slice(offset, size));
      list.submit();
      Bytes expected(bytes.size(), 0xee);
      std::copy_n(bytes.begin() + offset, size, expected.begin() + offset);
      EXPECT_EQ(to.read(), expected) << to_string(format) << " at " << offset;
    }
  }
}

TEST_P(Textures, MipsAreMeansOfTheLevelBefore) {
  const Texture texture = device.texture({Format::r8_unorm, Dimension::d2_array, 8, 4, 1, 2, 4});
  texture.mip(0).write(noise(64));
  auto list = device.commands();
  list.generate_mips(texture);
  EXPECT_EQ(list.schedule().barriers, 2U);
  list.submit();
  for (std::size_t level = 1; level < 4; ++level) {
    const Texture large = texture.mip(level - 1).layer(1);
    const Texture small = texture.mip(level).layer(1);
    const Bytes from = large.read();
    const Bytes made = small.read();
    const std::size_t below = large.height() > 1 ? large.width() : 0;
    for (std::size_t at = 0; at < made.size(); ++at) {
      const std::size_t corner = at / small.width() * 2 * large.width() + at % small.width() * 2;
      const int sum =
          from[corner] + from[corner + 1] + from[corner + below] + from[corner + below + 1];
      EXPECT_NEAR(made[at], sum / 4.0, 1.0) << "level " << level << ", texel " << at;
    }
  }
}

TEST_P(Textures, MipsOfSrgbAndOfVolumesAverageLight) {
  const Texture srgb = device.texture({.format = Format::rgba8_srgb, .width = 2, .mips = 2});
  const Texture volume = device.texture({Format::r8_unorm, Dimension::d3, 2, 2, 2, 1, 2});
  auto list = device.commands();
  list.upload(std::array{0xff000000U, 0xffffffffU}, srgb.mip(0));
  list.upload(Bytes{0, 0, 0, 0, 40, 80, 120, 160}, volume.mip(0));
  list.generate_mips(srgb);
  list.generate_mips(volume);
  list.submit();
  EXPECT_NEAR(srgb.mip(1).read()[0], 255 * (1.055 * std::pow(0.5, 1 / 2.4) - 0.055), 1.5);
  EXPECT_NEAR(volume.mip(1).read()[0], 50, 1);
}

TEST_P(Textures, StorageTexturesHoldTheirElements) {
  const auto make = [&](Format format) {
    return device.texture({.format = format, .width = 16, .height = 3});
  };
  const Texture one = make(Format::r32_float);
  const Texture two = make(Format::rg32_float);
  const Texture count = make(Format::r32_uint);
  const Texture bytes = make(Format::rgba8_unorm);
  const Texture floats = make(Format::rgba32_float);
  auto list = device.commands();
  for (const Texture& four : {bytes, floats}) {
    list.dispatch(library().kernel("store_all"), threads(16, 3), one, two, four, count);
  }
  list.submit();
  std::vector<float> values(48);
  std::iota(values.begin(), values.end(), 0.0F);
  EXPECT_EQ(one.read<float>(), values);
  EXPECT_EQ(count.read<uint32_t>(), iota(48));
  EXPECT_EQ(bytes.read<uint32_t>(), iota(48, 0x03020100));
  EXPECT_THAT(two.read<Float2>()[37], ElementsAre(37, -37));
  EXPECT_THAT(floats.read<Float4>()[37],
              near({37 / 255.F, 1 / 255.F, 2 / 255.F, 3 / 255.F}, 1e-6F));
}

TEST_P(Textures, OneViewCanBeBothStorageInputAndOutput) {
  const Texture array = device.texture({Format::r32_float, Dimension::d2_array, 1, 1, 1, 2});
  const Kernel next = library().kernel("store_next");
  auto list = device.commands();
  list.dispatch(next, threads(1), array.layer(0), array.layer(1));
  list.dispatch(next, threads(1), array.layer(1), array.layer(1));
  list.submit();
  EXPECT_THAT(array.read<float>(), ElementsAre(0, 2));
}

TEST_P(Textures, FourFloatsAreStoredToThreeChannels) {
  if (!device.format_support(Format::rg11b10_float).storage) GTEST_SKIP() << "it cannot be stored";
  const Texture light = device.texture({.format = Format::rg11b10_float});
  const auto seen = device.buffer<Float4>(1);
  auto list = device.commands();
  list.dispatch(library().kernel("store_all"), threads(1), target(Format::r32_float),
                target(Format::rg32_float), light, target(Format::r32_uint));
  list.dispatch(library().kernel("sample_2d"), threads(1), light,
                device.sampler({.filter = Filter::nearest}), device.buffer<Float4>(1), seen);
  list.submit();
  EXPECT_THAT(seen.read()[0], near({0, 1 / 255.F, 2 / 255.F, 1}, 5e-4F));
}

TEST_P(Textures, ArraysAndVolumesCanBeStoredTo) {
  const Texture cube = device.texture({Format::r32_float, Dimension::cube, 2, 2, 1, 6});
  const Texture volume = device.texture({Format::r32_float, Dimension::d3, 4, 4, 4, 1, 2});
  auto list = device.commands();
  list.dispatch(library().kernel("store_deep"), threads(2, 2, 2), cube.layers(3, 2), volume.mip(1));
  list.submit();
  const std::vector<float> expected = {0, 1, 10, 11, 100, 101, 110, 111};
  EXPECT_EQ(cube.layers(3, 2).read<float>(), expected);
  EXPECT_EQ(volume.mip(1).read<float>(), expected);
  EXPECT_THAT(cube.layers(0, 3).read<float>(), Each(0));
}

TEST_P(Textures, SamplersFilterAndWrap) {
  const Texture texture = device.texture({.format = Format::r8_unorm, .width = 2, .mips = 2});
  texture.write(Bytes{0, 255, 51});
  const auto at = device.buffer_from(std::vector<Float4>{
      {0.375, 0.5, 0, 0}, {1.125, 0.5, 0, 0}, {1.75, 0.5, 0, 0}, {0.75, 0.5, 0, 0.75}});
  const auto sample = [&](const SamplerDesc& desc) {
    const auto seen = device.buffer<Float4>(at.size());
    auto list = device.commands();
    list.dispatch(library().kernel("sample_2d"), threads(4), texture, device.sampler(desc), at,
                  seen);
    list.submit();
    return channel(seen, 0);
  };
  EXPECT_THAT(sample({}), near({0.25, 0.25, 1, 0.4F}, 0.02F));
  EXPECT_THAT(sample({.wrap = Wrap::clamp}), near({0.25, 1, 1, 0.4F}, 0.02F));
  EXPECT_THAT(sample({.wrap = Wrap::mirror}), near({0.25, 1, 0, 0.4F}, 0.02F));
  EXPECT_THAT(sample({.filter = Filter::nearest}), near({0, 0, 1, 0.2F}, 0.02F));
  EXPECT_THAT(sample({.min_lod = 1}), Each(FloatNear(0.2F, 0.02F)));
  EXPECT_THAT(sample({.anisotropy = 8})[2], FloatNear(1, 0.02F));
}

TEST_P(Textures, ArraysCubesAndVolumesAreSampledByTheirAxes) {
  const Texture cube = device.texture({Format::r8_unorm, Dimension::cube, 1, 1, 1, 6});
  const Texture volume = device.texture({Format::r8_unorm, Dimension::d3, 2, 2, 2});
  cube.write(Bytes{10, 20, 30, 40, 50, 60});
  volume.write(Bytes{0, 10, 20, 30, 40, 50, 60, 70});
  const auto at = device.buffer_from(std::vector<Float4>{
      {1, 0.5, -0.5, 0}, {-0.5, -1, -0.5, 2}, {0.5, -0.5, 1, 4}, {-0.5, 0.5, -1, 1}});
  const auto seen = device.buffer<Float4>(4);
  auto list = device.commands();
  list.dispatch(library().kernel("sample_others"), threads(4), cube.layers(1, 5), cube, volume,
                device.sampler({.filter = Filter::nearest}), at, seen);
  list.submit();
  const auto bytes = [](std::vector<float> values) {
    for (float& value : values) value /= 255;
    return near(values, 1e-3F);
  };
  EXPECT_THAT(channel(seen, 0), bytes({20, 40, 60, 30}));
  EXPECT_THAT(channel(seen, 1), bytes({10, 40, 50, 60}));
  EXPECT_THAT(channel(seen, 2), bytes({30, 0, 50, 20}));
}

TEST_P(Textures, IntegersAreGatheredThroughAnyFilter) {
  const Texture image = device.texture({.format = Format::r32_uint, .width = 2, .height = 2});
  image.write(std::array{1U, 20U, 300U, 0xffffffffU});
  const auto expect = [&](const SamplerDesc& desc, const std::vector<uint32_t>& at_the_edge) {
    const Sampler sampler = device.sampler(desc);
    const auto check = [&](const char* kernel, const auto&... objects) {
      const auto seen = device.buffer<uint32_t>(8);
      auto list = device.commands();
      list.dispatch(library().kernel(kernel), threads(1), objects..., seen);
      list.submit();
      EXPECT_THAT(seen.slice(0, 4).read(), ElementsAre(300, 0xffffffff, 20, 1)) << kernel;
      EXPECT_EQ(seen.slice(4, 4).read(), at_the_edge) << kernel;
    };
    check("gather_integers", image, sampler);
    if (device.supports(Feature::bindless))
      check("gather_by_handles", image.handle(), sampler.handle());
  };
  for (const Filter filter : {Filter::nearest, Filter::linear}) {
    expect({.filter = filter}, {0xffffffff, 300, 1, 20});
    expect({.filter = filter, .wrap = Wrap::clamp}, {0xffffffff, 0xffffffff, 20, 20});
  }
}

TEST_P(Textures, ComparisonSamplersCompareDepth) {
  const Texture depth = device.texture({.format = Format::depth32_float, .width = 2});
  depth.write(std::array{0.25F, 0.75F});
  const auto at = device.buffer_from(
      std::vector<Float4>{{0.25, 0.5, 0.5, 0}, {0.75, 0.5, 0.5, 0}, {0.25, 0.5, 0.125, 0}});
  const auto seen = device.buffer<float>(3);
  const Kernel compare = library().kernel("compare");
  const Sampler less = device.sampler({.filter = Filter::nearest, .compare = Compare::less});
  auto list = device.commands();
  list.dispatch(compare, threads(3), depth, less, at, seen);
  EXPECT_ERROR(list.dispatch(compare, threads(3), depth, device.sampler(), at, seen),
               Errc::invalid_argument, "give the sampler a `compare`");
  EXPECT_ERROR(list.dispatch(compare, threads(3), target(), less, at, seen), Errc::invalid_argument,
               "takes a depth texture");
  list.submit();
  EXPECT_THAT(seen.read(), ElementsAre(0, 1, 1));
}

TEST_P(Textures, BadDescriptionsAreRefused) {
  const auto refused = [&](const TextureDesc& desc, const char* why) {
    EXPECT_ERROR(device.texture(desc), Errc::invalid_argument, why);
  };
  refused({.width = 0, .label = "sky"}, "texture 'sky' is 0 x 1");
  refused({.depth = 2}, "Dimension::d3");
  refused({.layers = 2}, "Dimension::d2_array");
  refused({.dimension = Dimension::cube}, "6 for each cube");
  refused({.dimension = Dimension::cube, .width = 2, .layers = 6}, "square");
  refused({.width = 8, .mips = 5}, "1 to 4");
  refused({.width = 8, .mips = 2, .samples = 4}, "multisampled");
  refused({.samples = 3}, "power of two");
  refused({.format = static_cast<Format>(200)}, "no Format");
  EXPECT_ERROR(device.texture({.width = SIZE_MAX / 2 + 1}), Errc::unsupported, "along each");
  EXPECT_ERROR(device.sampler({.anisotropy = 17}), Errc::invalid_argument, "1 to 16");
  EXPECT_ERROR(device.sampler({.mip_filter = Filter::nearest, .anisotropy = 2}),
               Errc::invalid_argument, "linear");
  EXPECT_ERROR(device.sampler({.min_lod = NAN}), Errc::invalid_argument, "min_lod");
  EXPECT_ERROR(Texture().width(), Errc::invalid_argument, "empty");
}

TEST_P(Textures, BadTransfersAreRefusedAndRecordNothing) {
  const Texture mipped = device.texture({.width = 4, .height = 4, .mips = 3, .label = "wall"});
  const Errc bad = Errc::invalid_argument;
  auto list = device.commands();
  EXPECT_ERROR(mipped.mip(3), bad, "which has 3");
  EXPECT_ERROR(mipped.layers(1, SIZE_MAX), bad, "which has 1");
  EXPECT_ERROR(list.upload(Bytes(64), mipped), bad, "use mip(0)");
  EXPECT_ERROR(list.upload(Bytes(4), mipped, TextureRegion{0, 0, 1, 1}), bad, "pick it with mip()");
  EXPECT_ERROR(mipped.mip(1).read(TextureRegion{2, 0, 1, 1}), bad,
               "outside texture 'wall' (mip 1)");
  EXPECT_ERROR(mipped.read<Float4>(), bad, "does not divide");
  EXPECT_ERROR(list.copy(mipped, device.buffer<uint32_t>(20)), bad, "has 80 bytes");
  EXPECT_ERROR(list.copy(mipped, target()), bad, "use views that agree");
  EXPECT_ERROR(list.copy(mipped, mipped), bad, "overlaps");
  EXPECT_ERROR(list.copy(target(Format::rgba8_unorm, 4), target()), bad, "multisampled");
  EXPECT_ERROR(list.generate_mips(target(Format::r32_uint)), bad, "no mean");
  EXPECT_ERROR(list.copy(fresh_device().texture({.width = 4, .height = 4, .mips = 3}), mipped),
               Errc::wrong_device, "another device");
  EXPECT_EQ(list.size(), 0U);
}

TEST_P(Textures, ArgumentsMustSuitTheirParameters) {
  const Kernel store = library().kernel("store_all");
  const Kernel mix = library().kernel("mix");
  const Texture one = target(Format::r32_float);
  const Texture two = target(Format::rg32_float);
  const Texture count = target(Format::r32_uint);
  const Errc bad = Errc::invalid_argument;
  auto list = device.commands();
  const auto store_four = [&](const Arg& four) {
    list.dispatch(store, threads(1), one, two, four, count);
  };
  EXPECT_ERROR(store_four(target(Format::rg32_float)), bad, "'four' takes texels of 4 channels");
  EXPECT_ERROR(store_four(target(Format::rgba8_uint)), bad, "takes texels of f32");
  EXPECT_ERROR(store_four(target(Format::rgba8_srgb)), bad, "sRGB");
  EXPECT_ERROR(store_four(device.texture({.width = 2, .mips = 2})), bad, "pick it with mip()");
  EXPECT_ERROR(store_four(device.texture({.dimension = Dimension::d2_array, .layers = 2})), bad,
               "pick one with layer()");
  EXPECT_ERROR(store_four(device.buffer<float>(4)), bad, "takes a texture, but got a buffer");
  EXPECT_ERROR(store_four(device.sampler()), bad, "but got an unlabelled sampler");
  EXPECT_ERROR(store_four(Texture()), bad, "an empty handle");
  EXPECT_ERROR(list.dispatch(mix, threads(1), count, count, 0), bad, "overlaps");
  EXPECT_ERROR(list.dispatch(mix, threads(1), count, target(Format::r32_uint), count), bad,
               "takes u32, but got an unlabelled texture");
  EXPECT_EQ(list.size(), 0U);
}

}  // namespace
}  // namespace plait::test
