// A small random model against GPT-2 as its paper has it, in double precision on the host.
#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <random>

#include "conformance/fixture.hpp"
#include "model.hpp"

namespace plait::test {
namespace {

using gpt2::Token;
using testing::ThrowsMessage;
using Vector = std::vector<double>;

PLAIT_SUITE(RandomGpt2);

// No size is a power of two, and the context is longer than a batch and than a tile of keys.
constexpr gpt2::Config kConfig = {
    .vocabulary = 101, .context = 331, .width = 24, .inner = 40, .heads = 2, .layers = 2};

// The activations have a mean far from zero, so that a layer norm must remove it.
const Vector& tensor(const std::string& name, std::size_t count) {
  static std::map<std::string, Vector> all;
  Vector& values = all[name];
  if (!values.empty()) return values;
  std::seed_seq seed(name.begin(), name.end());
  std::mt19937 random(seed);
  const bool gain = name.find("ln_") != std::string::npos && name.ends_with("weight");
  std::normal_distribution<float> normal(gain || name == "wpe.weight" ? 1 : 0, 0.3F);
  while (values.size() < count) values.push_back(normal(random));
  return values;
}

Vector linear(const std::string& name, const Vector& x, int outputs) {
  const double* weight = tensor(name + ".weight", x.size() * outputs).data();
  Vector y = tensor(name + ".bias", outputs);
  for (const double input : x) {
    for (double& output : y) output += input * *weight++;
  }
  return y;
}

Vector norm(const std::string& name, Vector x) {
  const auto size = static_cast<double>(x.size());
  const double mean = std::reduce(x.begin(), x.end()) / size;
  for (double& value : x) value -= mean;
  const double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / size;
  const Vector& gain = tensor(name + ".weight", x.size());
  const Vector& shift = tensor(name + ".bias", x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = x[i] / std::sqrt(variance + kConfig.epsilon) * gain[i] + shift[i];
  }
  return x;
}

Vector attention(const std::vector<Vector>& history) {
  const int width = kConfig.width, head = width / kConfig.heads;
  Vector y(width);
  for (int first = 0; first < width; first += head) {
    const double* query = &history.back()[first];
    double total = 0;
    for (const Vector& row : history) {
      const double score = std::inner_product(query, query + head, &row[width + first], 0.0);
      const double share = std::exp(score / std::sqrt(head));
      total += share;
      for (int i = first; i < first + head; ++i) y[i] += share * row[2 * width + i];
    }
    for (int i = first; i < first + head; ++i) y[i] /= total;
  }
  return y;
}

struct Reference {
  std::vector<Token> tokens;
  std::vector<Vector> logits;  // After each token.

  Reference() {
    const int width = kConfig.width;
    const Vector& table = tensor("wte.weight", kConfig.vocabulary * width);
    const Vector& places = tensor("wpe.weight", kConfig.context * width);
    std::vector<std::vector<Vector>> histories(kConfig.layers);
    for (int position = 0; position < kConfig.context; ++position) {
      tokens.push_back(position * 37 % kConfig.vocabulary);
      Vector x(width);
      const auto add = [&](const double* change) {
        for (double& value : x) value += *change++;
      };
      add(&table[tokens.back() * width]);
      add(&places[position * width]);
      for (int layer = 0; layer < kConfig.layers; ++layer) {
        const std::string h = "h." + std::to_string(layer) + ".";
        histories[layer].push_back(linear(h + "attn.c_attn", norm(h + "ln_1", x), 3 * width));
        add(linear(h + "attn.c_proj", attention(histories[layer]), width).data());
        Vector inner = linear(h + "mlp.c_fc", norm(h + "ln_2", x), kConfig.inner);
        for (double& v : inner) {
          v *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
        }
        add(linear(h + "mlp.c_proj", inner, width).data());
      }
      x = norm("ln_f", x);
      logits.emplace_back();
      for (int token = 0; token < kConfig.vocabulary; ++token) {
        logits.back().push_back(std::inner_product(x.begin(), x.end(), &table[token * width], 0.0));
      }
    }
  }
};

gpt2::Model random_model(const Device& device, const gpt2::ModelOptions& options) {
  const auto weights = [&](const std::string& name, const Shape& shape) {
    const Vector& values =
        tensor(name, std::reduce(shape.begin(), shape.end(), 1L, std::multiplies()));
    return device.buffer_from(std::vector<float>(values.begin(), values.end())).reshape(shape);
  };
  return {device, kConfig, weights, options};
}

// Feeds the tokens up to each end in one call.
void expect_reference(gpt2::Model& model, std::initializer_list<int> ends, double tolerance) {
  static const Reference reference;
  for (const int end : ends) {
    SCOPED_TRACE(testing::Message() << "after " << end << " tokens");
    model.feed(std::span(reference.tokens).first(end).subspan(model.length()));
    const Vector& want = reference.logits[end - 1];
    const std::vector<float> got = model.logits().read();
    const auto [low, high] = std::ranges::minmax(want);
    ASSERT_THAT(Vector(got.begin(), got.end()),
                testing::Pointwise(testing::DoubleNear(tolerance * std::max(-low, high)), want));
    ASSERT_EQ(model.likeliest(), std::ranges::max_element(got) - got.begin());
  }
}

TEST_P(RandomGpt2, OpsAgreeWithFloat64) {
  gpt2::Model model = random_model(device, {.fused = false});
  expect_reference(model, {1, 2, 7, 8, 330, 331}, 1e-4);
}

TEST_P(RandomGpt2, FusedKernelsAgreeWithFloat64AndShareTheOpsHistory) {
  gpt2::Model model = random_model(device, {.fused = true});
  expect_reference(model, {1, 2, 3, 31, 32, 33, 319, 320, 321, 322, 330, 331}, 1e-4);
  model.rewind(5);
  expect_reference(model, {6, 7}, 1e-4);
}

TEST_P(RandomGpt2, HalfPrecisionStaysClose) {
  gpt2::Model model = random_model(device, {.precision = DType::f16});
  expect_reference(model, {1, 2, 200, 201}, 1e-2);
}

TEST_P(RandomGpt2, ARefusedFeedChangesNothing) {
  gpt2::Model model = random_model(device, {.fused = false});
  expect_reference(model, {4}, 1e-4);
  const auto refused = [&](const std::vector<Token>& tokens, const char* reason) {
    EXPECT_THAT([&] { model.feed(tokens); }, ThrowsMessage<std::runtime_error>(HasSubstr(reason)));
  };
  refused({}, "no token");
  refused({0, 101}, "token 101 is not among the model's 101");
  refused({-1}, "token -1");
  refused(std::vector<Token>(328), "332 tokens, and the model's context holds 331");
  EXPECT_THROW(model.rewind(5), std::runtime_error);
  expect_reference(model, {5}, 1e-4);
}

}  // namespace
}  // namespace plait::test
