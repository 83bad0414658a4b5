// The files of a Hugging Face model folder. What is missing, damaged or past a limit throws
// std::runtime_error, naming the file.
//
// config.json must describe GPT-2's architecture. model.safetensors is one file of f32, f16 or
// bf16, whose names may start with "transformer.". The tokeniser is tokenizer.json, or else
// vocab.json and merges.txt, without a normaliser or a prefix space.
#pragma once

#include <filesystem>

#include "parameters.hpp"
#include "tokenizer.hpp"

namespace gpt2 {

Config read_config(const std::filesystem::path& folder);

/// From tokenizer.json, or else from vocab.json and merges.txt.
Tokenizer read_tokenizer(const std::filesystem::path& folder);

/// Checks the whole header of model.safetensors. A tensor is mapped when it is asked for.
Weights open_weights(const plait::Device& device, const std::filesystem::path& folder);

}  // namespace gpt2
