#include "parameters.hpp"

#include <algorithm>

#include <plait/ops.hpp>

#include "refuse.hpp"

namespace gpt2 {
namespace {

namespace ops = plait::ops;
using plait::AnyBuffer;
using plait::DType;

struct Loader {
  const plait::Device& device;
  const Weights& weights;
  DType precision;
  plait::Commands list = device.commands();

  AnyBuffer converted(const AnyBuffer& from, DType dtype) {
    AnyBuffer to = device.buffer(dtype, from.shape(), {.zeroed = false});
    ops::cast(list, from, to);
    return to;
  }

  Linear linear(const std::string& name, int inputs, int outputs, DType dtype) {
    return {converted(weights(name + ".weight", {inputs, outputs}).transpose({1, 0}), dtype),
            converted(weights(name + ".bias", {outputs}), DType::f32)};
  }

  // W (gain * (x - mean) / deviation + shift) + bias = W' x / deviation + (W shift + bias), where
  // W' is W * gain less the mean of each row.
  Linear normed_linear(const std::string& norm, const std::string& name, int inputs, int outputs) {
    const auto [weight, bias] = linear(name, inputs, outputs, DType::f32);
    const auto each_row = list.temporary<float>({outputs});
    ops::matvec(list, weight, weights(norm + ".bias", {inputs}), each_row);
    ops::add(list, bias, each_row, bias);
    ops::multiply(list, weight, weights(norm + ".weight", {inputs}), weight);
    ops::mean(list, weight, 1, each_row);
    ops::subtract(list, weight, each_row.reshape({outputs, 1}), weight);
    return {precision == DType::f32 ? weight : converted(weight, precision), bias};
  }
};

}  // namespace

void Config::check() const {
  const auto require = [](const char* key, int value, int step, int most) {
    if (value < step || value > most)
      refuse("'{}' is {}, and must be from {} to {}", key, value, step, most);
    if (value % step != 0) refuse("'{}' is {}, and must be a multiple of {}", key, value, step);
  };
  require("vocab_size", vocabulary, 1, 1 << 18);
  require("n_positions", context, 1, 1 << 15);
  require("n_embd", width, 8, 1 << 13);
  require("n_inner", inner, 8, 1 << 15);
  require("n_head", heads, 1, width);
  require("n_layer", layers, 1, 256);
  if (width % heads != 0) refuse("'n_head' is {}, and must divide 'n_embd', {}", heads, width);
  require("n_embd / n_head", width / heads, 4, 256);
  if (!(epsilon > 0 && epsilon <= 1)) refuse("'layer_norm_epsilon' must be above 0 and at most 1");
}

Parameters load(const plait::Device& device, const Config& config, const Weights& weights,
                DType precision) {
  config.check();
  if (precision != DType::f32 && precision != DType::f16)
    refuse("the precision must be f32 or f16, not {}", to_string(precision));
  Loader loader = {device, weights, precision};
  const int width = config.width;
  Parameters result = {
      .places = loader.converted(weights("wpe.weight", {config.context, width}), precision),
      .gain = loader.converted(weights("ln_f.weight", {width}), DType::f32),
      .shift = loader.converted(weights("ln_f.bias", {width}), DType::f32)};

  const AnyBuffer table = weights("wte.weight", {config.vocabulary, width});
  const std::size_t rows = config.vocabulary;
  const std::size_t most = device.info().max_binding_bytes / (width * sizeof(float));
  for (std::size_t first = 0; first < rows; first += most) {
    const AnyBuffer piece = table.slice(first, std::min(most, rows - first));
    result.table.push_back(loader.converted(piece, precision));
  }

  for (int layer = 0; layer < config.layers; ++layer) {
    const std::string h = fmt::format("h.{}.", layer);
    result.blocks.push_back(
        {.qkv = loader.normed_linear(h + "ln_1", h + "attn.c_attn", width, 3 * width),
         .mix = loader.linear(h + "attn.c_proj", width, width, precision),
         .expand = loader.normed_linear(h + "ln_2", h + "mlp.c_fc", width, config.inner),
         .contract = loader.linear(h + "mlp.c_proj", config.inner, width, precision)});
    loader.list.submit().wait();  // This lets go of the layer's mappings.
  }
  return result;
}

}  // namespace gpt2
