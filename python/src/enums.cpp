#include "binding.hpp"

namespace plait::python {
namespace {

// The library knows the names of these, so the module has all that it has, up to `last`.
template <class Enum>
void bind_named(nb::module_& module, const char* name, Enum last, const char* doc) {
  nb::enum_<Enum> type(module, name, doc);
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    const std::string text(to_string(static_cast<Enum>(value)));
    type.value(text == "bool" ? "boolean" : text.c_str(), static_cast<Enum>(value));
  }
}

}  // namespace

void bind_enums(nb::module_& module) {
  bind_named(module, "Errc", Errc::io, "The kind of an Error.");
  bind_named(module, "DType", DType::f64,
             "An element type. `opaque` is any other, such as a struct.");
  bind_named(module, "Feature", static_cast<Feature>(kFeatureCount - 1),
             "What only some devices have.");
  bind_named(module, "Stage", Stage::callable, "What an entry point is for.");

  nb::enum_<Capability> capability(module, "Capability",
                                   "An instruction set, or a generation of GPUs.");
  for (const Capability one : Capabilities::any()) {
    capability.value(std::string(to_string(one)).c_str(), one);
  }
  nb::enum_<GpuVendor>(module, "GpuVendor", "A maker of GPUs with a runtime of its own.")
      .value("nvidia", GpuVendor::nvidia)
      .value("amd", GpuVendor::amd)
      .value("apple", GpuVendor::apple);
  nb::enum_<Access>(module, "Access", "How a command uses a buffer.")
      .value("read", Access::read)
      .value("write", Access::write, "It may read too.")
      .value("accumulate", Access::accumulate, "A write by atomics that commute.");
  nb::enum_<Memory>(module, "Memory", "Where a buffer lies.")
      .value("device", Memory::device)
      .value("shared", Memory::shared, "The host can map it.");
  nb::enum_<Hazard>(module, "Hazard", "Why one command runs after another.")
      .value("read_after_write", Hazard::read_after_write)
      .value("write_after_write", Hazard::write_after_write)
      .value("write_after_read", Hazard::write_after_read);
}

}  // namespace plait::python
