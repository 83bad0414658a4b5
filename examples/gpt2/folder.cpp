#include "folder.hpp"

#include <fmt/format.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "refuse.hpp"

namespace gpt2 {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::uint64_t kMaxTextBytes = 16 << 20;
constexpr std::string_view kEndOfText = "<|endoftext|>";

template <class Read>
auto naming(const fs::path& path, const Read& read) {
  try {
    if (!fs::exists(path)) refuse("there is no such file");
    if (!fs::is_regular_file(path)) refuse("it is not a regular file");
    return read(path);
  } catch (const std::exception& error) {
    refuse("{}: {:.400}", path.string(), error.what());
  }
}

std::string read_bytes(const fs::path& path, std::uint64_t offset, std::uint64_t count) {
  if (count > kMaxTextBytes)
    refuse("its text has {} bytes, and the limit is {}", count, kMaxTextBytes);
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("it cannot be opened");
  std::string bytes(count, '\0');
  if (!file.seekg(offset).read(bytes.data(), count)) refuse("it is cut short");
  return bytes;
}

std::string read_text(const fs::path& path) { return read_bytes(path, 0, fs::file_size(path)); }

// The parser has no such limit, and each level costs it far more than the one byte that opens it.
void check_depth(std::string_view text) {
  constexpr int kMaxDepth = 64;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') quoted = !quoted;
    if (quoted) {
      at += text[at] == '\\' ? 1 : 0;
    } else if (text[at] == ']' || text[at] == '}') {
      --depth;
    } else if ((text[at] == '[' || text[at] == '{') && ++depth > kMaxDepth) {
      refuse("its JSON is nested more than {} deep", kMaxDepth);
    }
  }
}

json parse_object(const std::string& text) {
  check_depth(text);
  json object = json::parse(text);
  if (!object.is_object()) refuse("it holds no JSON object");
  return object;
}

// Null if it is absent.
const json& member(const json& object, const char* key) {
  static const json none;
  return object.contains(key) ? object[key] : none;
}

std::uint64_t count_of(const json& value, std::string_view what, std::uint64_t most = INT32_MAX) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > most)
    refuse("'{}' must be an integer from 0 to {}", what, most);
  return value.get<std::uint64_t>();
}

void require_setting(const json& object, const char* key, const json& supported) {
  if (const json& value = member(object, key); !value.is_null() && value != supported)
    refuse("only models whose '{}' is {} are supported", key, supported.dump());
}

Config parse_config(const fs::path& path) {
  const json file = parse_object(read_text(path));
  require_setting(file, "model_type", "gpt2");
  if (member(file, "activation_function") != "gelu_pytorch_tanh")
    require_setting(file, "activation_function", "gelu_new");
  require_setting(file, "scale_attn_weights", true);
  require_setting(file, "scale_attn_by_inverse_layer_idx", false);
  require_setting(file, "tie_word_embeddings", true);

  Config config;
  const auto take = [&](const char* key, int& field) {
    if (!member(file, key).is_null()) field = static_cast<int>(count_of(file[key], key));
  };
  take("vocab_size", config.vocabulary);
  take("n_positions", config.context);
  take("n_embd", config.width);
  take("n_head", config.heads);
  take("n_layer", config.layers);
  config.inner = 4 * std::min(config.width, INT32_MAX / 4);
  take("n_inner", config.inner);
  take("bos_token_id", config.first_token);
  take("eos_token_id", config.last_token);
  config.epsilon = file.value("layer_norm_epsilon", config.epsilon);
  config.check();
  return config;
}

void add_tokens(const json& ids, Vocabulary& vocabulary) {
  if (!ids.is_object()) refuse("it holds no vocabulary");
  for (const auto& [token, id] : ids.items()) vocabulary.ids[token] = count_of(id, token);
}

void add_merge(const std::string& line, Vocabulary& vocabulary) {
  const std::size_t space = line.find(' ');
  if (space == std::string::npos) refuse("the merge '{}' is not a pair of tokens", line);
  vocabulary.merges.emplace_back(line.substr(0, space), line.substr(space + 1));
}

Tokenizer parse_tokenizer(const fs::path& path) {
  const json file = parse_object(read_text(path));
  const json& splitter = member(file, "pre_tokenizer");
  if (member(splitter, "type") != "ByteLevel" || !member(file, "normalizer").is_null())
    refuse("it is not GPT-2's kind of tokeniser: ByteLevel, without a normalizer");
  require_setting(splitter, "add_prefix_space", false);
  require_setting(splitter, "use_regex", true);

  Vocabulary vocabulary;
  add_tokens(member(member(file, "model"), "vocab"), vocabulary);
  for (const json& merge : file.at("model").at("merges")) {
    if (merge.is_string()) {
      add_merge(merge, vocabulary);
    } else {
      vocabulary.merges.emplace_back(merge.at(0), merge.at(1));
    }
  }
  for (const json& added : member(file, "added_tokens")) {
    for (const char* key : {"lstrip", "rstrip", "single_word"}) require_setting(added, key, false);
    vocabulary.added.emplace_back(added.at("content"), count_of(member(added, "id"), "id"));
  }
  return Tokenizer(vocabulary);
}

