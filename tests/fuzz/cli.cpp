// What the command line reads.
#include "cli/literal.hpp"
#include "cli/npy.hpp"
#include "cli/png.hpp"
#include "cli/syntax.hpp"
#include "fuzz.hpp"

namespace fuzz {
namespace {

using namespace plait::cli;
using plait::DType;

void npy(std::string_view input) {
  Array array;
  if (!accepts([&] { array = read_npy(file("in.npy", input)); })) return;
  require(array.data.size() == bytes_of(array.shape, array.item_bytes));
  std::string saved = npy_header(array);
  saved.append(reinterpret_cast<const char*>(array.data.data()), array.data.size());
  const Array again = read_npy(file("in.npy", saved));
  require(again.dtype == array.dtype && again.shape == array.shape && again.data == array.data);
}

void literal(std::string_view input) {
  Literal parsed;
  if (!accepts([&] { parsed = parse_literal(input); })) return;
  require(parse_literal(parsed.source).items.size() == parsed.items.size());
}

void syntax(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  constexpr int kTypes = static_cast<int>(DType::f64);
  const int choice = static_cast<unsigned char>(input[0]) % (kTypes + 2);
  if (choice == 0) return void(accepts([&] { parse_counts(text); }));
  if (choice > kTypes) return void(accepts([&] { parse_constants(split(text)); }));
  const auto dtype = static_cast<DType>(choice);
  Array one = {dtype, size_of(dtype), {1}, {}};
  if (!accepts([&] { one.data = parse_element(text, dtype); })) return;
  const std::string shown = format_element(one, 0);
  require(shown.ends_with("nan") || parse_element(shown, dtype) == one.data);
}

void png(std::string_view input) {
  Array image;
  if (!accepts([&] { image = read_png(file("in.png", input)); })) return;
  require(image.data.size() == bytes_of(image.shape, image.item_bytes));
}

}  // namespace

Targets targets() { return {{"npy", npy}, {"literal", literal}, {"syntax", syntax}, {"png", png}}; }

}  // namespace fuzz
