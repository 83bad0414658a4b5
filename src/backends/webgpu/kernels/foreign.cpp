// Buffers, objects and values are each matched in their own order, so a declaration may mix the
// three kinds as it likes.
#include "backends/webgpu/kernels/foreign.hpp"

#include <algorithm>
#include <cstddef>
#include <set>

#include "backends/webgpu/kernels/workarounds.hpp"
#include "base/error.hpp"
#include "base/foreign_parameters.hpp"
#include "base/math.hpp"
#include "base/wgsl/resources.hpp"
#include "base/wgsl/scopes.hpp"
#include "os/page.hpp"

namespace plait::webgpu {
namespace {

using wgsl::Declaration;
using wgsl::Resource;
using wgsl::Type;

void match_type(const Parameter& parameter, const Type& type, std::uint64_t size) {
  const bool same_scalar = parameter.dtype == DType::opaque || parameter.dtype == type.dtype;
  if (!same_scalar || size != parameter.size) {
    fail(Errc::invalid_argument,
         "parameter '{}' is declared as {} of {} bytes, but the WGSL has {} of {} bytes",
         parameter.name, to_string(parameter.dtype), parameter.size, type.name, size);
  }
  compare_fields(parameter, type.described);
}

// Makes every var<storage> and ptr<storage> read_write, to suit the layout.
std::string make_writable(std::string_view source) {
  const std::vector<wgsl::Token> tokens = wgsl::tokenize(source);
  wgsl::Edits edits;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const bool variable = wgsl::matches(tokens, at, "var < storage");
    if (!variable && !wgsl::matches(tokens, at, "ptr < storage")) continue;
    const auto arguments = wgsl::split(wgsl::inside(tokens, at + 1));
    const std::string_view last = wgsl::spelling(arguments.back());
    const bool has_access = arguments.size() == (variable ? 2 : 3);
    edits.replace(last, has_access ? "read_write" : text("{}, read_write", last));
  }
  return edits.apply(source);
}

class Rebinder {
 public:
  Rebinder(std::string_view source, const hal::Artifact& artifact, Convention& convention)
      : source_(source),
        shader_(source),
        entry_(find_entry(shader_, artifact.entry)),
        resources_(resources_of(shader_, entry_)),
        signature_(artifact.signature),
        convention_(convention) {}

  std::string run() {
    const auto size = group_size_of(shader_, entry_), declared = signature_.group_size;
    if (size != declared) {
      fail(Errc::invalid_argument,
           "its group size is declared as {} x {} x {}, but the WGSL has "
           "@workgroup_size({}, {}, {})",
           declared[0], declared[1], declared[2], size[0], size[1], size[2]);
    }
    std::vector<const Parameter*> buffers, objects;
    for (std::size_t index = 0; index < signature_.parameters.size(); ++index) {
      const Parameter& parameter = signature_.parameters[index];
      if (parameter.access) {
        (parameter.object == ObjectKind::none ? buffers : objects).push_back(&parameter);
      } else {
        values_.push_back({parameter, signature_.placements[index].offset});
      }
    }
    if (!signature_.whole_groups) {
      values_.push_back({{"the grid's extent", {}, DType::u32, sizeof(hal::GridHeader::threads)},
                         offsetof(hal::GridHeader, threads)});
    }
    match_buffers(buffers);
    match_objects(objects.size());
    match_values(buffers.size());
    remove_what_is_not_reached();
    return edits_.apply(source_) + added_;
  }

 private:
  struct Value {
    Parameter parameter;
    std::uint32_t offset;  // In the argument block.
  };
  using Resources = std::vector<Resource>;

  /// Those of one kind. The unused ones go, from the last on, while there are too many. `compare`
  /// orders some against the number that is declared.
  template <class Test>
  Resources choose(Resource::Kind kind, const Test& compare) const {
    Resources chosen = resources_;
    std::erase_if(chosen, [&](const Resource& one) { return one.kind != kind; });
    // Those of other entry points go first.
    if (std::ranges::count_if(shader_.declarations(), wgsl::is_entry_point) > 1) {
      Resources used = chosen;
      std::erase_if(used, [](const Resource& one) { return !one.used; });
      if (compare(used) >= 0) return used;
    }
    for (auto at = chosen.end(); at != chosen.begin() && compare(chosen) > 0;) {
      if (!(--at)->used) at = chosen.erase(at);
    }
    return chosen;
  }

