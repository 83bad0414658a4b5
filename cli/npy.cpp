#include "npy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "cli/os/calls.hpp"
#include "error.hpp"
#include "literal.hpp"

namespace plait::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxHeaderBytes = 1 << 20;
constexpr std::size_t kMaxAxes = 64;  // As in NumPy.

/// NumPy's code for a type, without the byte order: "f4".
std::string code_of(DType dtype) {
  return fmt::format("{}{}", to_string(dtype).front(), size_of(dtype));
}

struct Item {
  DType dtype = DType::opaque;
  std::size_t bytes = 0;
  std::string descr;               ///< For the same item in little-endian order.
  bool big_endian = false;         ///< It, or any of its fields.
  std::vector<Item> swapped = {};  ///< Those fields.
  std::size_t begin = 0, end = 0;  ///< Of a field, which may be an array, in its record.
  std::vector<Field> fields = {};  ///< Of a record, without its padding.
};

std::vector<std::int64_t> parse_shape(const Literal& literal) {
  std::vector<std::int64_t> shape;
  for (const Literal& extent : literal.as(Literal::Type::sequence).items) {
    shape.push_back(extent.as(Literal::Type::integer).number);
  }
  if (shape.size() > kMaxAxes)
    refuse("it has {} axes, and the limit is {}", shape.size(), kMaxAxes);
  return shape;
}

/// What numpy.dtype takes for a type on 64-bit Linux, besides its code.
struct Spellings {
  DType dtype;
  std::string_view letters;  ///< Each is one spelling, and may follow a byte order.
  std::array<std::string_view, 6> names;
};
constexpr std::array<Spellings, 12> kSpellings = {{
    {DType::boolean, "?", {"bool", "bool_"}},
    {DType::i8, "b", {"int8", "byte"}},
    {DType::u8, "B", {"uint8", "ubyte"}},
    {DType::i16, "h", {"int16", "short"}},
    {DType::u16, "H", {"uint16", "ushort"}},
    {DType::i32, "i", {"int32", "intc"}},
    {DType::u32, "I", {"uint32", "uintc"}},
    {DType::i64, "lqnp", {"int64", "long", "longlong", "intp", "int", "int_"}},
    {DType::u64, "LQNP", {"uint64", "ulong", "ulonglong", "uintp", "uint"}},
    {DType::f16, "e", {"float16", "half"}},
    {DType::f32, "f", {"float32", "single"}},
    {DType::f64, "d", {"float64", "double", "float"}},
}};

Item parse_scalar(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  for (const auto& [dtype, letters, names] : kSpellings) {
    const bool is_letter = code.size() == 1 && letters.find(code) != std::string_view::npos;
    const bool is_name = !descr.empty() && std::ranges::count(names, descr) != 0;
    if (code != code_of(dtype) && !is_letter && !is_name) continue;
    return {dtype, size_of(dtype), fmt::format("'<{}'", code_of(dtype)), descr.front() == '>'};
  }
  if (code.starts_with('V')) {  // Raw bytes, as the padding in a record is.
    const std::int64_t bytes = parse_literal(code.substr(1)).as(Literal::Type::integer).number;
    return {DType::opaque, static_cast<std::size_t>(bytes), fmt::format("'|{}'", code)};
  }
  if (code.starts_with('O')) refuse("it holds pickled Python objects; save an array of numbers");
  if (code.starts_with('c')) refuse("it holds complex numbers; save x.view(x.real.dtype) instead");
  refuse("its dtype {:?} is not supported; save bool, integers, or floats of up to 64 bits", descr);
}

DataType type_of(const Item& item, std::span<const std::int64_t> shape = {}) {
  if (!shape.empty()) return DataType::array(type_of(item, shape.subspan(1)), shape[0]);
  if (!item.fields.empty()) return DataType::structure("", item.bytes, item.fields);
  return item.dtype != DType::opaque ? DataType::number(item.dtype) : DataType::bytes(item.bytes);
}

Item parse_item(const Literal& descr) {
  constexpr std::size_t kMaxRecordBytes = 1 << 24;
  if (descr.type == Literal::Type::string) return parse_scalar(descr.text());
  Item record{.descr = "["};
  for (const Literal& field : descr.as(Literal::Type::sequence).items) {
    const std::vector<Literal>& parts = field.items;  // Name, type and perhaps shape.
    if (parts.size() < 2) refuse("its header is damaged at {:?}", field.source.substr(0, 40));
    Item member = parse_item(parts[1]);
    const Literal shape = parts.size() > 2 ? parts[2] : parse_literal("()");
    const std::vector<std::int64_t> extents = parse_shape(shape);
    const std::size_t end = record.bytes + bytes_of(extents, member.bytes);
    if (end > kMaxRecordBytes) refuse("its records are larger than {} bytes", kMaxRecordBytes);
    member.begin = std::exchange(record.bytes, end);
    member.end = end;
    // A name may follow a title, and padding has none.
    const std::string name((parts[0].items.empty() ? parts[0] : parts[0].items.back()).text());
    if (member.begin != end && (!name.empty() || member.dtype != DType::opaque)) {
      record.fields.push_back({name, type_of(member, extents), member.begin});
    }
    record.descr += fmt::format("({}, {}, {}), ", parts[0].source, member.descr, shape.source);
    if (member.big_endian && member.begin != end) record.swapped.push_back(std::move(member));
  }
  record.big_endian = !record.swapped.empty();
  record.descr += "]";
  return record;
}

