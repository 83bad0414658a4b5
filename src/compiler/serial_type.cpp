// A DataType as a table, so that a struct that is used many times is written once.
//
// A count (u32) of rows, of which the last is the type itself; none for an empty handle. A row is
// its kind (u8) and then, as u32 but for names: for a number its DType; for bytes their count; for
// an array its element's row, its count and its stride; for a struct its name, its size, a count of
// fields, and for each a name, a row and an offset. A row refers only to earlier ones.
#include <map>

#include "compiler/serial.hpp"

namespace plait::compiler {
namespace {

enum class TypeRow : std::uint8_t { number, bytes, array, structure };

class TypeTable {
 public:
  std::uint32_t row_of(DataType type) {
    const auto key = std::bit_cast<std::uintptr_t>(type);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    const auto word = [](std::size_t value) { return static_cast<std::uint32_t>(value); };
    Writer row;
    if (type.element()) {
      row(TypeRow::array, row_of(type.element()), word(type.count()), word(type.stride()));
    } else if (!type.fields().empty()) {
      row(TypeRow::structure, std::string(type.name()), word(type.size()),
          word(type.fields().size()));
      for (const Field& field : type.fields()) {
        row(field.name, row_of(field.type), word(field.offset));
      }
    } else if (type.dtype() != DType::opaque) {
      row(TypeRow::number, type.dtype());
    } else {
      row(TypeRow::bytes, word(type.size()));
    }
    bytes += row.bytes;
    return known_.emplace(key, word(known_.size())).first->second;
  }

  std::string bytes;

 private:
  std::map<std::uintptr_t, std::uint32_t> known_;
};

DataType read_type_row(Reader& reader, const std::vector<DataType>& earlier) {
  const auto word = [&] {
    std::uint32_t value = 0;
    reader(value);
    return value;
  };
  const auto row = [&] {
    const std::uint32_t index = word();
    return index < earlier.size() ? earlier[index] : DataType();
  };
  TypeRow kind = {};
  reader(kind);
  if (kind == TypeRow::number) {
    const std::uint32_t dtype = word();
    if (dtype <= static_cast<std::uint32_t>(DType::f64)) return DataType::number(DType(dtype));
  } else if (kind == TypeRow::bytes) {
    return DataType::bytes(word());
  } else if (kind == TypeRow::array) {
    const DataType element = row();
    const std::uint32_t count = word();
    return DataType::array(element, count, word());
  } else if (kind == TypeRow::structure) {
    std::string name;
    reader(name);
    const std::uint32_t size = word();
    std::vector<Field> members;
    for (std::uint32_t left = word(); left != 0; --left) {
      Field& field = members.emplace_back();
      reader(field.name);
      field.type = row();
      field.offset = word();
    }
    return DataType::structure(std::move(name), size, std::move(members));
  }
  fail(Errc::io, "its kind is not known");
}

}  // namespace

void fields(Writer& writer, const DataType& type) {
  TypeTable table;
  writer(type ? table.row_of(type) + 1 : 0);
  writer.bytes += table.bytes;
}

void fields(Reader& reader, DataType& type) {
  std::uint32_t count = 0;
  reader(count);
  std::vector<DataType> rows;
  try {
    while (rows.size() < count) rows.push_back(read_type_row(reader, rows));
  } catch (const Error& error) {
    fail(Errc::io, "the data holds an impossible type: {}", error.what());
  }
  type = rows.empty() ? DataType() : rows.back();
}

}  // namespace plait::compiler
