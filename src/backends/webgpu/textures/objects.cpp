#include "backends/webgpu/textures/objects.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <tuple>

#include "backends/webgpu/driver/browser.hpp"
#include "backends/webgpu/queue/encoder.hpp"
#include "backends/webgpu/textures/formats.hpp"
#include "backends/webgpu/textures/textures.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/wgsl/shader.hpp"

namespace plait::webgpu {
namespace {

// A flag in a storage texture's byte of a Variant.
constexpr char kSharesWithReader = 0x40;
static_assert(kFormatCount <= kSharesWithReader);

// In place of all that, in a browser: the slot is not bound, and its view is that of the slot whose
// index is in the other bits.
constexpr unsigned kAlias = 0x80;

std::optional<std::size_t> alias_in(char variant) {
  const unsigned bits = static_cast<unsigned char>(variant);
  return (bits & kAlias) != 0 ? std::optional<std::size_t>(bits - kAlias) : std::nullopt;
}

const NativeFormat& storage_format(char variant) {
  return native(static_cast<Format>(variant & ~kSharesWithReader));
}

const hal::Object& object_at(const std::byte* block, std::uint32_t offset) {
  hal::ObjectArgument argument = {};
  std::memcpy(&argument, block + offset, sizeof argument);
  return *argument.object;
}

std::optional<std::size_t> slot_of(const wgsl::Shader& shader, const wgsl::Declaration& variable) {
  if (shader.attribute(variable, "group") != 1) return std::nullopt;
  return shader.attribute(variable, "binding");
}

// Has the shader use the variable of that slot wherever it used `variable`.
void use_instead(const wgsl::Shader& shader, const wgsl::Declaration& variable, std::size_t slot,
                 wgsl::Edits& edits) {
  for (const wgsl::Declaration& other : shader.declarations()) {
    if (slot_of(shader, other) != slot) continue;
    for (const wgsl::Declaration& function : shader.declarations()) {
      for (const wgsl::Token& token : function.body) {
        if (token == variable.name) edits.replace(token.text, std::string(other.name));
      }
    }
    return edits.replace(wgsl::spelling(variable.all), "");
  }
  edits.replace(wgsl::spelling(variable.attributes.at("binding")), text("{}", slot));
}

Format plain_format(const Parameter& storage) {
  if (storage.dtype != DType::f32) return Format::r32_uint;
  if (storage.size == sizeof(float)) return Format::r32_float;
  return storage.size == 2 * sizeof(float) ? Format::rg32_float : Format::rgba32_float;
}

WGPUTextureSampleType sample_type(const Parameter& texture, bool unfiltered) {
  if (texture.dtype == DType::u32) return WGPUTextureSampleType_Uint;
  if (texture.dtype == DType::i32) return WGPUTextureSampleType_Sint;
  return unfiltered || texture.multisampled ? WGPUTextureSampleType_UnfilterableFloat
                                            : WGPUTextureSampleType_Float;
}

void require_read_write(const Parameter& storage, const NativeFormat& format) {
  if constexpr (kInBrowser) {
    if (browser::allows_read_write(format.texture)) return;
    fail(Errc::unsupported,
         "parameter '{}': this browser cannot load from a storage texture of {}; read it through "
         "a Texture2D, and write another",
         storage.name, format.storage);
  }
}

template <class Entry>
void drop_unbound(const Objects::Layout& layout, std::vector<Entry>& entries) {
  std::erase_if(entries,
                [&](const Entry& one) { return (layout.unbound >> one.binding & 1) != 0; });
}

}  // namespace

Objects::Objects(const Context& context, const hal::Artifact& artifact,
                 const std::vector<std::string>& sources)
    : context_(context), compute_(artifact.signature.stage == Stage::compute) {
  const hal::Signature& signature = artifact.signature;
  for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    if (parameter.object == ObjectKind::none) continue;
    slots_.push_back({&parameter, signature.placements[index].offset, parameter.depth});
  }
  if (empty()) return;
  const auto count = [&](auto test) {
    return static_cast<std::size_t>(std::ranges::count_if(slots_, test));
  };
  const std::size_t samplers = count(&Slot::is_sampler), storage = count(&Slot::is_storage);
  const WGPULimits& limits = context.limits();
  require_within(artifact, samplers, limits.maxSamplersPerShaderStage, "samplers");
  require_within(artifact, storage, limits.maxStorageTexturesPerShaderStage, "storage textures");
  require_within(artifact, slots_.size() - samplers - storage,
                 limits.maxSampledTexturesPerShaderStage, "sampled textures");
  for (const std::string& source : sources) inspect(source);
}

