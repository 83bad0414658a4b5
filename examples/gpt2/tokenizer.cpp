#include "tokenizer.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <memory>
#include <queue>

#include "refuse.hpp"

namespace gpt2 {
namespace {

// GPT-2's pattern, with its \s spelt out: PCRE2's would also take U+180E.
constexpr std::string_view kWord =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{White_Space}\p{L}\p{N}]+)"
    R"(|\p{White_Space}+(?!\P{White_Space})|\p{White_Space}+)";
constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct Character {
  std::size_t size;  // Of the character, or of as much as could begin one; at least 1.
  enum { whole, unfinished, invalid } state;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  if (lead < 0x80) return {1, Character::whole};
  if (lead < 0xC2 || lead > 0xF4) return {1, Character::invalid};
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF.
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t at = 1; at < size; ++at, low = 0x80, high = 0xBF) {
    if (at == text.size()) return {at, Character::unfinished};
    const auto byte = static_cast<std::uint8_t>(text[at]);
    if (byte < low || byte > high) return {at, Character::invalid};
  }
  return {size, Character::whole};
}

// Printable Latin-1 stands for itself, and the other bytes take the code points from 256 on.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    const int code = printable ? byte : spare++;
    spellings[byte] = code < 128 ? std::string{char(code)}
                                 : std::string{char(0xC0 | code >> 6), char(0x80 | (code & 63))};
  }
  return spellings;
}

std::uint64_t pair_of(Token left, Token right) {
  return std::uint64_t{std::uint32_t(left)} << 32 | std::uint32_t(right);
}

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

const pcre2_code* word_pattern() {
  static const pcre2_code* const pattern = [] {
    int error = 0;
    PCRE2_SIZE offset = 0;
    const pcre2_code* code = pcre2_compile(units(kWord), kWord.size(), PCRE2_UTF | PCRE2_ANCHORED,
                                           &error, &offset, nullptr);
    if (code == nullptr) refuse("the tokeniser needs PCRE2 10.40 or later, with Unicode");
    return code;
  }();
  return pattern;
}

}  // namespace

Tokenizer::Tokenizer(const Vocabulary& vocabulary) : added_(vocabulary.added) {
  const auto id_of = [&](const std::string& token) {
    const auto found = vocabulary.ids.find(token);
    if (found == vocabulary.ids.end()) refuse("the vocabulary has no token '{}'", token);
    return found->second;
  };
  std::unordered_map<std::string_view, char> spelt;
  const auto spellings = byte_spellings();
  for (int byte = 0; byte < 256; ++byte) {
    byte_tokens_[byte] = id_of(spellings[byte]);
    spelt[spellings[byte]] = static_cast<char>(byte);
  }
  for (const auto& [token, id] : vocabulary.ids) {
    std::string& bytes = bytes_[id];
    for (std::string_view rest = token; !rest.empty();) {
      const std::string_view letter = rest.substr(0, first_character(rest).size);
      const auto byte = spelt.find(letter);
      bytes += byte != spelt.end() ? std::string_view(&byte->second, 1) : letter;
      rest.remove_prefix(letter.size());
    }
  }
  for (std::size_t rank = 0; const auto& [left, right] : vocabulary.merges) {
    merges_[pair_of(id_of(left), id_of(right))] = {rank++, id_of(left + right)};
  }
  std::erase_if(added_, [](const auto& added) { return added.first.empty(); });
  std::ranges::sort(added_, std::greater());
  for (const auto& [text, id] : added_) bytes_[id] = text;
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  std::vector<Token> tokens;
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const auto added =
        std::ranges::find_if(added_, [&](const auto& one) { return rest.starts_with(one.first); });
    if (added != added_.end()) {
      encode_words(text.substr(done, at - done), tokens);
      tokens.push_back(added->second);
      done = at += added->first.size();
    } else if (const Character next = first_character(rest); next.state == Character::whole) {
      at += next.size;
    } else {
      refuse("the text is not valid UTF-8 at byte {}", at);
    }
  }
  encode_words(text.substr(done), tokens);
  return tokens;
}

void Tokenizer::encode_words(std::string_view text, std::vector<Token>& tokens) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  while (!text.empty()) {
    const int status = pcre2_match(word_pattern(), units(text), text.size(), 0, PCRE2_NO_UTF_CHECK,
                                   match.get(), nullptr);
    if (status < 0) refuse("the text cannot be cut into words: PCRE2 error {}", status);
    const std::size_t size = pcre2_get_ovector_pointer(match.get())[1];
    encode_word(text.substr(0, size), tokens);
    text.remove_prefix(size);
  }
}

// The parts form a linked list, and a heap holds the merges on offer, so a long word costs n log n.
void Tokenizer::encode_word(std::string_view word, std::vector<Token>& tokens) const {
  constexpr Token kGone = -1;
  struct Part {
    Token token;
    int previous, next;
  };
  const int size = static_cast<int>(word.size());
  std::vector<Part> parts(size);
  for (int at = 0; at < size; ++at) {
    parts[at] = {byte_tokens_[static_cast<std::uint8_t>(word[at])], at - 1, at + 1};
  }
  const auto merge_at = [&](int at) -> const Merge* {
    if (at < 0 || parts[at].next == size) return nullptr;
    const auto found = merges_.find(pair_of(parts[at].token, parts[parts[at].next].token));
    return found != merges_.end() ? &found->second : nullptr;
  };
  using Offer = std::pair<std::size_t, int>;  // The rank, then the leftmost.
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  const auto offer = [&](int at) {
    if (const Merge* merge = merge_at(at)) offers.emplace(merge->rank, at);
  };
  for (int at = 0; at < size; ++at) offer(at);
  while (!offers.empty()) {
    const auto [rank, at] = offers.top();
    offers.pop();
    const Merge* merge = merge_at(at);
    if (merge == nullptr || merge->rank != rank) continue;  // One of its parts has merged since.
    Part& right = parts[parts[at].next];
    parts[at] = {merge->result, parts[at].previous, right.next};
    right.token = kGone;
    if (right.next != size) parts[right.next].previous = at;
    offer(parts[at].previous);
    offer(at);
  }
  for (int at = 0; at < size; at = parts[at].next) tokens.push_back(parts[at].token);
}

std::string_view Tokenizer::bytes_of(Token token) const {
  const auto found = bytes_.find(token);
  return found != bytes_.end() ? found->second : std::string_view();
}

std::string TextStream::push(std::string_view bytes) {
  pending_ += bytes;
  std::string text;
  std::string_view rest = pending_;
  while (!rest.empty()) {
    const Character next = first_character(rest);
    if (next.state == Character::unfinished) break;
    text += next.state == Character::whole ? rest.substr(0, next.size) : kReplacement;
    rest.remove_prefix(next.size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return text;
}

std::string TextStream::finish() {
  return std::string(std::exchange(pending_, {}).empty() ? "" : kReplacement);
}

}  // namespace gpt2
