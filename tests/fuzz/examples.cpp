// What the examples read.
#include <filesystem>

#include "examples/common/picture.hpp"
#include "examples/gpt2/folder.hpp"
#include "examples/pathtrace/obj_text.hpp"
#include "fuzz.hpp"

namespace fuzz {
namespace {

void safetensors(std::string_view input) {
  file("model.safetensors", input);
  accepts([] { gpt2::open_weights({}, "."); });
}

void config(std::string_view input) {
  file("config.json", input);
  accepts([] { gpt2::read_config("."); });
}

void vocabulary(std::string_view input) {
  file("tokenizer.json", input);
  accepts([] { gpt2::read_tokenizer(".").encode("the then<|endoftext|> there"); });
}

void tokenizer(std::string_view input) {
  static const gpt2::Tokenizer known = gpt2::read_tokenizer("../../vocabulary/seeds");
  gpt2::TextStream stream;
  const std::string shown = stream.push(input) + stream.finish();
  std::vector<gpt2::Token> tokens;
  require(accepts([&] { tokens = known.encode(input); }) == (shown == input));
  std::string bytes;
  for (const gpt2::Token token : tokens) bytes += known.bytes_of(token);
  require(shown != input || bytes == input);
}

// The input is also its own material library, and may name no other file.
void obj(std::string_view input) {
  if (input.find("mtllib") != std::string_view::npos) return;
  file("in.mtl", input);
  std::vector<std::string> warnings;
  accepts([&] {
    pathtrace::read_obj_text(file("in.obj", std::string(input) + "\nmtllib in.mtl\n"), warnings);
  });
}

void picture(std::string_view input) {
  Picture read;
  if (!accepts([&] { read = read_picture(file("in", input)); })) return;
  require(std::ssize(read.pixels) == std::int64_t{read.width} * read.height);
}

}  // namespace

Targets targets() {
  return {{"safetensors", safetensors}, {"config", config}, {"vocabulary", vocabulary},
          {"tokenizer", tokenizer},     {"obj", obj},       {"picture", picture}};
}

}  // namespace fuzz
