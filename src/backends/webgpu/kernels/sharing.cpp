#include "backends/webgpu/kernels/sharing.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/wgsl/shader.hpp"

namespace plait::webgpu {
namespace {

// Each of these can do the work of those before it.
enum class Elements : std::uint8_t { quads, words, atomics };

Elements elements_of(const wgsl::Declaration& buffer) {
  if (wgsl::matches(buffer.type, 0, "array < atomic")) return Elements::atomics;
  return wgsl::matches(buffer.type, 0, "array < vec4") ? Elements::quads : Elements::words;
}

// The body of a function that reads or writes one element, in terms of the words of `owner`.
std::string forwarded(Elements elements, bool reads, std::string_view owner) {
  if (elements == Elements::words) {
    return reads ? text("return {}_word(at);", owner) : text("{}_set_word(at, bits);", owner);
  }
  std::string lanes;
  for (int lane = 0; lane < 4; ++lane) {
    lanes += reads ? text("{}_word(at + {}u),", owner, 4 * lane)
                   : text("{}_set_word(at + {}u, bits[{}]);", owner, 4 * lane, lane);
  }
  return reads ? text("return vec4({});", lanes) : lanes;
}

void redirect(const wgsl::Shader& shader, const wgsl::Declaration& from,
              const wgsl::Declaration& to, wgsl::Edits& edits) {
  const bool alike = wgsl::spelling(from.type) == wgsl::spelling(to.type);
  for (const wgsl::Declaration& function : shader.declarations()) {
    for (const wgsl::Token& token : function.body) {
      if (token != from.name) continue;
      if (alike) {
        edits.replace(token.text, std::string(to.name));
      } else {
        edits.replace(wgsl::spelling(function.body),
                      forwarded(elements_of(from), function.body[0] == "return", to.name));
        break;
      }
    }
  }
}

}  // namespace

std::string share_variables(std::string_view source, const hal::Artifact& artifact,
                            const Sharing& sharing) {
  const wgsl::Shader shader(source);
  wgsl::Edits edits;
  for (std::size_t group = 0; group < sharing.size(); ++group) {
    std::vector<const wgsl::Declaration*> buffers;
    for (std::size_t binding = 0; binding < sharing.size(); ++binding) {
      const wgsl::Declaration* buffer = shader.find(text("plait_words{}", binding));
      if (sharing[binding] == group && buffer != nullptr) buffers.push_back(buffer);
    }
    const auto owner =
        std::ranges::max_element(buffers, {}, [](const auto* one) { return elements_of(*one); });
    for (const wgsl::Declaration* buffer : buffers) {
      if (buffer == *owner) continue;
      if (elements_of(*buffer) == Elements::atomics &&
          wgsl::spelling(buffer->type) != wgsl::spelling((*owner)->type)) {
        fail(Errc::unsupported,
             "dispatch '{}': two of its buffers overlap, and WGSL needs one as {} and the other "
             "as {}; make all of their atomic operations through one parameter",
             artifact.name, wgsl::spelling(buffer->type), wgsl::spelling((*owner)->type));
      }
      redirect(shader, *buffer, **owner, edits);
    }
  }
  return edits.apply(source);
}

}  // namespace plait::webgpu
