#include "model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include <plait/ops.hpp>

#include "embedded/gpt2_kernels.hpp"
#include "refuse.hpp"

namespace gpt2 {

namespace ops = plait::ops;
using plait::AnyBuffer;
using plait::Commands;
using plait::DType;

Model::Model(const plait::Device& device, const Config& config, const Weights& weights,
             const ModelOptions& options)
    : device_(device),
      config_(config),
      parameters_(load(device, config, weights, options.precision)),
      kernels_(device.compile(plait::embedded::gpt2_kernels(), {.bounds = options.bounds})),
      half_(options.precision == DType::f16),
      logits_(device.buffer<float>(config.vocabulary)),
      inbox_(device.buffer<Token>(2, {.memory = plait::Memory::shared})),
      likeliest_(device.buffer<Token>(1, {.memory = plait::Memory::shared})) {
  for (int layer = 0; layer < config.layers; ++layer) {
    histories_.push_back(
        device.buffer(DType::f32, {config.context, 3 * config.width}, {.zeroed = false}));
  }
  std::vector<float> mask(config.context, 0);
  mask.resize(2 * mask.size(), -INFINITY);
  mask_ = device.buffer_from(mask);
  if (options.fused.value_or(device.info().backend != "cpu")) step_ = record_fused_step();
}

void Model::feed(std::span<const Token> tokens) {
  if (tokens.empty()) refuse("there is no token to feed");
  if (const std::size_t total = length_ + tokens.size(); std::cmp_greater(total, config_.context))
    refuse("the text has {} tokens, and the model's context holds {}", total, config_.context);
  for (const Token token : tokens) {
    if (token < 0 || token >= config_.vocabulary)
      refuse("token {} is not among the model's {}", token, config_.vocabulary);
  }

  if (tokens.size() == 1 && step_) {
    inbox_.write(std::array{length_, tokens[0]});
    step_.submit();
    ++length_;
    return;
  }
  constexpr std::size_t kBatch = 256;  // It bounds the memory of the attention scores.
  Commands list = device_.commands();
  while (!tokens.empty()) {
    const std::size_t count = std::min(tokens.size(), kBatch);
    std::vector<Token> input = {length_};
    input.insert(input.end(), tokens.begin(), tokens.begin() + count);
    const AnyBuffer x = embed(list, device_.buffer_from(input));
    for (int layer = 0; layer < config_.layers; ++layer) {
      run_block(list, layer, x);
      list.submit();  // The device runs this block while the next is recorded.
    }
    length_ += static_cast<int>(count);
    tokens = tokens.subspan(count);
    if (tokens.empty()) predict(list, x.slice(count - 1, 1), ops::matvec);
  }
  list.submit();
}

void Model::rewind(int length) {
  if (length < 0 || length > length_) refuse("cannot rewind {} tokens to {}", length_, length);
  length_ = length;
}

// `input` is the first token's position, and then the tokens.
AnyBuffer Model::embed(Commands& list, const plait::Buffer<Token>& input) const {
  const std::size_t count = input.size() - 1;
  const plait::Kernel kernel = kernels_.kernel("embed", {{"kHalf", half_}});
  AnyBuffer x = device_.buffer(DType::f32, {count, config_.width}, {.zeroed = false});
  for (std::int64_t first = 0; const AnyBuffer& piece : parameters_.table) {
    list.dispatch(kernel, plait::threads(config_.width, count), input.slice(0, 1),
                  input.slice(1, count), piece.reinterpret(DType::u32),
                  parameters_.places.reinterpret(DType::u32), first, piece.shape()[0],
                  config_.width, x);
    first += piece.shape()[0];
  }
  return x;
}

// `x` is [tokens, width], and is updated in place.
void Model::run_block(Commands& list, int layer, const AnyBuffer& x) const {
  const std::int64_t count = x.shape()[0];
  const AnyBuffer y = list.temporary(DType::f32, x.shape());
  const AnyBuffer change = list.temporary(DType::f32, x.shape());
  const AnyBuffer inner = list.temporary(DType::f32, {count, config_.inner});
  const auto linear = [&](const Linear& layer, const AnyBuffer& in, const AnyBuffer& out) {
    ops::matmul(list, in, layer.weight.transpose({1, 0}), out);
    ops::add(list, out, layer.bias, out);
  };
  const Block& block = parameters_.blocks[layer];
  ops::layer_norm(list, x, {}, {}, y, config_.epsilon);
  linear(block.qkv, y, histories_[layer].slice(length_, count));
  attend(list, histories_[layer], y);
  linear(block.mix, y, change);
  ops::add(list, x, change, x);

  ops::layer_norm(list, x, {}, {}, y, config_.epsilon);
  linear(block.expand, y, inner);
  ops::gelu_tanh(list, inner, inner);
  linear(block.contract, inner, change);
  ops::add(list, x, change, x);
}

// The heads are a batch axis of views, so nothing is copied.
void Model::attend(Commands& list, const AnyBuffer& history, const AnyBuffer& y) const {
  const int heads = config_.heads, width = config_.width, head = width / heads, row = 3 * width;
  const std::int64_t count = y.shape()[0], seen = length_ + count;
  const AnyBuffer queries = history.view({heads, count, head}, {head, row, 1}, length_ * row);
  const AnyBuffer keys = history.view({heads, head, seen}, {head, 1, row}, width);
  const AnyBuffer values = history.view({heads, seen, head}, {head, row, 1}, 2 * width);
  // Each row starts one element before the row above, and so sees one more token.
  const AnyBuffer mask = mask_.view({count, seen}, {-1, 1}, config_.context - 1 - length_);

  const AnyBuffer scores = list.temporary(DType::f32, {heads, count, seen});
  ops::matmul(list, queries, keys, scores);
  ops::divide(list, scores, std::sqrt(head), scores);
  if (count > 1) ops::add(list, scores, mask, scores);
  ops::softmax(list, scores, scores);
  ops::matmul(list, scores, values, y.view({heads, count, head}, {head, width, 1}));
}

// The token embeddings serve as the last layer too.
void Model::predict(Commands& list, const AnyBuffer& x, const Matvec& matvec) const {
  const AnyBuffer y = list.temporary(DType::f32, {config_.width});
  ops::layer_norm(list, x.reshape(y.shape()), parameters_.gain, parameters_.shift, y,
                  config_.epsilon);
  for (std::int64_t first = 0; const AnyBuffer& piece : parameters_.table) {
    matvec(list, piece, y, logits_.slice(first, piece.shape()[0]));
    first += piece.shape()[0];
  }
  ops::argmax(list, logits_, likeliest_);
}

// The kernels read the position from memory, so the same Program serves every token unchanged.
plait::Program Model::record_fused_step() const {
  enum Ending : std::uint32_t { kAppend, kGelu, kResidual, kPlain };
  constexpr std::uint32_t kRows = 4;
  const auto most_threads = std::min<std::uint32_t>(device_.info().max_group_threads, 512);

  Commands list = device_.commands();
  const auto input = list.temporary<Token>({2});
  const auto position = input.slice(0, 1);
  const auto linear = [&](Ending ending, const Linear& layer, const AnyBuffer& x,
                          const AnyBuffer& y) {
    const std::uint32_t outputs = layer.weight.shape()[0], inputs = layer.weight.shape()[1];
    const std::uint32_t loads = inputs * layer.weight.element_bytes() / 16;
    const plait::Kernel kernel = kernels_.kernel(
        "linear", {{"kHalf", half_},
                   {"kEnding", std::uint32_t{ending}},

                   {"kRows", kRows},
                   {"kThreads", std::clamp(loads + 31, 96U, most_threads) / 32 * 32}});
    list.dispatch(kernel, plait::groups((outputs + kRows - 1) / kRows),
                  layer.weight.reinterpret(DType::u32), layer.bias, x, position, inputs, outputs,
                  config_.epsilon, y);
  };
  const std::uint32_t head = config_.width / config_.heads, parts = head / 4;
  const plait::Kernel attention = kernels_.kernel(
      "attend", {{"kHead", head}, {"kThreads", std::min(256 / parts, 32U) * parts}});

  list.copy(inbox_, input);
  const AnyBuffer x = embed(list, input);
  const AnyBuffer y = list.temporary(DType::f32, {config_.width});
  const AnyBuffer inner = list.temporary(DType::f32, {config_.inner});
  for (int layer = 0; layer < config_.layers; ++layer) {
    const Block& block = parameters_.blocks[layer];
    linear(kAppend, block.qkv, x, histories_[layer]);
    list.dispatch(attention, plait::groups(config_.heads), histories_[layer], position,
                  config_.heads, y);
    linear(kResidual, block.mix, y, x);
    linear(kGelu, block.expand, x, inner);
    linear(kResidual, block.contract, inner, x);
  }
  predict(list, x,
          [&](Commands&, const AnyBuffer& piece, const AnyBuffer& in, const AnyBuffer& out) {
            linear(kPlain, {piece, parameters_.shift.slice(0, 0)}, in, out);
          });
  return list.finish();
}

}  // namespace gpt2