  Resources choose(Resource::Kind kind, std::size_t count, std::string_view remedy) const {
    Resources chosen = choose(kind, [&](const Resources& some) { return some.size() <=> count; });
    if (chosen.size() <= count) return chosen;
    const Resource& extra = chosen[count];
    fail(Errc::invalid_argument, "the WGSL uses '{}' at @group({}) @binding({}), but {}",
         extra.variable->name, extra.group, extra.binding, remedy);
  }

  void move_to(const Declaration& variable, std::size_t group, std::size_t binding) {
    kept_.insert(&variable);
    const std::string_view all = wgsl::spelling(variable.all);
    edits_.replace({all.begin(), variable.keyword.begin()},
                   text("@group({}) @binding({}) ", group, binding));
  }

  void match_buffers(const std::vector<const Parameter*>& buffers) {
    const Resources found = choose(Resource::Kind::buffer, buffers.size(),
                                   text("only {} buffers are declared", buffers.size()));
    if (found.size() < buffers.size()) {
      fail(Errc::invalid_argument,
           "buffer parameter '{}' needs a var<storage>, and the WGSL has {}",
           buffers[found.size()]->name, found.size());
    }
    for (std::size_t index = 0; index < found.size(); ++index) {
      convention_.least_bytes.push_back(match_buffer(*buffers[index], *found[index].variable));
      move_to(*found[index].variable, 0, index);
    }
  }

  std::uint64_t match_buffer(const Parameter& parameter, const Declaration& variable) {
    if (parameter.access == Access::read && wgsl::matches(variable.space, 2, "read_write")) {
      fail(Errc::invalid_argument,
           "parameter '{}' is declared as only read, but '{}' is read_write in the WGSL; declare "
           "it as written, or make it var<storage, read>",
           parameter.name, variable.name);
    }
    const Type& type = shader_.type(variable.type);
    const Type& element = element_of(type, parameter.size);
    const bool raw_bytes = parameter.dtype == DType::opaque && parameter.size == 1;
    if (!raw_bytes) match_type(parameter, element, element.layout.stride());

    const Type& last = type.members.empty() ? type : *type.members.back().type;
    const bool unsized = last.kind == Type::Kind::array && last.count == 0;
    const std::uint64_t least = type.layout.size + (unsized ? last.element->layout.stride() : 0);
    return round_up(least, std::max<std::uint64_t>(type.layout.alignment, 4));
  }

  // Only wgsl::parameters_of declares objects, so those that there are fit. Objects::adapt expects
  // a storage texture to have the plainest format of its element, and never to be read-only.
  void match_objects(std::size_t count) {
    const Resources found =
        choose(Resource::Kind::object, count,
               "textures and samplers come only with an empty list of parameters");
    for (std::size_t index = 0; index < found.size(); ++index) {
      const Declaration& variable = *found[index].variable;
      move_to(variable, 1, index);
      if (!variable.type[0].text.starts_with("texture_storage_")) continue;
      const std::string_view format = variable.type[2].text;
      const std::size_t lanes = std::min<std::size_t>(format.find_first_of("0123456789"), 4);
      if (format != "r32uint") {
        edits_.replace(format, text("{}32float", std::string_view("rgba").substr(0, lanes)));
      }
      if (variable.type[4] == "read") edits_.replace(variable.type[4].text, "read_write");
    }
  }

  std::size_t count_values(const Resources& uniforms) {
    std::size_t count = 0;
    for (const Resource& uniform : uniforms) count += values_in(shader_, *uniform.variable).size();
    return count;
  }

