// The bytes of a bundle. docs/bundle-format.md specifies them. What is released never changes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/bundle.hpp>

#include "compiler/module.hpp"

namespace plait::compiler {

/// The variant's bit in BundleEntry::variants.
constexpr std::uint32_t variant_bit(Variant variant) {
  return (variant.in_place ? 2U : 1U) << (variant.silent ? 2 : 0);
}

/// One specialisation for one target.
struct BundleEntry {
  Specialisation kernel;
  hal::Target target;
  std::uint32_t variants = 0;  ///< Those that it serves.
  bool refused = false;        ///< The target cannot run this kernel.
  std::string body;            ///< The encoded artifact, or the reason for the refusal.
};

/// As `plait compile --kernel` takes it: "sum<float>:TILE=64".
std::string spell(const Specialisation& kernel);

std::string write_bundle(const std::vector<BundleEntry>& entries);

/// Throws as open_bundle does.
std::vector<BundleEntry> read_bundle(std::string_view bytes, const std::string& name);

}  // namespace plait::compiler
