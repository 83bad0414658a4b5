#include "compiler/fusion.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/cache.hpp"
#include "compiler/dump.hpp"
#include "compiler/serial.hpp"
#include "compiler/target.hpp"
#include "os/deep_stack.hpp"
#include "shader/checked.hpp"

namespace plait::compiler {
namespace {

using shader::Recipe;

// The numbers that a recipe is made of, in order.
class RecipeNumbers {
 public:
  explicit RecipeNumbers(const Recipe& recipe) {
    add(recipe.width, recipe.gap, recipe.row_length_at, recipe.value_alignment, recipe.value_bytes,
        recipe.views.size(), recipe.chains.size());
    add_all(recipe.group_size);
    for (const Recipe::View& view : recipe.views) {
      const Parameter& parameter = view.parameter;
      add(parameter.access.value_or(Access::read), parameter.dtype, parameter.size, parameter.rank,
          view.alignment, view.loaded, view.stored, view.fields.size(), view.axes.size());
      add_all(view.strides);
      // The code does not depend on the slowest axis's extent.
      for (const Recipe::Axis& axis : view.axes) {
        add(&axis != &view.axes.back() ? axis.extent : 0, axis.stride);
      }
      for (const shader::Field& field : view.fields) {
        add(field.offset, field.bytes, field.dtype, field.read, field.written, field.overwritten);
      }
    }
    for (const Recipe::Chain& chain : recipe.chains) {
      add(chain.first_view, chain.end_view, chain.runs.size());
      if (!recipe.ports.empty()) add_all(chain.extents);
      for (const Recipe::Run& run : chain.runs) add_run(run);
    }
    if (recipe.host) add_run(*recipe.host);
    for (const auto& [buffer, chain, view, start] : recipe.ports) {
      add(buffer, chain, view, start);
    }
  }

  std::vector<std::uint64_t> numbers;

 private:
  template <class... Numbers>
  void add(Numbers... each) {
    (numbers.push_back(static_cast<std::uint64_t>(each)), ...);
  }
  template <class Range>
  void add_all(const Range& range) {
    for (const auto each : range) add(each);
  }
  void add_run(const Recipe::Run& run) {
    add(run.turns, run.values_at, run.steps.size());
    for (const Recipe::Step& step : run.steps) {
      add(step.body);
      add_all(step.views);
      for (const auto& along : step.index) add_all(along);
    }
  }
};

// SPIR-V and HLSL can forbid a driver to rewrite sums and products, but nothing else. WGSL forbids
// nothing.
shader::FusionProfile fusion_profile(const Recipe& recipe, hal::Format format) {
  using enum hal::Format;
  const bool is_protected =
      std::ranges::all_of(recipe.bodies, &shader::Body::only_adds_and_multiplies);
  return {.wide_accesses = format != host,
          .rewrites_floats =
              format == wgsl || ((format == spirv || format == direct3d) && !is_protected),
          .has_slow_values = format == cuda || format == hip || format == spirv};
}

hal::Artifact generate_fused(const Recipe& recipe, const std::string& name,
                             const hal::Target& target, Digest key) {
  const Generator generator = generator_for(target.format);
  shader::Form form = shader::fuse(recipe, fusion_profile(recipe, target.format));
  if (const shader::Profile profile = profile_for(target); !profile.takes_reports) {
    shader::write_reports(form, profile.forwards_reports);
  }
  if (!dump_folder().empty()) dump(key, "form", shader::to_text(form));
  hal::Artifact artifact = {.target = target, .name = name, .signature = form.signature};
  generator.generate({form,
                      target,
                      {.in_place = recipe.host || !recipe.ports.empty()},
                      [&](auto suffix, auto bytes) { dump(key, suffix, bytes); }},
                     artifact);
  shader::hide_report(artifact.signature);
  return artifact;
}

std::set<shader::KnownDispatch::Place> integers_among_values(const shader::Form& form) {
  std::set<shader::KnownDispatch::Place> places;
  for_each_instruction(form, [&](shader::Id, const shader::Instruction& one) {
    if (!one.is(shader::Intrinsic::argument) || !one.type->is_integer() || one.type->bits != 32)
      return;
    const shader::Word parameter = form.literal_at(one[0]);
    const auto offset = form.constant_at(one[1]);
    if (offset && parameter != shader::kHeader && !form.signature.parameters[parameter].access) {
      places.emplace(parameter, shader::word(*offset));
    }
  });
  return places;
}

}  // namespace

// Dispatches of many sizes come to the same code, so the key has the code in place of the words.
std::shared_ptr<const KeyedBody> make_body(const KernelSource& source,
                                           const shader::KnownDispatch& known) {
  const std::set<shader::Word>& own = known.own_buffers;
  std::shared_ptr<const KeyedBody> body;
  run_on_deep_stack([&] {
    shader::Form form = source.lower(&known);
    const Digest key = digest_of(shader::to_text(form),
                                 digest_of(shader::Words(own.begin(), own.end()), source.key));
    body = std::make_shared<KeyedBody>(KeyedBody{shader::make_body(std::move(form), own), key});
  });
  return body;
}

std::shared_ptr<const KeyedBody> special_body(const KernelSource& source,
                                              const shader::KnownArguments& known) {
  Digest key = source.key;
  for (const auto& [parameter, bytes] : known.values) key = digest_of(bytes, key);
  for (const auto& [parameter, bits] : known.misalignments) key = digest_of(encode(bits), key);
  std::shared_ptr<const KeyedBody> body;
  run_on_deep_stack([&] {
    shader::Form form = source.lower(nullptr);
    shader::specialise(form, known);
    if (const char* why = shader::why_unfusable(form)) fail(Errc::unsupported, "{}", why);
    body = std::make_shared<KeyedBody>(KeyedBody{shader::make_body(std::move(form), {}), key});
  });
  return body;
}

Ingredient::Ingredient(KernelSource source) : source_(std::move(source)) {
  run_on_deep_stack([&] {
    const shader::Form form = source_.lower(nullptr);
    objection_ = shader::why_unfusable(form);
    if (objection_ != nullptr) return;
    own_indices_ = shader::find_own_indices(form);
    integers_ = integers_among_values(form);
  });
}

std::shared_ptr<const KeyedBody> Ingredient::body(const shader::KnownDispatch& known) const {
  return bodies_.find(known, [&] { return make_body(source_, known); });
}

std::shared_ptr<const KeyedBody> transfer_body(bool fills, DType scalar, std::uint32_t bytes) {
  return std::make_shared<KeyedBody>(
      KeyedBody{fills ? shader::fill_body(scalar, bytes) : shader::copy_body(scalar, bytes),
                digest_of(encode(fills, scalar, bytes))});
}

Digest key_of(const Recipe& recipe, std::span<const Digest> bodies) {
  return digest_of(RecipeNumbers(recipe).numbers, digest_of(bodies));
}

std::shared_ptr<const hal::Artifact> compile_fused(const Recipe& recipe, Digest key,
                                                   const std::string& name,
                                                   const hal::Target& target) {
  const Generator generator = generator_for(target.format);
  const std::string identity = generator.identity != nullptr ? generator.identity(target) : "";
  key = cache_key(encode(key.low, key.high, name, target.format, target.arch, identity));
  return std::make_shared<hal::Artifact>(decode<hal::Artifact>(through_cache(key, [&] {
    std::string bytes;
    run_on_deep_stack([&] { bytes = encode(generate_fused(recipe, name, target, key)); });
    return bytes;
  })));
}

}  // namespace plait::compiler
