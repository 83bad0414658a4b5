#include "compiler/foreign.hpp"

#include <algorithm>
#include <stdexcept>

#include "compiler/cache.hpp"
#include "compiler/dump.hpp"
#include "compiler/protocol.hpp"
#include "compiler/target.hpp"
#include "shader/checked.hpp"
#include "shader/foreign/foreign.hpp"

namespace plait::compiler {
namespace {

bool asks_for_ieee_results(const shader::Form& form) {
  return std::ranges::any_of(form.modes, [](const auto& mode) {
    return mode.kind == spv::ExecutionMode::SignedZeroInfNanPreserve;
  });
}

hal::Artifact generate_from_foreign(shader::Foreign foreign, hal::Artifact artifact, Bounds bounds,
                                    Digest key) {
  // Its author expects the driver's own functions and contractions, as in any Vulkan program.
  const shader::Options options = {.fast_math = !asks_for_ieee_results(foreign.form),
                                   .precise = true,
                                   .bounds = bounds,
                                   .allows_precondition = true};
  shader::Form form = shader::lower(std::move(foreign.form), foreign.interface, {}, options);
  if (!dump_folder().empty()) dump(key, "form", shader::to_text(form));
  artifact.signature = form.signature;
  const auto keep = [&](auto suffix, auto bytes) { dump(key, suffix, bytes); };
  try {
    generator_for(hal::Format::spirv).generate({form, artifact.target, {}, keep}, artifact);
  } catch (const Error& error) {
    if (error.code() != Errc::compile_failed) throw;
    fail(Errc::unsupported, "Plait cannot translate its SPIR-V: {}", error.what());
  }
  shader::hide_report(artifact.signature);
  return artifact;
}

}  // namespace

hal::Artifact compile_spirv(std::span<const std::uint32_t> code, const std::string& entry,
                            const hal::Signature& declared, const hal::Target& target,
                            Bounds bounds) try {
  const Digest key =
      digest_of(code, cache_key(encode(entry, declared.parameters, target.arch, declared.group_size,
                                       declared.guards_edge, bounds)));
  auto artifact = decode<hal::Artifact>(through_cache(key, [&] {
    return encode(generate_from_foreign(shader::read_foreign(code, entry, declared),
                                        {.target = target, .name = entry}, bounds, key));
  }));
  hal::Signature& signature = artifact.signature;
  signature.whole_groups = !declared.guards_edge;
  signature.guards_edge = declared.guards_edge;
  // A declared type may be one that the code only moves, such as bf16. The back end compares what
  // the code itself needs with the device.
  const bool has_textures = signature.features.has(Feature::raster);
  signature.features = has_textures ? hal::Features{Feature::raster} : hal::Features{};
  return artifact;
} catch (const std::out_of_range& error) {
  fail(Errc::unsupported, "Plait cannot translate its SPIR-V ({})", error.what());
}

}  // namespace plait::compiler