struct Tensor {
  std::string dtype;
  plait::Shape shape;
  std::uint64_t offset = 0, count = 0;
};

// "BF16" has 16 and "F8_E4M3" 8.
std::uint64_t bits_of(const std::string& dtype) {
  if (dtype == "BOOL") return 8;
  const std::size_t digit = std::min(dtype.find_first_of("123456789"), dtype.size());
  const std::uint64_t bits = std::strtoull(dtype.c_str() + digit, nullptr, 10);
  if (bits == 0 || bits > 128) refuse("its type '{}' is unknown", dtype);
  return bits;
}

Tensor parse_tensor(const json& entry, std::uint64_t start, std::uint64_t available) {
  Tensor tensor = {.dtype = entry.at("dtype")};
  const std::uint64_t begin = count_of(entry.at("data_offsets").at(0), "data_offsets", INT64_MAX);
  const std::uint64_t end = count_of(entry.at("data_offsets").at(1), "data_offsets", INT64_MAX);
  if (begin > end || end > available)
    refuse("its bytes {} to {} are not within the {} of the file's data", begin, end, available);
  double count = 1;  // It cannot wrap, and is exact for the size of any file.
  for (const json& extent : entry.at("shape")) {
    tensor.shape.push_back(count_of(extent, "shape", INT64_MAX));
    count *= extent.get<double>();
  }
  if (const double bytes = count * bits_of(tensor.dtype) / 8; bytes != end - begin) {
    refuse("{} of {} takes {} bytes, but its range has {}", to_string(tensor.shape), tensor.dtype,
           bytes, end - begin);
  }
  tensor.offset = start + begin;
  tensor.count = static_cast<std::uint64_t>(count);
  return tensor;
}

// The file is the header's length in 8 bytes, the header in JSON, and the data.
std::map<std::string, Tensor> parse_safetensors(const fs::path& path) {
  const std::string prefix = read_bytes(path, 0, 8);
  if (prefix == "version ") refuse("it is a Git LFS pointer; run `git lfs pull`");
  std::uint64_t length = 0;
  for (int byte = 7; byte >= 0; --byte) length = length << 8 | std::uint8_t(prefix[byte]);
  const json header = parse_object(read_bytes(path, 8, length));
  const std::uint64_t available = fs::file_size(path) - 8 - length;

  std::map<std::string, Tensor> tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    try {
      constexpr std::string_view kPrefix = "transformer.";
      tensors[name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0)] =
          parse_tensor(entry, 8 + length, available);
    } catch (const std::exception& error) {
      refuse("tensor '{}': {}", name, error.what());
    }
  }
  return tensors;
}

plait::AnyBuffer map_tensor(const plait::Device& device, const fs::path& path,
                            const std::string& name, const Tensor& tensor) {
  if (tensor.dtype == "F32") return device.map_file<float>(path, tensor.offset, tensor.count);
  if (tensor.dtype == "F16") return device.map_file<plait::f16>(path, tensor.offset, tensor.count);
  if (tensor.dtype != "BF16") refuse("tensor '{}' is {}, not F32, F16 or BF16", name, tensor.dtype);
  return device.map_file<plait::bf16>(path, tensor.offset, tensor.count);
}

}  // namespace

Config read_config(const fs::path& folder) {
  if (!fs::is_directory(folder))
    refuse("'{}' is not a folder; scripts/fetch-model downloads a model", folder.string());
  return naming(folder / "config.json", parse_config);
}

Tokenizer read_tokenizer(const fs::path& folder) {
  if (fs::exists(folder / "tokenizer.json"))
    return naming(folder / "tokenizer.json", parse_tokenizer);
  Vocabulary vocabulary;
  naming(folder / "vocab.json",
         [&](const fs::path& path) { add_tokens(parse_object(read_text(path)), vocabulary); });
  if (const auto end = vocabulary.ids.find(std::string(kEndOfText)); end != vocabulary.ids.end())
    vocabulary.added.emplace_back(*end);
  return naming(folder / "merges.txt", [&](const fs::path& path) {
    std::istringstream lines(read_text(path));
    for (std::string line; std::getline(lines, line);) {
      if (line.ends_with('\r')) line.pop_back();
      if (!line.empty() && !line.starts_with("#version")) add_merge(line, vocabulary);
    }
    return Tokenizer(vocabulary);
  });
}

Weights open_weights(const plait::Device& device, const fs::path& folder) {
  const fs::path path = folder / "model.safetensors";
  return [=, tensors = naming(path, parse_safetensors)](const std::string& name,
                                                        const plait::Shape& shape) {
    return naming(path, [&](const fs::path&) {
      const auto found = tensors.find(name);
      if (found == tensors.end()) refuse("it has no tensor '{}'", name);
      if (found->second.shape != shape) {
        refuse("tensor '{}' is {}, but config.json implies {}", name,
               to_string(found->second.shape), to_string(shape));
      }
      return map_tensor(device, path, name, found->second).reshape(shape);
    });
  };
}

}  // namespace gpt2
