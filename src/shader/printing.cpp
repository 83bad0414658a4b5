#include "shader/printing.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>

#include "base/hash.hpp"
#include "shader/checked.hpp"
#include "shader/passes/passes.hpp"
#include "shader/print_format.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

constexpr Word kLogWords = (kLongReportBytes - kReportBytes) / sizeof(Word);
constexpr Word kEntryHeadWords = 3;
// A stored format is this mark, a letter for the type of each value, the mark again, and the text.
constexpr char kMark = '\n';

bool is_format(const std::string& stored) { return stored.starts_with(kMark); }
// Never zero, which is where the entries end.
Word key_of(const std::string& stored) { return word(digest_of(stored).low) | 1; }

template <class... Value>
std::string formatted(const FormatPiece& piece, Value... value) {
  // An argument that is left over keeps compilers from warning of a format without any.
  const int length = std::snprintf(nullptr, 0, piece.format.c_str(), value..., 0);
  std::string text(std::max(length, 0), '\0');
  std::snprintf(text.data(), text.size() + 1, piece.format.c_str(), value..., 0);
  return text;
}

class EntryWriter {
 public:
  EntryWriter(Builder& builder, Word report) : b_(builder), form_(builder.form), report_(report) {}

  void write(const Instruction& print) {
    const std::string stored = take_values(print);
    std::vector<std::string>& known = form_.signature.arrays;
    if (std::ranges::count(known, stored) == 0) known.push_back(stored);
    words_.insert(words_.begin(),
                  {form_.u32(key_of(stored)),
                   b_.argument(form_.types.u32, report_, offsetof(hal::ReportArgument, command)),
                   b_.argument(form_.types.u32, report_, offsetof(hal::ReportArgument, draw))});
    append_entry();
  }

 private:
  // Strings are constants, so they become part of the format.
  std::string take_values(const Instruction& print) {
    Ids values;
    std::vector<DType> types;
    for (const Id operand : std::span(print.operands).subspan(1)) {
      const Type* type = form_.type_of(operand);
      for (Word lane = 0; lane < (type != nullptr ? type->lanes() : 1); ++lane) {
        values.push_back(type == nullptr ? operand : as_number(operand, lane));
        types.push_back(type == nullptr ? DType::opaque : form_.type_of(values.back())->dtype());
      }
    }
    std::string letters, format;
    const auto pieces = split_format(form_.strings.at(form_.literal_at(print[0])), types);
    for (std::size_t at = 0; at + 1 < pieces.size(); ++at) {
      if (types[at] == DType::opaque) {
        const std::string& given = form_.strings.at(form_.literal_at(values[at]));
        for (const char letter : formatted(pieces[at], given.c_str())) {
          format.append(letter == '%' ? 2 : 1, letter);
        }
      } else {
        letters += static_cast<char>('a' + word(types[at]));
        format += pieces[at].format;
        add_words(values[at]);
      }
    }
    return kMark + letters + kMark + format + pieces.back().format;
  }

  Id as_number(Id operand, Word lane) {
    const Id value = form_.type_of(operand)->lanes() > 1 ? b_.extract(operand, lane) : operand;
    const Type* type = form_.type_of(value);
    if (type == form_.types.boolean) return b_.select(value, form_.u32(1), form_.u32(0));
    if (type == form_.types.address) return b_.op(OpConvertPtrToU, form_.types.u64, {value});
    if (!type->is_floating() || type->bits >= 32) return value;
    return emit_defined(b_, {OpFConvert, form_.types.f32, {value}}, {});
  }

  void add_words(Id value) {
    const Id bits = b_.bitcast(value, form_.types.integer(form_.type_of(value)->bits));
    words_.push_back(b_.convert(bits, form_.types.u32));
    if (form_.type_of(value)->bits < 64) return;
    words_.push_back(
        b_.convert(b_.binary(OpShiftRightLogical, bits, form_.u32(32)), form_.types.u32));
  }