void Objects::inspect(std::string_view source) {
  const wgsl::Shader shader(source);
  std::map<std::string_view, std::size_t> named;
  for (const wgsl::Declaration& declaration : shader.declarations()) {
    const auto index = slot_of(shader, declaration);
    if (!index || *index >= slots_.size() || declaration.type.empty()) continue;
    named[declaration.name] = *index;
    slots_[*index].depth |= declaration.type[0].text.starts_with("texture_depth");
    slots_[*index].loaded |= wgsl::matches(declaration.type, 4, "read_write");
  }
  // A texture and its sampler are arguments side by side.
  const wgsl::Tokens tokens = shader.tokens();
  Slot* texture = nullptr;
  for (const wgsl::Token& token : tokens) {
    const auto found = named.find(token.text);
    if (found == named.end()) {
      if (token != "(" && token != ")" && token != ",") texture = nullptr;
    } else if (!slots_[found->second].is_sampler()) {
      texture = &slots_[found->second];
    } else if (texture != nullptr) {
      texture->samplers |= 1U << found->second;
    }
  }
}

Objects::Variant Objects::usual() const {
  Variant variant;
  for (const Slot& slot : slots_) {
    variant += slot.is_storage() ? static_cast<char>(plain_format(*slot.parameter)) : '\0';
  }
  return variant;
}

// WebGPU refuses a level that is bound both as write-only and as read-write.
bool Objects::shares_with_reader(const Slot& slot, const std::byte* block) const {
  const auto level_of = [&](const Slot& one) {
    const auto& view = static_cast<const View&>(object_at(block, one.offset));
    return std::tuple(view.texture, view.info.first_mip, view.info.first_layer);
  };
  return !slot.loaded && std::any_of(slots_.begin(), slots_.end(), [&](const Slot& other) {
    return other.loaded && level_of(other) == level_of(slot);
  });
}

// A browser refuses a level that is bound twice as a storage texture.
std::size_t Objects::first_with_view_of(std::size_t index, const std::byte* block) const {
  const auto& view = static_cast<const View&>(object_at(block, slots_[index].offset));
  for (std::size_t earlier = 0; earlier < index; ++earlier) {
    if (!slots_[earlier].is_storage()) continue;
    const auto& theirs = static_cast<const View&>(object_at(block, slots_[earlier].offset));
    if (&theirs == &view) return earlier;
    const hal::ViewInfo &a = view.info, &b = theirs.info;
    if (theirs.texture != view.texture || a.first_mip != b.first_mip ||
        a.first_layer >= b.first_layer + b.layers || b.first_layer >= a.first_layer + a.layers) {
      continue;
    }
    fail(
        Errc::unsupported,
        "in a browser, the storage textures '{}' and '{}' must be the same view, or share no layer",
        slots_[earlier].parameter->name, slots_[index].parameter->name);
  }
  return index;
}

Objects::Variant Objects::variant_of(const std::byte* block) const {
  Variant variant(slots_.size(), '\0');
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    if (slot.is_sampler() || slot.depth) continue;
    const Texture& texture = texture_of(static_cast<const View&>(object_at(block, slot.offset)));
    if (slot.is_storage()) {
      variant[index] = static_cast<char>(texture.info.format);
      if (shares_with_reader(slot, block)) variant[index] |= kSharesWithReader;
      const std::size_t first = kInBrowser ? first_with_view_of(index, block) : index;
      if (first != index) variant[index] = static_cast<char>(kAlias + first);
    } else if (sample_type(*slot.parameter, false) == WGPUTextureSampleType_Float) {
      variant[index] = static_cast<char>(!texture.filtered);
    }
  }
  return variant;
}

