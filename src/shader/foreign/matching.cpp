// Buffers, objects and values are each matched in their own order, so a declaration may mix the
// three kinds as it likes.
#include <algorithm>

#include "base/foreign_parameters.hpp"
#include "base/math.hpp"
#include "shader/foreign/steps.hpp"

namespace plait::shader::foreign {
namespace {

using Kind = Resource::Kind;
/// The variables that one parameter stands for. A buffer may be declared with several types.
using Aliases = std::vector<const Resource*>;

std::vector<Aliases> of_kind(const std::vector<Resource>& resources, Kind kind) {
  std::vector<Aliases> found;
  for (const Resource& resource : resources) {
    if (resource.kind != kind) continue;
    if (kind != Kind::buffer || found.empty() || found.back()[0]->slot != resource.slot) {
      found.emplace_back();
    }
    found.back().push_back(&resource);
  }
  return found;
}

bool is_used(const Aliases& aliases) { return std::ranges::any_of(aliases, &Resource::used); }

/// Drops those that the code does not use, from the last on, for as long as `too_many` holds.
template <class Test>
void drop_unused(std::vector<Aliases>& list, const Test& too_many) {
  for (auto at = list.end(); at != list.begin() && too_many();) {
    if (!is_used(*--at)) at = list.erase(at);
  }
}

bool can_be_extent(const Resource::Part& part) {
  return part.element.dtype == DType::u32 && part.element.bytes == sizeof(hal::GridHeader::threads);
}

bool fits(const Element& element, const Parameter& parameter) {
  const auto [dtype, bytes, alignment, type, padded] = element;
  if (parameter.dtype == DType::opaque) {
    const bool may_grow = !padded && dtype == DType::opaque;
    return parameter.size >= bytes && parameter.size <= (may_grow ? round_up(bytes, 16) : bytes);
  }
  const bool stands_in = (parameter.dtype == DType::boolean && dtype == DType::u8) ||
                         (parameter.dtype == DType::bf16 && dtype == DType::u16);
  return (dtype == parameter.dtype || stands_in) && bytes == parameter.size;
}

[[noreturn]] void refuse_type(const Parameter& parameter, const Element& found) {
  refuse("has {} ({} bytes) for parameter '{}', but {} ({} bytes) is declared",
         to_string(found.dtype), found.bytes, parameter.name, to_string(parameter.dtype),
         parameter.size);
}

class ResourceMatcher {
 public:
  ResourceMatcher(Form& form, const std::vector<Resource>& resources,
                  const hal::Signature& declared)
      : form_(form), resources_(resources), declared_(declared) {
    for (Word index = 0; index < declared.parameters.size(); ++index) {
      const Parameter& parameter = declared.parameters[index];
      interface_.bindings.push_back({parameter, declared.placements[index].alignment});
      const bool is_object = parameter.object != ObjectKind::none;
      (is_object ? objects_ : parameter.access ? buffers_ : values_).push_back(index);
    }
  }

  Interface run() {
    match_buffers();
    match_objects();
    match_values();
    return std::move(interface_);
  }

 private:
  // Its other decorations stay, since they say whether it is coherent.
  void move_to(Id variable, Slot slot) {
    using enum spv::Decoration;
    for (auto [note, end] = form_.decorations.equal_range(variable); note != end;) {
      const bool places = note->second.kind == DescriptorSet || note->second.kind == Binding;
      note = places ? form_.decorations.erase(note) : std::next(note);
    }
    form_.decorations.insert({variable, {DescriptorSet, {slot.set}}});
    form_.decorations.insert({variable, {Binding, {slot.binding}}});
  }

  void match_buffers() {
    std::vector<Aliases> found = of_kind(resources_, Kind::buffer);
    drop_unused(found, [&] { return found.size() > buffers_.size(); });
    if (found.size() > buffers_.size()) {
      const Slot slot = found[buffers_.size()][0]->slot;
      refuse("uses binding {} of set {}, but only {} buffers are declared", slot.binding, slot.set,
             buffers_.size());
    }
    if (found.size() < buffers_.size()) {
      refuse("has {} storage buffers, and so none for parameter '{}'", found.size(),
             declared_.parameters[buffers_[found.size()]].name);
    }
    for (std::size_t at = 0; at < found.size(); ++at) match_buffer(found[at], buffers_[at]);
  }

  void match_buffer(const Aliases& aliases, Word index) {
    Binding& binding = interface_.bindings[index];
    const Parameter& parameter = binding.parameter;
    binding.resource = {0, index};
    bool one_fits = parameter.dtype == DType::opaque && parameter.size == 1;
    for (const Resource* alias : aliases) {
      if (alias->written && parameter.access == Access::read) {
        refuse("writes binding {}, but parameter '{}' is declared as only read",
               alias->slot.binding, parameter.name);
      }
      const Element& element = alias->parts[0].element;
      one_fits = one_fits || fits(element, parameter);
      binding.alignment = std::max(binding.alignment, element.alignment);
      move_to(alias->variable, binding.resource);
    }
    if (!one_fits) refuse_type(parameter, aliases[0]->parts[0].element);
    if (aliases.size() == 1) compare_fields(parameter, aliases[0]->parts[0].element.type);
  }

