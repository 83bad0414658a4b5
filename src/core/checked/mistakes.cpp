// The messages of wrong indices and of checked mode.
#include "core/checked/mistakes.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/checked/checked_batch.hpp"
#include "core/common/recorded_index.hpp"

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

std::string elements(std::uint32_t count) {
  return text("{} element{}", count, count == 1 ? "" : "s");
}

// The index of the entry that the site names, or the size of `all`.
template <class Entry, class Name>
std::size_t find_site(shader::Site site, Stage stage, const std::vector<Entry>& all, Name name) {
  if (stage == Stage::compute) return std::min<std::size_t>(site.parameter(), all.size());
  const auto key = [&](const Entry& one) { return shader::Site::key_of(std::invoke(name, one)); };
  return std::ranges::find(all, site.parameter(), key) - all.begin();
}

// What follows "index 9". Empty if the site makes no sense.
std::string describe_site(shader::Site site, std::uint32_t detail, const hal::Signature& signature,
                          const std::byte* block) {
  using Kind = shader::Site::Kind;
  if (site.kind() == Kind::data) return text("is out of bounds for an axis of size {}", detail);
  if (site.kind() == Kind::named) {
    const std::size_t at = find_site(site, signature.stage, signature.arrays, std::identity());
    if (at == signature.arrays.size()) return {};
    return text("is out of bounds for {}, whose size is {}", signature.arrays[at],
                elements(detail));
  }
  const std::size_t at = find_site(site, signature.stage, signature.parameters, &Parameter::name);
  if (at == signature.parameters.size()) return {};
  const View view = {signature.parameters[at], block + signature.placements[at].offset};
  const std::string& name = view.parameter.name;
  if (site.kind() == Kind::array) {
    return text("is out of bounds for an array in parameter '{}', whose size is {}", name,
                elements(detail));
  }
  if (!view.parameter.access) return {};
  if (site.kind() == Kind::axis) {
    const Shape shape = view.shape();
    if (detail >= shape.size()) return {};
    return text(
        "on axis {} is out of bounds for parameter '{}', whose size there is {}; its shape is {}",
        detail, name, shape[detail], to_string(shape));
  }
  return text("{}is out of bounds for parameter '{}', whose size is {}",
              site.kind() == Kind::bytes ? text("of {} bytes ", detail) : "", name, view.size());
}

std::string name_of(std::uint32_t command, const hal::Batch& batch) {
  return text("dispatch '{}' (command {} of its list)",
              batch.commands[command].kernel->artifact().name,
              recorded_index(batch.commands[0], command));
}

}  // namespace

std::string describe_violation(const shader::Violation& violation, const hal::Signature& signature,
                               const std::byte* block) {
  const std::string site = describe_site(violation.site, violation.detail, signature, block);
  return site.empty() ? "its report was overwritten by a stray write"
                      : text("index {} {}", violation.index, site);
}

Error mistake_of(const Finding& finding, const std::byte* report, const hal::Batch& original) {
  const hal::Command& command = original.commands[finding.command];
  const hal::Signature& signature = command.kernel->signature();
  const auto mistake = [&](Errc code, const std::string& what) {
    return Error(code, text("{}: {}", name_of(finding.command, original), what));
  };
  const View view = {signature.parameters[finding.parameter],
                     original.data(command) + signature.placements[finding.parameter].offset};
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
