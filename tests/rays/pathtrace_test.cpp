// The path tracer's reading of OBJ files, its framing, and the program as a user runs it.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "common/program.hpp"
#include "obj.hpp"
#include "picture.hpp"

namespace pathtrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kPyramid = "v -1 0 0\nv 1 0 0\nv 0 0 1\nv 0 2 0\nf 1 2 3\nf 1 2 4\nf 2 3 4\n";

class Pathtrace : public plait::test::ProgramTest {
 protected:
  Pathtrace() : ProgramTest("plait-pathtrace") {}

  Scene read(const std::string& text) {
    std::ofstream("in.obj", std::ios::binary) << text;
    return read_obj("in.obj", warnings);
  }
  std::vector<float> corners(const std::string& text) {
    const Scene scene = read(text);
    std::vector<float> numbers;
    for (const std::uint32_t index : scene.indices) {
      const auto [x, y, z] = scene.vertices.at(index).position;
      numbers.insert(numbers.end(), {x, y, z});
    }
    return numbers;
  }

  std::vector<std::string> warnings;
};

TEST_F(Pathtrace, EverySpellingOfAModelGivesTheSameTriangles) {
  std::string utf16 = "\xFF\xFE";
  for (const char letter : std::string_view(kPyramid)) utf16 += {letter, '\0'};
  const std::vector<std::string> spellings = {
      std::string("\xEF\xBB\xBF") + kPyramid,
      utf16,
      "v -1 0 0\r\nv 1 0 0\r\nv 0 0 1\r\nv 0 2 0\r\nf 1 2 3\r\nf 1 2 4\r\nf 2 3 4",
      "v -1 0 0\rv 1 0 0\rv 0 0 1\rf -3 -2 -1\rv 0 2 0\rg top\rf -4 -3 -1\ro side\rf -3 -2 -1\r",
      ("f 1/1 2/1 3/1 # base\nf 1//7 2//7 4//7\nf 2/0/0 \\\n 3/0/0 4/0/0\nvn nan nan nan\nf 1 2\n"
       "\tv  -1. 0 0 1\nv +1e0 0 .0\nv 0 0 1\nv 0 2 0\nv 1e9 0 0\n"),
      "v -1e300 0 0\nv 1e300 0 0\nv 0 0 1e300\nv 0 2e300 0\nf 1 2 3\nf 1 2 4\nf 2 3 4\n",
      "v -1e-200 0 0\nv 1e-200 0 0\nv 0 0 1e-200\nv 0 2e-200 0\nf 1 2 3\nf 1 2 4\nf 2 3 4\n",
      ("v 5999999.99 0 -7\nv 6000000.01 0 -7\nv 6e6 0 -6.99\nv 6e6 0.02 -7\n"
       "f 1 2 3\nf 1 1 2\nf 1 2 4\nf 2 3 4\n")};
  const std::vector<float> expected = corners(kPyramid);
  ASSERT_EQ(expected.size(), 27U);
  EXPECT_THAT(std::vector(expected.begin(), expected.begin() + 3), ElementsAre(-1, 1e-3F, -0.5F));
  for (const std::string& text : spellings) {
    EXPECT_THAT(corners(text), testing::Pointwise(testing::FloatNear(1e-5F), expected)) << text;
  }
}

TEST_F(Pathtrace, ConcavePolygonsKeepTheirAreaFromAnyCorner) {
  const std::string comb =
      "v 0 0 0\nv 1 0 0\nv 2 0 0\nv 2 2 0\nv 1.5 2 0\nv 1.5 .5 0\nv .5 .5 0\nv .5 2 0\nv 0 2 0\n";
  for (const int step : {1, 8}) {
    for (int first = 0; first < 9; ++first) {
      std::string face = "f";
      for (int at = 0; at < 9; ++at) face += fmt::format(" {}", (first + step * at) % 9 + 1);
      const Scene scene = read(comb + face);
      float area = 0;
      for (std::size_t at = 0; at < scene.indices.size(); at += 3) {
        const auto corner = [&](std::size_t i) {
          return scene.vertices[scene.indices[at + i]].position;
        };
        area += length(cross(corner(1) - corner(0), corner(2) - corner(0))) / 2;
      }
      EXPECT_NEAR(area, 2.5, 1e-5) << face;
    }
  }
}

TEST_F(Pathtrace, MaterialsAreFoundOrWarnedOf) {
  std::ofstream("my paints.mtl") << "\xEF\xBB\xBFnewmtl Material #1\r\nKd 0.5 0 0\r\n"
                                    "newmtl Material #2\r\nKd 0 0.25 0 # green\r\n";
  const Scene scene = read(
      "mtllib C:\\models\\my paints.mtl\nmtllib absent.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\n"
      "usemtl Material #2\nf 1 2 3\nusemtl Material #1\nf 1 2 3\nusemtl unknown\nf 1 2 3\n");
  EXPECT_TRUE(scene.materials.at(scene.faces.at(0).material).colour == (Float3{0, 0.25F, 0}));
  EXPECT_TRUE(scene.materials.at(scene.faces.at(1).material).colour == (Float3{0.5F, 0, 0}));
  EXPECT_EQ(scene.faces.at(2).material, 0U);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("'absent.mtl' is missing")));
}