  // Only parameters_of declares objects, so those that there are fit.
  void match_objects() {
    std::vector<Aliases> found = of_kind(resources_, Kind::object);
    drop_unused(found, [&] { return objects_.empty(); });
    if (found.size() != objects_.size()) {
      refuse("uses an image or a sampler at binding {}; declare no parameters, and it gives them",
             found.at(0)[0]->slot.binding);
    }
    for (std::size_t at = 0; at < found.size(); ++at) {
      move_to(found[at][0]->variable,
              interface_.bindings[objects_[at]].resource = {0, objects_[at]});
    }
  }

  void match_values() {
    std::vector<Aliases> blocks = of_kind(resources_, Kind::values);
    const auto members = [&] {
      std::size_t count = 0;
      for (const Aliases& block : blocks) count += block[0]->parts.size();
      return count;
    };
    const auto fills = [&] {
      return members() == values_.size() ||
             (declared_.guards_edge && members() == values_.size() + 1 &&
              !blocks.back()[0]->parts.empty() && can_be_extent(blocks.back()[0]->parts.back()));
    };
    drop_unused(blocks, [&] { return !fills(); });
    if (!fills()) {
      refuse("takes {} values as push constants or uniforms, but {} are declared", members(),
             values_.size());
    }
    std::size_t next = 0;
    for (const Aliases& block : blocks) place_values(*block[0], next);
  }

  void place_values(const Resource& block, std::size_t& next) {
    const Type* pointer = form_.type_of(block.variable);
    Type placed = *pointer->element;
    for (std::size_t member = 0; member < block.parts.size(); ++member, ++next) {
      placed.members[member].offset = offsetof(hal::GridHeader, threads);
      if (next == values_.size()) break;
      Binding& binding = interface_.bindings[values_[next]];
      const Element& element = block.parts[member].element;
      if (!fits(element, binding.parameter) || binding.parameter.size % element.alignment != 0) {
        refuse_type(binding.parameter, element);
      }
      compare_fields(binding.parameter, element.type);
      binding.block = {Slot::kArguments, 0};
      binding.offset = placed.members[member].offset = declared_.placements[values_[next]].offset;
    }
    form_[block.variable].type =
        form_.types.pointer(form_.types.add_distinct(std::move(placed)), pointer->storage);
    move_to(block.variable, {Slot::kArguments, 0});
  }

  Form& form_;
  const std::vector<Resource>& resources_;
  const hal::Signature& declared_;
  Words buffers_, objects_, values_;  ///< Indices of parameters.
  Interface interface_;
};

Parameter parameter_of(const Resource::Part& part, std::optional<Access> access) {
  const Element& element = part.element;
  const std::size_t size = round_up(element.bytes, element.alignment);
  return {.name = part.name,
          .access = access,
          .dtype = element.dtype,
          .size = size,
          .type = padded_to(element.type, size)};
}

Parameter buffer_of(const Aliases& aliases) {
  const Resource& first = *aliases[0];
  const bool written = std::ranges::any_of(aliases, &Resource::written);
  const Access access = written ? Access::write : Access::read;
  if (first.has_header) return {first.name, access, DType::opaque, 1};
  return parameter_of(first.parts[0], access);
}

}  // namespace

std::vector<Parameter> parameters_of(const std::vector<Resource>& resources, bool guards_edge) {
  const std::vector<Aliases> buffers = of_kind(resources, Kind::buffer);
  const std::vector<Aliases> blocks = of_kind(resources, Kind::values);
  auto buffer = buffers.begin();
  std::vector<Parameter> parameters;
  for (const Resource& resource : resources) {
    if (buffer != buffers.end() && buffer->front() == &resource) {
      parameters.push_back(buffer_of(*buffer++));
    } else if (resource.kind == Kind::object) {
      parameters.emplace_back(resource.object).name = resource.name;
    } else if (resource.kind == Kind::values) {
      for (const Resource::Part& part : resource.parts) {
        const bool last = &resource == blocks.back()[0] && &part == &resource.parts.back();
        if (guards_edge && last && can_be_extent(part)) break;
        parameters.push_back(parameter_of(part, std::nullopt));
      }
    }
  }
  make_names_unique(parameters);
  return parameters;
}

Interface match(Form& form, const std::vector<Resource>& resources,
                const hal::Signature& declared) {
  return ResourceMatcher(form, resources, declared).run();
}

}  // namespace plait::shader::foreign
