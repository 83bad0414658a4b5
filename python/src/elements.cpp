#include "elements.hpp"

namespace plait::python {
namespace {

// C++ gives a struct's size through its type, so there is a type for each size.
constexpr std::size_t kLargestRecord = 256;

template <std::size_t Bytes>
struct Record {
  std::byte bytes[Bytes];
};

template <std::size_t Bytes>
[[gnu::noinline]] AnyBuffer as_records(const AnyBuffer& buffer) {
  return buffer.reinterpret<Record<Bytes>>();
}

template <std::size_t... Index>
constexpr auto record_table(std::index_sequence<Index...> /*indices*/) {
  return std::array{as_records<Index + 1>...};
}

bool is_record(Element element) { return element.bytes != size_of(element.dtype); }

}  // namespace

AnyBuffer reinterpreted(const AnyBuffer& buffer, Element element) {
  if (!is_record(element)) return buffer.reinterpret(element.dtype);
  if (element.bytes == 0 || element.bytes > kLargestRecord) {
    refuse("a record has 1 to " + std::to_string(kLargestRecord) + " bytes, not " +
           std::to_string(element.bytes) + "; a kernel also takes its bytes, as DType.opaque");
  }
  static constexpr auto kTable = record_table(std::make_index_sequence<kLargestRecord>());
  return kTable[element.bytes - 1](buffer);
}

AnyBuffer make_buffer(Element element, const Shape& shape, const MakeBuffer& make) {
  if (!is_record(element)) return make(element.dtype, shape);
  Shape of_bytes = shape;
  of_bytes.push_back(static_cast<std::int64_t>(element.bytes));
  return reinterpreted(make(DType::opaque, of_bytes), element).reshape(shape);
}

}  // namespace plait::python
