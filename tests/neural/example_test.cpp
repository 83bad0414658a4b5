// Runs the example as a user would. layer_test.cpp checks the layers against plain loops.
#include <algorithm>
#include <set>

#include "common/program.hpp"
#include "picture.hpp"

namespace {

class NeuralExample : public plait::test::ProgramTest {
 protected:
  NeuralExample() : ProgramTest("plait-neural") {}

  Picture paint(const std::string& arguments) const {
    run("--size 32x18 " + arguments);
    return read_picture("neural.png");
  }

  /// In levels of a channel.
  static double mean_difference(const Picture& a, const Picture& b) {
    double sum = 0;
    for (std::size_t at = 0; at < a.pixels.size(); ++at) {
      for (const int shift : {0, 8, 16}) {
        sum += std::abs(static_cast<int>(a.pixels[at] >> shift & 255) -
                        static_cast<int>(b.pixels.at(at) >> shift & 255));
      }
    }
    return sum / (3 * static_cast<double>(a.pixels.size()));
  }
};

TEST_F(NeuralExample, TheSeedDecidesThePictureAndThePrecisionHardly) {
  const Picture picture = paint("");
  EXPECT_EQ(picture.width, 32);
  EXPECT_EQ(picture.height, 18);
  EXPECT_GT(std::set(picture.pixels.begin(), picture.pixels.end()).size(), 100U);
  EXPECT_LT(mean_difference(picture, paint("--half")), 3);
  EXPECT_GT(mean_difference(picture, paint("--seed 3")), 20);
}

TEST_F(NeuralExample, NamesABadSize) {
  EXPECT_THAT(run("--size 0x5", 1), testing::HasSubstr("--size cannot be '0x5'"));
}

}  // namespace
