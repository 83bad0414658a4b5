#include "backends/webgpu/kernels/kernel.hpp"

#include <algorithm>

#include "backends/webgpu/kernels/merging.hpp"
#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

using wgsl::Declaration;

// Makes every var<storage> and ptr<storage> read_write, to suit the layout.
void make_writable(wgsl::Tokens tokens, wgsl::Edits& edits) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const bool variable = wgsl::matches(tokens, at, "var < storage");
    if (!variable && !wgsl::matches(tokens, at, "ptr < storage")) continue;
    const auto arguments = wgsl::split(wgsl::inside(tokens, at + 1));
    const std::string_view last = wgsl::spelling(arguments.back());
    const bool has_access = arguments.size() == (variable ? 2 : 3);
    edits.replace(last, has_access ? "read_write" : text("{}, read_write", last));
  }
}

const Declaration& find_entry(const wgsl::Shader& shader, const hal::Artifact& artifact) {
  const Declaration* entry = shader.find(artifact.entry);
  if (entry == nullptr || !entry->attributes.contains("compute") ||
      !entry->attributes.contains("workgroup_size")) {
    fail(Errc::invalid_argument, "kernel '{}': the WGSL has no @compute entry point '{}'",
         artifact.name, artifact.entry);
  }
  return *entry;
}

void match_group_size(const wgsl::Shader& shader, const Declaration& entry,
                      const hal::Artifact& artifact) {
  std::array<std::int64_t, 3> size = {1, 1, 1};
  const auto arguments = wgsl::split(entry.attributes.at("workgroup_size"));
  for (std::size_t axis = 0; axis < 3 && axis < arguments.size(); ++axis) {
    size[axis] = shader.evaluate(arguments[axis]);
  }
  const auto& declared = artifact.signature.group_size;
  if (!std::equal(size.begin(), size.end(), declared.begin())) {
    fail(Errc::invalid_argument,
         "kernel '{}': its group size is declared as {} x {} x {}, but the WGSL has "
         "@workgroup_size({}, {}, {})",
         artifact.name, declared[0], declared[1], declared[2], size[0], size[1], size[2]);
  }
}

std::uint64_t group_shared_bytes(wgsl::Shader& shader, const Declaration& entry) {
  std::uint64_t bytes = 0;
  for (const Declaration* used : shader.used_by(entry)) {
    if (!used->in_space("workgroup")) continue;
    bytes = saturating_add(bytes, round_up(shader.type(used->type).layout.size, 16));
  }
  return bytes;
}

// No Feature stands for them.
void require_wide_atomics(const Context& context, const wgsl::Shader& shader,
                          const hal::Artifact& artifact) {
  if (context.has(WGPUNativeFeature_ShaderInt64AtomicAllOps)) return;
  const wgsl::Tokens tokens = shader.tokens();
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (wgsl::matches(tokens, at, "atomic < u64") || wgsl::matches(tokens, at, "atomic < i64")) {
      fail(Errc::unsupported, "kernel '{}' needs 64-bit atomics, which this device lacks",
           artifact.name);
    }
  }
}

}  // namespace

Kernel::Kernel(const Context& context, std::shared_ptr<const hal::Artifact> source)
    : hal::Kernel(std::move(source)),
      buffers_(buffer_slots(signature())),
      objects_(context, artifact(), {source_of(artifact())}) {
  const hal::Artifact& code = artifact();
  const WGPULimits& limits = context.limits();
  require_within(code, buffers_.size(), limits.maxStorageBuffersPerShaderStage, "buffers");

  const std::string text = source_of(code);
  // As the user wrote it, so that the messages fit and a write to a read-only buffer is refused.
  if (!code.generated) compile(context, code.name, text);
  wgsl::Shader shader(text);
  const Declaration& entry = find_entry(shader, code);
  require_within(code, group_shared_bytes(shader, entry), limits.maxComputeWorkgroupStorageSize,
                 "bytes of groupshared memory");

  Interface interface = {.buffers = static_cast<std::uint32_t>(buffers_.size())};
  wgsl::Edits edits;
  if (code.generated) {
    interface.uniform_bytes = signature().block_bytes;
    require_wide_atomics(context, shader, code);
  } else {
    match_group_size(shader, entry, code);
    convention_ = match_signature(shader, entry, code);
    least_bytes = convention_.least_bytes;
    interface.uniform_bytes = convention_.uniform_bytes;
    make_writable(shader.tokens(), edits);
  }
  if (objects_.empty()) {
    pipeline_.emplace(context, code.name, edits.apply(text), code.entry, interface);
  } else {
    variant(context, objects_.usual());
  }
}

const Kernel::Variant& Kernel::variant(const Context& context, const Objects::Variant& key) const {
  if (const auto found = variants_.find(key); found != variants_.end()) return found->second;
  Objects::Layout layout = objects_.lay_out(key);
  Pipeline made(
      context, artifact().name, objects_.adapt(source_of(artifact()), key), artifact().entry,
      {static_cast<std::uint32_t>(buffers_.size()), signature().block_bytes}, layout.handle.get());
  return variants_.emplace(key, Variant{std::move(layout), std::move(made)}).first->second;
}

const Kernel& Kernel::shared(const Context& context, const Sharing& sharing) const {
  if (const auto found = shared_.find(sharing); found != shared_.end()) return *found->second;
  auto rewritten = std::make_shared<hal::Artifact>(artifact());
  const std::string source = share_variables(source_of(artifact()), artifact(), sharing);
  const auto bytes = std::as_bytes(std::span(source));
  rewritten->code.assign(bytes.begin(), bytes.end());
  return *shared_.emplace(sharing, std::make_unique<Kernel>(context, rewritten)).first->second;
}

const Pipeline& Kernel::merged(const Context& context) const {
  if (merged_) return *merged_;
  return merged_.emplace(context, artifact().name,
                         merge_dispatches(source_of(artifact()), artifact()), artifact().entry,
                         Interface{pipeline_->interface().buffers, kMergedBytes});
}

bool Kernel::worth_merging(std::size_t saved) const {
  constexpr std::size_t kLeast = 32;
  mergeable_ += saved;
  return saved != 0 && mergeable_ >= kLeast;
}

}  // namespace plait::webgpu