const Literal& entry(const Literal& header, std::string_view key) {
  const std::vector<Literal>& items = header.as(Literal::Type::dictionary).items;
  for (std::size_t i = 0; i < items.size(); i += 2) {
    if (items[i].text() == key) return items[i + 1];
  }
  refuse("its header has no '{}'", key);
}

/// Up to `count` bytes. Memory grows with what the file has, not with what its header claims.
template <class Bytes>
Bytes read_up_to(std::FILE* file, std::size_t count) {
  const std::size_t step = std::max<std::size_t>(os::size_of(file), 1 << 20);
  Bytes bytes;
  while (bytes.size() < count && std::feof(file) == 0) {
    const std::size_t have = bytes.size();
    bytes.resize(have + std::min(step, count - have));
    bytes.resize(have + std::fread(&bytes[have], 1, bytes.size() - have, file));
    if (std::ferror(file) != 0) refuse("{}", std::strerror(errno));
  }
  return bytes;
}

std::string latin1_to_utf8(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) {
    if (c >= 0x80) result += static_cast<char>(0xC0 | c >> 6);
    result += static_cast<char>(c >= 0x80 ? c & 0xBF : c);
  }
  return result;
}

std::string read_header(std::FILE* file) {
  const auto start = read_up_to<std::string>(file, kMagic.size() + 2);
  if (start.empty()) refuse("the file is empty");
  if (start.starts_with("PK")) refuse("it is a .npz archive; save one array with numpy.save");
  if (!start.starts_with(kMagic)) refuse("it is not a .npy file; numpy.save writes those");
  if (start.size() < kMagic.size() + 2) refuse("its header is cut short");
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) refuse("it has format version {}; 1 to 3 are known", version);

  const auto field = read_up_to<std::string>(file, version == 1 ? 2 : 4);
  std::size_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  if (length > kMaxHeaderBytes) {
    refuse("its header claims {} bytes, and the limit is {}", length, kMaxHeaderBytes);
  }
  auto header = read_up_to<std::string>(file, length);
  if (std::feof(file) != 0) refuse("its header is cut short");
  if (header.ends_with('\r')) refuse("its header is damaged; was the file copied as text?");
  return version == 3 ? header : latin1_to_utf8(header);
}

void swap_bytes(std::span<std::byte> items, const Item& item) {
  for (; !items.empty(); items = items.subspan(item.bytes)) {
    if (item.dtype != DType::opaque) std::ranges::reverse(items.first(item.bytes));
    for (const Item& field : item.swapped) {
      swap_bytes(items.subspan(field.begin, field.end - field.begin), field);
    }
  }
}

void to_row_major(Array& array) {
  const std::size_t rank = array.shape.size();
  if (rank < 2 || array.data.empty()) return;
  std::vector<std::size_t> strides(rank, array.item_bytes);
  for (std::size_t axis = 1; axis < rank; ++axis) {
    strides[axis] = strides[axis - 1] * array.shape[axis - 1];
  }
  std::vector<std::byte> rows(array.data.size());
  std::vector<std::int64_t> index(rank);
  for (std::size_t from = 0, to = 0; to < rows.size(); to += array.item_bytes) {
    std::memcpy(&rows[to], &array.data[from], array.item_bytes);
    for (std::size_t axis = rank; axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < array.shape[axis]) break;
      from -= strides[axis] * index[axis];
      index[axis] = 0;
    }
  }
  array.data = std::move(rows);
}

}  // namespace

Array read_npy(const std::string& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"));
  if (!file) refuse("{}", std::strerror(errno));

  const std::string text = read_header(file.get());
  const Literal header = parse_literal(text);
  const Item item = parse_item(entry(header, "descr"));
  if (item.bytes == 0) refuse("its elements have no bytes");
  const bool fortran = entry(header, "fortran_order").as(Literal::Type::boolean).number != 0;
  Array array{item.dtype, item.bytes, parse_shape(entry(header, "shape")), {}, item.descr};
  if (!item.fields.empty()) array.type = type_of(item);

  const std::size_t bytes = bytes_of(array.shape, item.bytes);
  array.data = read_up_to<std::vector<std::byte>>(file.get(), bytes);
  if (array.data.size() < bytes) {
    refuse("it is cut short: its shape needs {} bytes of data, and it has {}", bytes,
           array.data.size());
  }
  const auto rest = read_up_to<std::string>(file.get(), kMagic.size());
  if (rest == kMagic) {
    note(fmt::format("{} holds several arrays; the first is used", path));
  } else if (!rest.empty()) {
    refuse("it has more than the {} bytes of data that its shape needs", bytes);
  }
  if (item.big_endian) swap_bytes(array.data, item);
  if (fortran) to_row_major(array);
  return array;
}

std::string npy_header(const Array& array) {
  constexpr std::size_t kAlignment = 64;
  const char order = array.item_bytes == 1 ? '|' : '<';
  std::string text =
      fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}",
                  array.dtype == DType::opaque ? array.record
                                               : fmt::format("'{}{}'", order, code_of(array.dtype)),
                  fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");

  // Version 1 is what every reader takes. Only records can need the long UTF-8 header of 3.
  const bool ascii =
      std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x80; });
  const bool plain = ascii && text.size() < 0xFFFF - kAlignment;
  const std::size_t field_bytes = plain ? 2 : 4;
  const std::size_t unpadded = kMagic.size() + 2 + field_bytes + text.size() + 1;
  text += std::string(-unpadded % kAlignment, ' ') + '\n';

  std::string header = fmt::format("{}{}{}", kMagic, plain ? '\1' : '\3', '\0');
  for (std::size_t i = 0; i < field_bytes; ++i) header += static_cast<char>(text.size() >> (8 * i));
  return header + text;
}

}  // namespace plait::cli