bool Objects::same(const std::byte* block, const std::byte* other) const {
  return std::all_of(slots_.begin(), slots_.end(), [&](const Slot& slot) {
    return &object_at(block, slot.offset) == &object_at(other, slot.offset);
  });
}

std::string Objects::adapt(std::string_view source, const Variant& variant) const {
  if (variant == usual()) return std::string(source);
  const wgsl::Shader shader(source);
  wgsl::Edits edits;
  for (const wgsl::Declaration& declaration : shader.declarations()) {
    const auto index = slot_of(shader, declaration);
    if (!index || !slots_.at(*index).is_storage()) continue;
    if (const auto first = alias_in(variant[*index])) {
      use_instead(shader, declaration, *first, edits);
      continue;
    }
    edits.replace(declaration.type[2].text, std::string(storage_format(variant[*index]).storage));
    if ((variant[*index] & kSharesWithReader) != 0) {
      edits.replace(declaration.type[4].text, "read_write");
    }
  }
  return edits.apply(source);
}

Objects::Layout Objects::lay_out(const Variant& variant) const {
  if (empty()) return {};
  static std::atomic<std::uint64_t> next_id = 1;
  Layout layout = {.id = next_id++};
  std::vector<WGPUBindGroupLayoutEntry> entries(slots_.size());
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    const Parameter& parameter = *slot.parameter;
    WGPUBindGroupLayoutEntry& entry = entries[index];
    entry.binding = static_cast<std::uint32_t>(index);
    entry.visibility = visibility(context_, compute_, slot.is_storage());
    if (slot.is_storage() && alias_in(variant[index])) {
      layout.unbound |= 1U << index;
    } else if (slot.is_storage()) {
      const bool readable = slot.loaded || (variant[index] & kSharesWithReader) != 0;
      if (readable) require_read_write(parameter, storage_format(variant[index]));
      entry.storageTexture = {
          nullptr,
          readable ? WGPUStorageTextureAccess_ReadWrite : WGPUStorageTextureAccess_WriteOnly,
          storage_format(variant[index]).texture, to_wgpu(parameter.dimension)};
    } else if (!slot.is_sampler()) {
      const auto type =
          slot.depth ? WGPUTextureSampleType_Depth : sample_type(parameter, variant[index] != 0);
      entry.texture = {nullptr, type, to_wgpu(parameter.dimension), parameter.multisampled};
      if (!slot.depth && type != WGPUTextureSampleType_Float) layout.nearest |= slot.samplers;
    }
  }
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (!slots_[index].is_sampler()) continue;
    entries[index].sampler.type = slots_[index].depth ? WGPUSamplerBindingType_Comparison
                                  : (layout.nearest >> index & 1) != 0
                                      ? WGPUSamplerBindingType_NonFiltering
                                      : WGPUSamplerBindingType_Filtering;
  }
  drop_unbound(layout, entries);
  const WGPUBindGroupLayoutDescriptor descriptor = {nullptr, {}, entries.size(), entries.data()};
  layout.handle.reset(api().DeviceCreateBindGroupLayout(context_.device(), &descriptor));
  return layout;
}

WGPUBindGroup Objects::bind(Encoder& encoder, const Layout& layout, const std::byte* block) const {
  // The complement keeps these keys apart from those of the buffers' bind groups.
  std::array<std::uint64_t, kMaxArguments + 1> key = {~layout.id};
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    key[index + 1] = object_at(block, slots_[index].offset).id;
  }
  const Digest digest = digest_of(std::span(key).first(slots_.size() + 1));
  if (WGPUBindGroup found = encoder.find_group(digest)) return found;

  std::vector<WGPUBindGroupEntry> entries(slots_.size());
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const hal::Object& object = object_at(block, slots_[index].offset);
    entries[index].binding = static_cast<std::uint32_t>(index);
    if (slots_[index].is_sampler()) {
      const auto& sampler = static_cast<const Sampler&>(object);
      entries[index].sampler =
          ((layout.nearest >> index & 1) != 0 ? sampler.nearest : sampler.native).get();
    } else {
      entries[index].textureView = static_cast<const View&>(object).native.get();
    }
  }
  drop_unbound(layout, entries);
  return encoder.add_group(digest, layout.handle.get(), entries);
}

}  // namespace plait::webgpu
