#include "backends/webgpu/kernels/kernel.hpp"

#include <algorithm>

#include "backends/webgpu/kernels/merging.hpp"
#include "base/error.hpp"
#include "base/math.hpp"
#include "base/wgsl/resources.hpp"
#include "os/page.hpp"

namespace plait::webgpu {
namespace {

using wgsl::Declaration;

std::string prepare_source(const Context& context, const hal::Artifact& artifact,
                           Convention& convention) {
  std::string source = source_of(artifact);
  if (artifact.generated) return source;
  // As the user wrote it, so that the messages fit and a write to a read-only buffer is refused.
  compile(context, artifact.name, source);
  context.await_errors();
  try {
    return adapt_foreign(source, artifact, convention);
  } catch (const Error& error) {
    fail(error.code(), "kernel '{}': {}", artifact.name, error.what());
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
      source_(prepare_source(context, artifact(), convention_)),
      objects_(context, artifact(), {source_}) {
  const hal::Artifact& code = artifact();
  const WGPULimits& limits = context.limits();
  require_within(code, buffers_.size(), limits.maxStorageBuffersPerShaderStage, "buffers");

  wgsl::Shader shader(source_);
  const Declaration& entry = find_entry(shader, code.entry);
  require_within(code, group_shared_bytes(shader, entry), limits.maxComputeWorkgroupStorageSize,
                 "bytes of groupshared memory");

  if (code.generated) require_wide_atomics(context, shader, code);
  // The core counts objects among a dispatch's buffers.
  for (std::size_t index = 0; index < convention_.least_bytes.size(); ++index) {
    least_bytes.resize(buffers_[index].binding);
    least_bytes.push_back(convention_.least_bytes[index]);
  }
  interface_ = {static_cast<std::uint32_t>(buffers_.size()),
                code.generated ? signature().block_bytes : convention_.uniform_bytes};
  if (objects_.empty()) {
    pipeline_.emplace(context, code.name, source_, code.entry, interface_);
  } else {
    variant(context, objects_.usual());
  }
  if (!code.generated) {
    context.await_errors();
  } else if constexpr (kInBrowser) {
    note_uses(shader, entry);
  }
}

void Kernel::note_uses(const wgsl::Shader& shader, const Declaration& entry) {
  const auto used = shader.used_by(entry);
  for (std::size_t binding = 0; binding < buffers_.size(); ++binding) {
    uses_.push_back(std::ranges::count(used, shader.find(text("plait_words{}", binding))) != 0);
  }
  // A merged kernel's arguments would not count as the same for the whole group. And one variable
  // cannot have both signed and unsigned atomics.
  can_merge_ = source_.find("Barrier(") == std::string::npos &&
               source_.find("atomic<i32>") == std::string::npos;
}

const Kernel::Variant& Kernel::variant(const Context& context, const Objects::Variant& key) const {
  if (const auto found = variants_.find(key); found != variants_.end()) return found->second;
  Objects::Layout layout = objects_.lay_out(key);
  Pipeline made(context, artifact().name, objects_.adapt(source_, key), artifact().entry,
                interface_, layout.handle.get());
  return variants_.emplace(key, Variant{std::move(layout), std::move(made)}).first->second;
}

const Kernel& Kernel::shared(const Context& context, const Sharing& sharing) const {
  if (const auto found = shared_.find(sharing); found != shared_.end()) return *found->second;
  auto rewritten = std::make_shared<hal::Artifact>(artifact());
  const std::string source = share_variables(source_, artifact(), sharing);
  const auto bytes = std::as_bytes(std::span(source));
  rewritten->code.assign(bytes.begin(), bytes.end());
  return *shared_.emplace(sharing, std::make_unique<Kernel>(context, rewritten)).first->second;
}

const Pipeline& Kernel::merged(const Context& context) const {
  if (merged_) return *merged_;
  return merged_.emplace(context, artifact().name, merge_dispatches(source_, artifact()),
                         artifact().entry, Interface{pipeline_->interface().buffers, kMergedBytes});
}

bool Kernel::worth_merging(std::size_t saved) const {
  constexpr std::size_t kLeast = 32;
  mergeable_ += saved;
  return saved != 0 && mergeable_ >= kLeast && can_merge_;
}

}  // namespace plait::webgpu
