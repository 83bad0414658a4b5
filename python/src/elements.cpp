#include "elements.hpp"

#include <nanobind/stl/tuple.h>

#include "binding.hpp"

namespace plait::python {

bool is_record(DataType element) {
  return element.element() || !element.fields().empty() ||
         element.size() != size_of(element.dtype());
}

AnyBuffer make_buffer(DataType element, const Shape& shape, const MakeBuffer& make) {
  if (!is_record(element)) return make(element.dtype(), shape);
  Shape of_bytes = shape;
  of_bytes.push_back(static_cast<std::int64_t>(element.size()));
  return make(DType::opaque, of_bytes).reinterpret(element).reshape(shape);
}

RecordType numpy_type(DataType type) {
  return type ? call_helper("plait._types", "to_numpy", nb::make_tuple(type)) : nb::none();
}

void bind_data_types(nb::module_& module) {
  using Member = std::tuple<std::string, DataType, std::size_t>;
  nb::class_<DataType>(module, "_DataType", nb::is_final())
      .def_static("number", DataType::number)
      .def_static("bytes", DataType::bytes)
      .def_static("structure",
                  [](std::size_t size, const std::vector<Member>& members) {
                    std::vector<Field> fields;
                    fields.reserve(members.size());
                    for (const auto& [name, type, offset] : members) {
                      fields.push_back({name, type, offset});
                    }
                    return DataType::structure("", size, std::move(fields));
                  })
      .def("times", [](DataType self, std::size_t count) { return DataType::array(self, count); })
      .def_prop_ro("size", &DataType::size)
      .def_prop_ro("dtype", &DataType::dtype)
      .def_prop_ro("count", &DataType::count)
      .def_prop_ro("stride", &DataType::stride)
      .def_prop_ro("element", &DataType::element)
      .def_prop_ro("fields",
                   [](DataType self) {
                     std::vector<Member> members;
                     for (const auto& [name, type, offset] : self.fields()) {
                       members.emplace_back(name, type, offset);
                     }
                     return members;
                   })
      .def("copy_fields",
           [](DataType self, nb::handle from, DataType to_type, nb::handle to) {
             copy_fields(self, pin(from).bytes, to_type, pin(to, true).bytes);
           })
      .def("__eq__", [](DataType self, DataType other) { return self == other; })
      .def("__hash__", [](DataType self) { return std::bit_cast<std::intptr_t>(self); });
}

}  // namespace plait::python
