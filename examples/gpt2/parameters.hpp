// A model's sizes and weights, laid out on a device for generating text.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <plait/plait.hpp>

namespace gpt2 {

/// The defaults are GPT-2 124M.
struct Config {
  int vocabulary = 50257;
  int context = 1024;
  int width = 768;
  int inner = 3072;
  int heads = 12;
  int layers = 12;
  float epsilon = 1e-5F;
  int first_token = 50256;  ///< What an empty prompt stands for.
  int last_token = 50256;   ///< What ends a text.

  /// Throws, naming the key of config.json, if a size is one that the kernels cannot take.
  void check() const;
};

/// A tensor in any floating type, by its name in Transformers without "transformer.".
using Weights = std::function<plait::AnyBuffer(const std::string& name, const plait::Shape& shape)>;

struct Linear {
  plait::AnyBuffer weight;  ///< [outputs, inputs], so that one output's weights lie together.
  plait::AnyBuffer bias;
};

/// The gain, shift and centring of each layer norm are folded into the layer that follows it.
struct Block {
  Linear qkv, mix, expand, contract;
};

/// Matrices are in the chosen precision, and vectors in f32.
struct Parameters {
  /// The token embeddings, in pieces of as many rows as a dispatch on this device can bind.
  std::vector<plait::AnyBuffer> table;
  plait::AnyBuffer places;
  std::vector<Block> blocks;
  plait::AnyBuffer gain, shift;  ///< Of the last layer norm.
};

Parameters load(const plait::Device& device, const Config& config, const Weights& weights,
                plait::DType precision);

}  // namespace gpt2
