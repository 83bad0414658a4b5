// A real model against what reference.py recorded. PLAIT_GPT2_MODEL is the model's folder, and
// PLAIT_GPT2_REFERENCE the recording.
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "conformance/fixture.hpp"
#include "folder.hpp"
#include "model.hpp"

namespace plait::test {
namespace {

using gpt2::Token;
using nlohmann::json;
using Tokens = std::vector<Token>;

PLAIT_SUITE(Transformers);

const char* const kFolder = std::getenv("PLAIT_GPT2_MODEL");

const json& reference() {
  static const json all = [] {
    const char* path = std::getenv("PLAIT_GPT2_REFERENCE");
    if (path == nullptr) throw std::runtime_error("PLAIT_GPT2_REFERENCE is not set");
    return json::parse(std::ifstream(path));
  }();
  return all;
}

// Logits share an offset of any size, so the error is also held against their spread.
void expect_logits(const std::vector<float>& got, const std::vector<double>& want, int stride,
                   double tolerance) {
  const auto [low, high] = std::ranges::minmax(want);
  const double scale = std::min(high - low, std::max(-low, high));
  double worst = 0;
  for (std::size_t at = 0; at < want.size(); ++at) {
    const double error = std::abs(got.at(at * stride) - want[at]) / scale;
    if (!(error <= worst) && !std::isnan(worst)) worst = error;
  }
  EXPECT_LE(worst, tolerance);
  std::printf("relative error of the logits: %.2g\n", worst);
}

void follow(const Device& device, DType precision, double tolerance) {
  const gpt2::Config config = gpt2::read_config(kFolder);
  gpt2::Model model(device, config, gpt2::open_weights(device, kFolder), {precision});
  for (const json& generation : reference().at("generations")) {
    Tokens greedy = generation.at("greedy");
    if (device.info().software) greedy.resize(3);
    model.rewind(0);
    model.feed(generation.at("prompt").get<Tokens>());
    for (std::size_t step = 0; step < greedy.size(); ++step) {
      if (step > 0) model.feed(greedy[step - 1]);
      if (precision == DType::f32) {
        ASSERT_EQ(model.likeliest(), greedy[step]) << "at step " << step;
      }
      for (const json& logits : generation.at("logits")) {
        if (logits[0] == step)
          expect_logits(model.logits().read(), logits[1], generation.at("stride"), tolerance);
      }
    }
    if (device.info().software) break;
  }
}

TEST_P(Transformers, GivesTheSameLogitsAndGreedyTokens) {
  if (kFolder == nullptr) GTEST_SKIP() << "PLAIT_GPT2_MODEL is not set";
  follow(device, DType::f32, 1e-3);
}

TEST_P(Transformers, GivesCloseLogitsInF16) {
  if (kFolder == nullptr) GTEST_SKIP() << "PLAIT_GPT2_MODEL is not set";
  if (device.info().software) GTEST_SKIP() << "it would take long; the random model covers f16";
  follow(device, DType::f16, 1e-2);
}

TEST(TransformersTokenizer, GivesTheSameTokensAndTheTextBack) {
  if (kFolder == nullptr) GTEST_SKIP() << "PLAIT_GPT2_MODEL is not set";
  const gpt2::Tokenizer tokenizer = gpt2::read_tokenizer(kFolder);
  for (const json& row : reference().at("texts")) {
    const std::string text = row[0];
    const Tokens tokens = tokenizer.encode(text);
    ASSERT_EQ(tokens, row[1].get<Tokens>()) << text;
    gpt2::TextStream stream;
    std::string back;
    for (const Token token : tokens) back += stream.push(tokenizer.bytes_of(token));
    ASSERT_EQ(back + stream.finish(), text);
  }
}

TEST(TextStream, HoldsACharacterBackUntilItIsWhole) {
  gpt2::TextStream stream;
  EXPECT_EQ(stream.push("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.push("\x98"), "");
  EXPECT_EQ(stream.push("\x80z\xC3"), "\U0001F600z");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.finish(), "");
}

TEST(TextStream, ReplacesWhatCannotBecomeACharacter) {
  gpt2::TextStream stream;
  EXPECT_EQ(stream.push("\xE2\x82z"), "\uFFFDz");
  EXPECT_EQ(stream.push("\xC0\xAF"), "\uFFFD\uFFFD");
  EXPECT_EQ(stream.push("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(stream.push("\xF4\x90"), "\uFFFD\uFFFD");
}

}  // namespace
}  // namespace plait::test
