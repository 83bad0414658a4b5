#include "backends/webgpu/driver/browser.hpp"

namespace plait::webgpu::browser {
namespace {

// compiler/wgsl/uniformity.hpp says where this function is called, and why.
constexpr std::string_view kPlainAgreement =
    "fn plait_agreed(word: u32, place: vec3<u32>) -> u32 { return word; }";
constexpr std::string_view kProvedAgreement = R"(var<workgroup> plait_agreement: u32;
fn plait_agreed(word: u32, place: vec3<u32>) -> u32 {
  if all(place == vec3(0u)) { plait_agreement = word; }
  return workgroupUniformLoad(&plait_agreement);
})";

// Other targets let a subgroup operation stand under any condition.
constexpr std::string_view kSubgroups = "enable subgroups; diagnostic(off, subgroup_uniformity); ";

}  // namespace

// The result may come here again.
std::string adapt_generated(std::string_view source, const hal::Signature& signature) {
  std::string adapted(source);
  if (const std::size_t at = source.find(kPlainAgreement); at != std::string_view::npos) {
    adapted.replace(at, kPlainAgreement.size(), kProvedAgreement);
  }
  if (signature.features.has(Feature::subgroups) && !source.starts_with(kSubgroups)) {
    adapted.insert(0, kSubgroups);
  }
  return adapted;
}

}  // namespace plait::webgpu::browser
