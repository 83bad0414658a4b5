#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <optional>
#include <random>

#include <plait/ops.hpp>

#include "folder.hpp"
#include "model.hpp"
#include "refuse.hpp"

namespace gpt2 {
namespace {

constexpr std::string_view kUsage = R"(Continues a text with GPT-2.

Usage: plait-gpt2 --model DIR --prompt TEXT [OPTIONS]

  --model DIR          A Hugging Face model folder; scripts/fetch-model downloads one
  --prompt TEXT        The start of the text, in UTF-8; it may be empty
  --tokens N           The most tokens to add (default: 64)
  --device ID          One of `plait devices` (default: auto)
  --precision f32|f16  Of the weights on the device (default: f32)
  --temperature T      Above 0, samples each token (default: 0, the likeliest)
  --top-k K            Samples among the K likeliest (default: 50)
  --seed N             Makes the samples repeatable
)";

struct Options {
  std::optional<std::string> model, prompt;
  std::string device = "auto";
  plait::DType precision = plait::DType::f32;
  int tokens = 64;
  float temperature = 0;
  std::size_t top_k = 50;
  std::uint32_t seed = std::random_device()();
  bool help = false;
};

template <class T>
T number(std::string_view name, std::string_view text, T least) {
  T value = {};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= least)) {
    refuse("--{} takes a number from {} to {}, not '{}'", name, least,
           std::numeric_limits<T>::max(), text);
  }
  return value;
}

// getopt takes the word after an option as it is, which a prompt needs.
Options parse(int argc, char** argv) {
  std::vector<option> known = {{"help", no_argument}};
  for (const char* name :
       {"model", "prompt", "tokens", "device", "precision", "temperature", "top-k", "seed"}) {
    known.push_back({name, required_argument});
  }
  known.emplace_back();
  Options options;
  for (int index = 0, found = 0;
       (found = getopt_long(argc, argv, "", known.data(), &index)) != -1;) {
    if (found != 0) refuse("see --help");
    const std::string name = known[index].name, value = optarg != nullptr ? optarg : "";
    if (name == "help") return {.help = true};
    if (name == "model") options.model = value;
    if (name == "prompt") options.prompt = value;
    if (name == "device") options.device = value;
    if (name == "tokens") options.tokens = number(name, value, 0);
    if (name == "temperature") options.temperature = number(name, value, 0.0F);
    if (name == "top-k") options.top_k = number<std::size_t>(name, value, 1);
    if (name == "seed") options.seed = number(name, value, 0U);
    if (name == "precision") {
      if (value != "f32" && value != "f16") refuse("--precision is f32 or f16, not '{}'", value);
      options.precision = value == "f16" ? plait::DType::f16 : plait::DType::f32;
    }
  }
  if (optind < argc) refuse("'{}' is no option; put a prompt with spaces in quotes", argv[optind]);
  if (!options.model || !options.prompt) refuse("--model and --prompt are needed; see --help");
  return options;
}

Token choose(const Model& model, const Options& options, std::mt19937& random) {
  if (options.temperature == 0) return model.likeliest();
  const plait::Device device = model.logits().device();
  const auto best = device.buffer<Token>(std::min(options.top_k, model.logits().size()));
  const auto logits = device.buffer<float>(best.size());
  auto list = device.commands();
  plait::ops::top_k(list, model.logits(), 0, logits, best);
  list.submit();
  std::vector<float> odds = logits.read();
  for (const float top = odds[0]; float& value : odds) {
    value = std::exp((value - top) / options.temperature);
  }
  return best.read()[std::discrete_distribution<>(odds.begin(), odds.end())(random)];
}

void show(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    refuse("the text cannot be written to standard output");
}

void generate(const Options& options) {
  const Config config = read_config(*options.model);
  const Tokenizer tokenizer = read_tokenizer(*options.model);
  std::vector<Token> prompt = tokenizer.encode(*options.prompt);
  if (prompt.empty()) prompt = {config.first_token};

  const auto device = plait::Device::open(options.device);
  Model model(device, config, open_weights(device, *options.model), {options.precision});
  model.feed(prompt);
  show(*options.prompt);

  std::mt19937 random(options.seed);
  TextStream text;
  std::string ending;
  int count = 0;
  std::chrono::steady_clock::time_point start;
  while (count < options.tokens && ending.empty()) {
    const Token token = choose(model, options, random);
    if (++count == 1) start = std::chrono::steady_clock::now();
    if (token == config.last_token) {
      ending = "; the model ended the text";
      break;
    }
    // The device works on the next token while this one is printed.
    if (count < options.tokens && model.length() < config.context) {
      model.feed(token);
    } else if (count < options.tokens) {
      ending = fmt::format("; the context of {} tokens is full", config.context);
    }
    show(text.push(tokenizer.bytes_of(token)));
  }
  show(text.finish() + "\n");

  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  fmt::print(stderr, "[{} + {} tokens on {}{}{}]\n", prompt.size(), count, device.info().id,
             count > 1 ? fmt::format(", {:.3g} ms each", time.count() / (count - 1)) : "", ending);
}

}  // namespace
}  // namespace gpt2

int main(int argc, char** argv) try {
  const gpt2::Options options = gpt2::parse(argc, argv);
  options.help ? gpt2::show(gpt2::kUsage) : gpt2::generate(options);
} catch (const std::exception& error) {
  fmt::print(stderr, "plait-gpt2: {}\n", error.what());
  return 1;
}
