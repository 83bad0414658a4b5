// The messages of checked mode.
#include "base/error.hpp"
#include "core/checked/checked_batch.hpp"
#include "core/common/recorded_index.hpp"
#include "shader/checked.hpp"

namespace plait::detail {
namespace {

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// One argument of the dispatch.
struct View {
  const Parameter& parameter;
  const std::byte* argument;

  bool of_bytes() const { return parameter.dtype == DType::opaque && parameter.size == 1; }
  std::string size() const {
    const std::uint64_t count = load<hal::BufferArgument>(argument).count;
    return text("{} {}{}", count, of_bytes() ? "byte" : "element", count == 1 ? "" : "s");
  }
  Shape shape() const {
    Shape extents;
    for (std::size_t axis = 0; axis < parameter.rank; ++axis) {
      extents.push_back(load<std::int64_t>(argument + sizeof(hal::BufferArgument) + 8 * axis));
    }
    return extents;
  }
  std::int64_t index_of(std::int64_t byte) const {
    const auto size = static_cast<std::int64_t>(parameter.size);
    return (byte < 0 ? byte - size + 1 : byte) / size;
  }
};

std::string describe(const shader::Violation& violation, const View& view) {
  const std::string& name = view.parameter.name;
  if (view.parameter.rank != 0) {
    const Shape shape = view.shape();
    return text(
        "index {} on axis {} is out of bounds for parameter '{}', whose size there is {}; "
        "its shape is {}",
        violation.index, violation.detail(), name, shape[violation.detail() % shape.size()],
        to_string(shape));
  }
  return text("index {}{} is out of bounds for parameter '{}', whose size is {}", violation.index,
              violation.detail() != 0 ? text(" of {} bytes", violation.detail()) : "", name,
              view.size());
}

std::string name_of(std::uint32_t command, const hal::Batch& batch) {
  return text("dispatch '{}' (command {} of its list)",
              batch.commands[command].kernel->artifact().name,
              recorded_index(batch.commands[0], command));
}

}  // namespace

Error mistake_of(const Finding& finding, const std::byte* report, const hal::Batch& original) {
  const hal::Command& command = original.commands[finding.command];
  const hal::Signature& signature = command.kernel->signature();
  const auto view_at = [&](std::size_t index) {
    return View{signature.parameters[index],
                original.data(command) + signature.placements[index].offset};
  };
  const auto mistake = [&](Errc code, const std::string& what) {
    return Error(code, text("{}: {}", name_of(finding.command, original), what));
  };
  if (finding.kind == Finding::Kind::index) {
    const auto violation = load<shader::Violation>(report);
    // Code that is not checked, such as a pointer's, can write anywhere.
    if (violation.parameter() >= signature.parameters.size() ||
        !signature.parameters[violation.parameter()].access) {
      return mistake(Errc::out_of_bounds, "its report was overwritten by a stray write");
    }
    return mistake(Errc::out_of_bounds, describe(violation, view_at(violation.parameter())));
  }
  const View view = view_at(finding.parameter);
  const std::int64_t index = view.index_of(finding.first_byte + ~load<std::uint32_t>(report));
  if (finding.kind == Finding::Kind::read_only) {
    return mistake(Errc::read_only,
                   text("it wrote index {} of parameter '{}', which is declared read-only", index,
                        view.parameter.name));
  }
  return mistake(
      Errc::out_of_bounds,
      text("it wrote index {}, which is out of bounds for parameter '{}', whose size is {}", index,
           view.parameter.name, view.size()));
}

}  // namespace plait::detail