TEST_F(Pathtrace, BrokenFilesAreRefusedWithTheLineAndTheCause) {
  const std::string three = "v 0 0 0\nv 1 0 0\nv 0 1 0\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no faces"},
      {three, "no faces"},
      {"solid\nvertex 0 0 0\n", "no faces"},
      {std::string("glTF\2\0\0\0x", 9), "binary"},
      {three + "f 1 2 4", "line 4: a face uses vertex 4, but the file has only 3"},
      {three + "f 1 2 -4", "line 4: a face uses vertex -4"},
      {three + "f 0 1 2", "line 4: '0' is not the number of a vertex"},
      {three + "f 1 2 4294967299", "vertex 4294967299"},
      {three + "f 1 2", "no faces"},
      {three + "f 1 2 2", "none of its faces has an area"},
      {"v 1 1 1\nf 1 1 1", "none of its faces has an area"},
      {"v 0 0\n", "line 1: a vertex has 2"},
      {"\r\nv 0 nan 0\n", "line 2: 'nan' is not a finite number"},
      {"v 1.#QNAN 0 0\n", "not a finite number"},
      {"v 0,5 0 0\n", "write decimals with a point"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT([&] { read(text); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
  }
}

TEST_F(Pathtrace, CameraShowsAllOfAModelAndLittleElse) {
  for (const char* text :
       {kPyramid, "v 0 0 0\nv 90 0 0\nv 0 1 0\nf 1 2 3", "v 0 0 0\nv 0 0 1\nv 0 90 0\nf 1 2 3"}) {
    const Scene scene = read(text);
    for (const float aspect : {0.2F, 1.0F, 16.0F / 9}) {
      const Camera camera = frame(scene, aspect);
      float furthest = 0;
      for (const Vertex& vertex : scene.vertices) {
        const Float3 to = vertex.position - camera.origin;
        for (const Float3 axis : {camera.right, camera.up}) {
          furthest = std::max(furthest,
                              std::abs(dot(to, axis) / dot(axis, axis) / dot(to, camera.forward)));
        }
      }
      EXPECT_NEAR(furthest, 0.88, 0.02);
      EXPECT_GT(camera.origin.y, 0);
    }
  }
}

TEST_F(Pathtrace, DrawsAModelInItsColourAndItsOwnScene) {
  std::ofstream("green.mtl") << "newmtl green\nKd 0.05 0.6 0.05\n";
  std::ofstream("in.obj")
      << "mtllib green.mtl\nusemtl green\nv 0 0 0\nv 5 0 0\nv 5 5 0\nv 0 5 0\nf 1 2 3 4";
  EXPECT_THAT(run("in.obj -o out.png --size 33x21 --device vulkan"), HasSubstr("triangles: 2\n"));
  const Picture picture = read_picture("out.png");
  ASSERT_EQ(picture.width, 33);
  ASSERT_EQ(picture.height, 21);
  const auto greenness = [](std::uint32_t pixel) {
    return static_cast<int>(pixel >> 8 & 255) - static_cast<int>(pixel & 255);
  };
  EXPECT_GT(greenness(picture.pixels[10 * 33 + 16]), 70);
  EXPECT_LT(greenness(picture.pixels[0]), 20);

  run("--size=64x36");
  const auto is_red = [&](std::uint32_t pixel) { return greenness(pixel) < -80; };
  EXPECT_THAT(std::ranges::count_if(read_picture("pathtrace.png").pixels, is_red),
              testing::AllOf(testing::Gt(50), testing::Lt(400)));
}

TEST_F(Pathtrace, MistakesAreNamedAndWriteNothing) {
  EXPECT_THAT(run("absent.obj", 1), HasSubstr("cannot read absent.obj: No such file"));
  EXPECT_THAT(run(".", 1), HasSubstr("Is a directory"));
  EXPECT_THAT(run("--size 640", 1), HasSubstr("WxH"));
  EXPECT_THAT(run("--size 0x9", 1), HasSubstr("from 1 to 8192"));
  EXPECT_THAT(run("--samples -1", 1), HasSubstr("--samples takes"));
  EXPECT_THAT(run("-o", 1), HasSubstr("needs a value"));
  EXPECT_THAT(run("--device cpu", 1), HasSubstr("lacks the feature ray_tracing"));
  EXPECT_FALSE(std::filesystem::exists("pathtrace.png"));
}

}  // namespace
}  // namespace pathtrace