  void append_entry() {
    const Type* u32 = form_.types.u32;
    const Word length = word(words_.size());
    const Id start = b_.intrinsic(Intrinsic::buffer, form_.types.address, {form_.literal(report_)});
    const Id log = b_.step(start, form_.u32(kReportBytes / sizeof(Word)), sizeof(Word));
    // Once the log is full its count stays, and so cannot wrap.
    const Id before = b_.emit({.op = OpLoad,
                               .type = u32,
                               .operands = {log},
                               .alignment = sizeof(Word),
                               .coherent = true});
    b_.branch(b_.compare(OpULessThan, before, form_.u32(kLogWords)), [&](Builder& open) {
      const Id place =
          open.op(OpAtomicIAdd, u32,
                  {log, form_.u32(word(spv::Scope::Device)), form_.u32(0), form_.u32(length)});
      const Id room = form_.u32(kLogWords - std::min(length, kLogWords));
      open.branch(open.compare(OpULessThan, place, room), [&](Builder& in) {
        const Id entry = in.step(log, place, sizeof(Word));
        for (Word at = 0; at < length; ++at) {
          in.store(in.step(entry, form_.u32(1 + at), sizeof(Word)), words_[at]);
        }
      });
    });
  }

  Builder& b_;
  Form& form_;
  Word report_;
  Ids words_;
};

std::string format_number(const FormatPiece& piece, DType type, std::uint64_t bits) {
  const std::size_t unused = 64 - 8 * size_of(type);
  const auto with_sign = static_cast<std::int64_t>(bits << unused) >> unused;
  if (type == DType::f32) return formatted(piece, double{std::bit_cast<float>(word(bits))});
  if (type == DType::f64) return formatted(piece, std::bit_cast<double>(bits));
  if (piece.takes == FormatPiece::Takes::character) return formatted(piece, static_cast<int>(bits));
  if (piece.takes == FormatPiece::Takes::real) {
    return formatted(piece,
                     piece.with_sign ? static_cast<double>(with_sign) : static_cast<double>(bits));
  }
  return formatted(piece, static_cast<long long>(piece.with_sign ? with_sign : bits));
}

// Takes the entry's values from `words`. Neither those nor a bundle's formats are trusted.
bool format_entry(std::string_view stored, std::span<const Word>& words, std::string& out) {
  using enum DType;
  constexpr std::array kPrinted = {i8, u8, i16, u16, i32, u32, i64, u64, f32, f64};
  const std::size_t end = stored.find(kMark, 1);
  if (end == std::string_view::npos) return false;
  std::vector<DType> types;
  for (const char letter : stored.substr(1, end - 1)) {
    types.push_back(static_cast<DType>(letter - 'a'));
    if (std::ranges::count(kPrinted, types.back()) == 0) return false;
  }
  const std::vector<FormatPiece> pieces = split_format(stored.substr(end + 1), types);
  for (std::size_t at = 0; at + 1 < pieces.size(); ++at) {
    const std::size_t length = size_of(types[at]) == 8 ? 2 : 1;
    if (words.size() < length) return false;
    const std::uint64_t high = length == 2 ? words[1] : 0;
    out += format_number(pieces[at], types[at], high << 32 | words[0]);
    words = words.subspan(length);
  }
  out += formatted(pieces.back());
  return true;
}

}  // namespace

void write_prints(Form& form, bool silent) {
  hal::Signature& signature = form.signature;
  rewrite(form, form.entry(), [&](Builder& builder, Id id, Instruction& one) -> Id {
    if (!one.is(Intrinsic::print)) return id;
    if (silent) return 0;
    if (signature.report == 0) {
      add_report(signature);
      signature = with_report_shown(signature);
    }
    EntryWriter(builder, word(signature.parameters.size() - 1)).write(one);
    return 0;
  });
}

bool has_log(const hal::Signature& signature) {
  return std::ranges::any_of(signature.arrays, is_format);
}

Log read_log(const std::byte* long_report, const SignatureAt& signature_at) {
  Word asked = 0;
  std::memcpy(&asked, long_report + kReportBytes, sizeof asked);
  if (asked == 0) return {};
  Log log = {.used = true, .overflowed = asked >= kLogWords};
  Words entries(std::min(asked, kLogWords - 1));
  std::memcpy(entries.data(), long_report + kReportBytes + sizeof asked,
              entries.size() * sizeof(Word));
  for (std::span<const Word> rest = entries; rest.size() >= kEntryHeadWords && rest[0] != 0;) {
    const hal::Signature* signature = signature_at(rest[1], rest[2]);
    if (signature == nullptr) break;
    const auto format = std::ranges::find(signature->arrays, rest[0], key_of);
    rest = rest.subspan(kEntryHeadWords);
    if (format == signature->arrays.end() || !format_entry(*format, rest, log.text)) break;
  }
  return log;
}

}  // namespace plait::shader
