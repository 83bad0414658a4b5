// Compares the layout that data has with the one that is wanted, field by field.
#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>
#include <set>

#include "base/data_type.hpp"
#include "base/error.hpp"

namespace plait {
namespace detail {
namespace {

bool is_unknown(DataType type) {
  while (type.element()) type = type.element();
  return type.dtype() == DType::opaque && type.fields().empty();
}

// Whether its shape says no more than its size does: it is no grid of numbers without gaps.
bool has_free_shape(DataType type) {
  std::size_t axes = 0;
  for (; type.element(); type = type.element()) {
    if (type.stride() != type.element().size()) return true;
    axes += type.count() > 1 ? 1 : 0;
  }
  return axes <= 1 || type.dtype() == DType::opaque;
}

bool is_whole_number(DType dtype) { return dtype >= DType::i8 && dtype <= DType::u64; }

bool has_only_integers(DataType type, std::size_t bytes) {
  while (type.element()) type = type.element();
  const auto is_one = [&](const Field& field) { return has_only_integers(field.type, bytes); };
  return type.fields().empty() ? is_whole_number(type.dtype()) && type.size() == bytes
                               : std::ranges::all_of(type.fields(), is_one);
}

// A record that only wraps an array of words is how NumPy makes elements of several words.
bool wraps_words_of(DataType given, DataType wanted) {
  if (given.fields().size() != 1 || wanted.fields().size() < 2) return false;
  const Field& words = given.fields()[0];
  return words.type.size() == wanted.size() && is_whole_number(words.type.dtype()) &&
         std::ranges::count(wanted.fields(), words.name, &Field::name) == 0 &&
         has_only_integers(wanted, size_of(words.type.dtype()));
}

// A name that no kernel's field can have, or that NumPy made up ("f0"), says nothing of the
// meaning.
bool is_anonymous(const Field& field) {
  constexpr std::string_view kDigits = "0123456789";
  const std::string_view name = field.name;
  const auto in_identifier = [](unsigned char c) {
    return c == '_' || (c < 128 && std::isalnum(c));
  };
  return name.empty() || !std::ranges::all_of(name, in_identifier) ||
         (name.size() > 1 && name[0] == 'f' && name.find_first_not_of(kDigits, 1) == name.npos);
}

// For each wanted field the given one of its name, or else the next that is left if either of the
// two is anonymous, or else null.
std::vector<const Field*> pair_fields(std::span<const Field> given, std::span<const Field> wanted) {
  std::map<std::string_view, std::size_t> by_name;
  for (std::size_t i = 0; i < given.size(); ++i) by_name[given[i].name] = i;
  by_name.erase("");
  std::vector<const Field*> partners(wanted.size());
  std::vector<bool> taken(given.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto found = by_name.find(wanted[i].name);
    if (found == by_name.end()) continue;
    partners[i] = &given[found->second];
    taken[found->second] = true;
  }
  for (std::size_t i = 0, next = 0; i < wanted.size(); ++i) {
    while (next < given.size() && taken[next]) ++next;
    if (partners[i] != nullptr || next == given.size()) continue;
    if (is_anonymous(given[next]) || is_anonymous(wanted[i])) partners[i] = &given[next++];
  }
  return partners;
}

// Where the two sides stand, from the start of the whole element.
struct FieldPlace {
  std::string path = {};
  std::size_t from = 0, to = 0;

  std::string name() const { return path.empty() ? "the element" : text("field '{}'", path); }
  std::string inner(const Field& field) const {
    return text("{}{}{}", path, path.empty() ? "" : ".",
                field.name.empty() ? text("(at byte {})", field.offset) : field.name);
  }
};

class FieldMatcher {
 public:
  FieldMatch run(DataType given, DataType wanted) {
    FieldMatch result = {given};
    result.move = match(given, wanted, {});
    if (given.size() != wanted.size()) {
      note(misplaced_, text("the element has {} bytes, not {}", given.size(), wanted.size()));
    }
    // A field that only fills the other's padding does no harm while nothing moves.
    if (!misplaced_.empty()) note(different_, surplus_);
    result.cannot_copy = different_;
    result.cannot_share = different_.empty() ? misplaced_ : different_;
    return result;
  }

 private:
  static void note(std::string& first, const std::string& reason) {
    if (first.empty()) first = reason;
  }

  // Whether the bytes of one are those of the other, with no names on both sides to go by.
  static bool same_run(DataType given, DataType wanted, bool whole_element) {
    if (given.size() != wanted.size()) return false;
    if (is_unknown(given) || is_unknown(wanted)) return true;
    if (whole_element && wraps_words_of(given, wanted)) return true;
    if (given.dtype() == DType::opaque && wanted.dtype() == DType::opaque) return false;
    const DType has = DataTypeState::of(given).scalar;
    const DType needs = DataTypeState::of(wanted).scalar;
    // A bare array of bytes is raw data, and one of integers is not told by its sign.
    const bool bare = whole_element && is_whole_number(given.dtype());
    if (bare && size_of(has) == 1) return true;
    // NumPy and C hold a bf16 as its bits.
    const bool alike = has == needs || (has == DType::u16 && needs == DType::bf16) ||
                       (has == DType::bf16 && needs == DType::u16) ||
                       (bare && is_whole_number(needs) && size_of(has) == size_of(needs));
    return alike && (has_free_shape(given) || has_free_shape(wanted));
  }

