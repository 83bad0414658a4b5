// GPT-2, written twice over the same weights: in plait::ops for any number of tokens, and in fused
// kernels for one, as a Program that is recorded once.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include <plait/plait.hpp>

#include "parameters.hpp"
#include "tokenizer.hpp"

namespace gpt2 {

struct ModelOptions {
  plait::DType precision = plait::DType::f32;  ///< Of the matrices, f32 or f16. Sums are in f32.
  /// Whether single tokens take the fused kernels. By default they do on all but the CPU, where a
  /// dispatch costs little and the ops have the better vector code.
  std::optional<bool> fused = {};
  plait::Bounds bounds = plait::Bounds::report;  ///< Of the model's own kernels.
};

class Model {
 public:
  Model(const plait::Device& device, const Config& config, const Weights& weights,
        const ModelOptions& options = {});

  /// Appends to the text, and starts to predict what follows. Throws, and changes nothing, if there
  /// is no token, one is not in the vocabulary, or they do not fit in the context.
  void feed(std::span<const Token> tokens);
  void feed(Token token) { feed({&token, 1}); }
  /// Of the prediction that the last feed started. `likeliest` waits for it.
  Token likeliest() const { return likeliest_.read()[0]; }
  const plait::Buffer<float>& logits() const { return logits_; }

  int length() const { return length_; }
  /// Forgets all but the first `length` tokens.
  void rewind(int length);

 private:
  using Matvec = std::function<void(plait::Commands&, const plait::AnyBuffer& matrix,
                                    const plait::AnyBuffer& vector, const plait::AnyBuffer& out)>;

  plait::AnyBuffer embed(plait::Commands& list, const plait::Buffer<Token>& input) const;
  void run_block(plait::Commands& list, int layer, const plait::AnyBuffer& x) const;
  void attend(plait::Commands& list, const plait::AnyBuffer& history,
              const plait::AnyBuffer& y) const;
  void predict(plait::Commands& list, const plait::AnyBuffer& x, const Matvec& matvec) const;
  plait::Program record_fused_step() const;

  plait::Device device_;
  Config config_;
  Parameters parameters_;
  plait::Library kernels_;
  bool half_;
  std::vector<plait::AnyBuffer> histories_;  // For each block, each token's query, key and value.
  plait::Buffer<float> mask_;                // `context` zeros, then as many minus infinities.
  plait::Buffer<float> logits_;
  plait::Buffer<Token> inbox_, likeliest_;  // In shared memory. The inbox is {position, token}.
  plait::Program step_;
  int length_ = 0;
};

}  // namespace gpt2