  void match_values(std::size_t binding) {
    // A struct may also be one value.
    const Resources uniforms = choose(Resource::Kind::values, [&](const Resources& some) {
      return (some.size() == values_.size() ? some.size() : count_values(some)) <=> values_.size();
    });
    const bool by_members = count_values(uniforms) == values_.size();
    if (!by_members && uniforms.size() != values_.size()) {
      fail(Errc::invalid_argument,
           "the WGSL's uniforms have {} members, but must have {}: one for each value{}",
           count_values(uniforms), values_.size(),
           signature_.whole_groups ? "" : " and a last vec3<u32> for the grid's extent");
    }
    auto value = values_.begin();
    for (const Resource& uniform : uniforms) {
      const Type& type = shader_.type(uniform.variable->type);
      std::vector<Type::Member> members = {{{}, &type, 0}};
      if (by_members) members = values_in(shader_, *uniform.variable);
      const std::uint64_t start = convention_.uniform_bytes;
      // The least maxUniformBufferBindingSize that WebGPU allows a device.
      constexpr std::uint64_t kMaxUniformBytes = 16384;
      if (type.layout.size > kMaxUniformBytes - start || type.layout.alignment > kMaxUniformBytes) {
        fail(Errc::unsupported, "with '{}' its uniforms have more than the limit of {} bytes",
             uniform.variable->name, kMaxUniformBytes);
      }
      const std::uint64_t offset = round_up(start, type.layout.alignment);
      for (const Type::Member& member : members) {
        match_type(value->parameter, *member.type, member.type->layout.size);
        convention_.fields.push_back({value->offset,
                                      static_cast<std::uint32_t>(offset + member.offset),
                                      static_cast<std::uint32_t>(value->parameter.size)});
        ++value;
      }
      convention_.uniform_bytes =
          static_cast<std::uint32_t>(round_up(offset + type.layout.size, 16));
    }
    if (uniforms.size() == 1) move_to(*uniforms[0].variable, 0, binding);
    if (uniforms.size() > 1) join_uniforms(uniforms, binding);
  }

  // A layout has one uniform, so several become the members of one.
  void join_uniforms(const Resources& uniforms, std::size_t binding) {
    std::set<std::string_view> joined;
    added_ = "\nstruct plait_Uniforms { ";
    for (const Resource& uniform : uniforms) {
      const Declaration& variable = *uniform.variable;
      joined.insert(variable.name);
      added_ += text("@align({}) {}: {}, ",
                     std::max<std::uint64_t>(shader_.type(variable.type).layout.alignment, 16),
                     variable.name, wgsl::spelling(variable.type));
    }
    added_ +=
        text("}}\n@group(0) @binding({}) var<uniform> plait_uniforms: plait_Uniforms;", binding);
    for (const Declaration* function : shader_.used_by(entry_)) {
      if (function->keyword != "fn") continue;
      walk_scopes(*function, [&](std::size_t at, const wgsl::FindLocal& local) {
        const std::string_view name = function->body[at].text;
        if (!joined.contains(name) || local(name) != nullptr) return;
        edits_.replace(name, text("plait_uniforms.{}", name));
      });
    }
  }

  // Their bindings could collide with the new ones, and their code is not worth checking.
  void remove_what_is_not_reached() {
    for (const Declaration* one : shader_.used_by(entry_)) {
      if (one->keyword == "fn") kept_.insert(one);
    }
    for (const Declaration& one : shader_.declarations()) {
      const bool may_go = one.keyword == "fn" || one.attributes.contains("binding");
      if (may_go && !kept_.contains(&one)) edits_.replace(wgsl::spelling(one.all), "");
    }
  }

  std::string_view source_;
  wgsl::Shader shader_;
  const Declaration& entry_;
  const Resources resources_;
  const hal::Signature& signature_;
  Convention& convention_;
  std::vector<Value> values_;
  std::set<const Declaration*> kept_;  ///< The variables that are bound, and the functions.
  wgsl::Edits edits_;
  std::string added_;
};

}  // namespace

std::string adapt_foreign(std::string_view source, const hal::Artifact& artifact,
                          Convention& convention) {
  std::string bound = make_writable(Rebinder(source, artifact, convention).run());
  if constexpr (kInBrowser) return bound;
  return pass_whole_variables(zero_loop_variables(bound));
}

}  // namespace plait::webgpu