  // The move's offsets count from `place`.
  FieldMove match(DataType given, DataType wanted, const FieldPlace& place) {
    if (place.from != place.to) {
      note(misplaced_, text("{} is at byte {}, not {}", place.name(), place.from, place.to));
    }
    if (given == wanted || same_run(given, wanted, place.path.empty())) {
      return {.bytes = wanted.size()};
    }
    if (given.element() && wanted.element() && given.count() == wanted.count()) {
      return match_arrays(given, wanted, place);
    }
    if (given.count() == 1) return match(given.element(), wanted, place);
    if (wanted.count() == 1) return match(given, wanted.element(), place);
    if (!given.fields().empty() && !wanted.fields().empty()) {
      return match_structs(given.fields(), wanted.fields(), place);
    }
    note(different_, text("{} is {}, not {}", place.name(), to_string(given), to_string(wanted)));
    return {};
  }

  FieldMove match_arrays(DataType given, DataType wanted, FieldPlace place) {
    const std::string name = place.name();
    if (wanted.dtype() == DType::opaque) place.path += "[0]";
    FieldMove move = {
        .count = wanted.count(), .from_stride = given.stride(), .to_stride = wanted.stride()};
    const bool agreed = different_.empty();
    move.parts.push_back(match(given.element(), wanted.element(), place));
    if (agreed && !different_.empty() && wanted.dtype() != DType::opaque) {
      different_ = text("{} is {}, not {}", name, to_string(given), to_string(wanted));
    }
    if (wanted.count() > 1 && given.stride() != wanted.stride()) {
      note(misplaced_, text("the parts of {} are {} bytes apart, not {}", name, given.stride(),
                            wanted.stride()));
    }
    return move;
  }

  FieldMove match_structs(std::span<const Field> given, std::span<const Field> wanted,
                          const FieldPlace& place) {
    const std::vector<const Field*> partners = pair_fields(given, wanted);
    FieldMove move;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::string path = place.inner(wanted[i]);
      if (partners[i] == nullptr) {
        note(different_, text("there is no field '{}'", path));
        continue;
      }
      const Field& own = *partners[i];
      FieldMove& part = move.parts.emplace_back(match(
          own.type, wanted[i].type, {path, place.from + own.offset, place.to + wanted[i].offset}));
      part.from = own.offset;
      part.to = wanted[i].offset;
    }
    const std::set<const Field*> used(partners.begin(), partners.end());
    for (const Field& own : given) {
      if (!used.contains(&own)) note(surplus_, text("field '{}' is not wanted", place.inner(own)));
    }
    return move;
  }

  std::string different_, misplaced_, surplus_;
};

void carry_out(const FieldMove& move, const std::byte* from, std::byte* to) {
  from += move.from;
  to += move.to;
  std::memcpy(to, from, move.bytes);
  for (std::size_t i = 0; i < move.count; ++i) {
    for (const FieldMove& part : move.parts) {
      carry_out(part, from + i * move.from_stride, to + i * move.to_stride);
    }
  }
}

}  // namespace

void FieldMatch::copy(const std::byte* from, std::byte* to) const {
  if (cannot_share.empty()) {
    std::memcpy(to, from, given.size());
  } else {
    carry_out(move, from, to);
  }
}

const FieldMatch& match_fields(DataType given, DataType wanted) {
  return DataTypeState::of(wanted).matches.find_or_add(
      [&](const FieldMatch& known) { return known.given == given; },
      [&] { return FieldMatcher().run(given, wanted); });
}

}  // namespace detail

std::string_view layout_difference(DataType given, DataType wanted) {
  if (!given || !wanted || given == wanted) return {};
  return detail::match_fields(given, wanted).cannot_share;
}

void copy_fields(DataType from_type, std::span<const std::byte> from, DataType to_type,
                 std::span<std::byte> to) {
  const detail::FieldMatch& match = detail::match_fields(from_type, to_type);
  if (!match.cannot_copy.empty()) {
    fail(Errc::invalid_argument, "the data does not suit {}: {}", to_string(to_type),
         match.cannot_copy);
  }
  const std::size_t from_size = from_type.size(), to_size = to_type.size();
  const std::size_t count = from.size() / from_size;
  if (from.size() % from_size != 0 || to.size() % to_size != 0 || to.size() / to_size != count) {
    fail(Errc::invalid_argument,
         "copy_fields: {} bytes in elements of {} are not as many as {} bytes in elements of {}",
         from.size(), from_size, to.size(), to_size);
  }
  for (std::size_t i = 0; i < count; ++i) match.copy(&from[i * from_size], &to[i * to_size]);
}

}  // namespace plait
