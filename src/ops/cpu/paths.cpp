// The fast paths of this architecture, each as a variant of every operation that it has loops for.
#include <algorithm>
#include <vector>

#include "base/processor.hpp"
#include "ops/cpu/compiled.hpp"
#include "ops/cpu/drivers.hpp"
#include "ops/cpu/models.hpp"
#include "ops/cpu/runs.hpp"
#include "ops/products/matrix.hpp"

namespace plait::ops {
namespace cpu {
namespace {

struct Path {
  const char* name;
  Capabilities needs;
  const Loops* loops;
  bool extension;  ///< The path has only products, of a narrow type.
};

using enum Capability;

// Fastest first.
#if !defined(PLAIT_HAS_CPU_PATHS)
constexpr std::array<Path, 0> kPaths = {};
#elif defined(PLAIT_X86_64)
constexpr auto kPaths = std::to_array<Path>({
    {"amx", {avx512, amx}, &kAmx, true},
    {"avx512_bf16", {avx512, avx512_bf16}, &kAvx512Bf16, true},
    {"avx512_vnni", {avx512, avx512_vnni}, &kAvx512Vnni, true},
    {"avx512", avx512, &kAvx512, false},
    {"avx_vnni", {avx2, avx_vnni}, &kAvxVnni, true},
    {"avx2", avx2, &kAvx2, false},
});
#else
constexpr auto kPaths = std::to_array<Path>({
    {"neon_bf16", {neon, neon_bf16}, &kNeonBf16, true},
    {"neon_dot", {neon, neon_dot}, &kNeonDot, true},
    {"neon", neon, &kNeon, false},
});
#endif

#ifdef PLAIT_HAS_CPU_PATHS

// Packing pays only where each element is used several times.
bool is_many_to_many(const Product& product) { return std::min(product.rows, product.columns) > 4; }

bool is_blocked(const Product& product) {
  return product.metric == Metric::dot && product.depth != 0 && is_many_to_many(product);
}

// Whether distances are made from dot products. Short vectors are often so close together that a
// Euclidean distance would have to be summed again.
bool goes_through_dots(const Product& product) {
  const Index least_depth = product.metric == Metric::cosine ? 8 : 32;
  return product.metric != Metric::hamming && product.depth >= least_depth &&
         is_many_to_many(product) && product.rows * product.columns >= 256;
}

const char* objection(const Loops& loops, const Product& product) {
  if (is_small(product)) {
    return has_small_loop(loops, product) ? nullptr : "it is for larger matrices";
  }
  if (is_blocked(product)) return has_matrix_loop(loops, product) ? nullptr : kOtherTypes;
  if (goes_through_dots(product)) {
    return "so many vectors are compared faster through their dot products";
  }
  if (loops.along.empty()) return "it only multiplies matrices with more than 4 rows and columns";
  return has_vector_loop(loops, product) ? nullptr : kOtherTypes;
}

// The depth that each of several threads takes, where the outputs are too few to share out. It
// depends on the shape alone, and so does the order of the sums.
Index span_of(const Product& product) {
  constexpr Index kEnoughPieces = 32, kLeastSpan = 512, kLeastWork = 1 << 19;
  const Index rows = padded(product.rows, 8), columns = padded(product.columns, 16);
  const Index pieces = product.batches * parts_of(rows, 96) * parts_of(columns, 96);
  if (4 * pieces > kEnoughPieces || product.batch_rank + 3 > kMaxRank) return product.depth;
  const Index least = std::max(kLeastSpan, kLeastWork / (rows * columns));
  const Index spans = std::min(kEnoughPieces / pieces, product.depth / least);
  return spans < 4 ? product.depth : padded(parts_of(product.depth, spans), 64);
}

void record(Call& call, const Loops& loops, const Product& product, Views views) {
  if (!is_small(product) && !is_blocked(product))
    return record_vectors(call, loops, product, views);
  const auto multiply = is_small(product) ? record_small : record_matrices;
  record_in_spans(call.list(), product, views, span_of(product),
                  [&](const Product& part, Views own) { multiply(call, loops, part, own); });
}

using cpu::objection;
using cpu::record;

template <class Problem, std::size_t kIndex>
void add_variant(std::vector<Variant<Problem>>& variants) {
  constexpr Path kPath = kPaths[kIndex];
  if constexpr (!kPath.extension || std::is_same_v<Problem, Product>) {
    variants.push_back(
        {kPath.name,
         [](Call& call, const Problem& problem, Views views) {
           record(call, *kPaths[kIndex].loops, problem, views);
         },
         [](Call&, const Problem& problem) { return objection(*kPaths[kIndex].loops, problem); },
         kPath.needs, "cpu"});
  }
  if constexpr (kIndex + 1 != kPaths.size()) add_variant<Problem, kIndex + 1>(variants);
}

#else

template <class Problem, std::size_t kIndex>
void add_variant(std::vector<Variant<Problem>>& /*variants*/) {}

#endif

template <class Problem>
std::span<const Variant<Problem>> variants_of() {
  static const auto* const variants = [] {
    auto* made = new std::vector<Variant<Problem>>;  // Usable during exit.
    add_variant<Problem, 0>(*made);
    return made;
  }();
  return *variants;
}

}  // namespace

Capabilities compiled_capabilities() {
  Capabilities all;
  for (const Path& path : kPaths) all |= path.needs;
  return all;
}

}  // namespace cpu

bool finish_on_cpu([[maybe_unused]] Call& call, [[maybe_unused]] const Product& product,
                   [[maybe_unused]] const Product& known, [[maybe_unused]] Views views) {
#ifdef PLAIT_HAS_CPU_PATHS
  for (const cpu::Path& path : cpu::kPaths) {
    if (path.extension || !call.capabilities().contains(path.needs)) continue;
    cpu::record_distances(call, *path.loops, product, known, views);
    return true;
  }
#endif
  return false;
}

template <>
std::span<const Variant<Attention>> cpu_variants() {
  return cpu::variants_of<Attention>();
}
template <>
std::span<const Variant<Linear>> cpu_variants() {
  return cpu::variants_of<Linear>();
}
template <>
std::span<const Variant<Rotary>> cpu_variants() {
  return cpu::variants_of<Rotary>();
}
template <>
std::span<const Variant<Elementwise>> cpu_variants() {
  return cpu::variants_of<Elementwise>();
}
template <>
std::span<const Variant<Normalization>> cpu_variants() {
  return cpu::variants_of<Normalization>();
}
template <>
std::span<const Variant<Product>> cpu_variants() {
  return cpu::variants_of<Product>();
}
template <>
std::span<const Variant<Reduction>> cpu_variants() {
  return cpu::variants_of<Reduction>();
}
template <>
std::span<const Variant<Scan>> cpu_variants() {
  return cpu::variants_of<Scan>();
}

}  // namespace plait::ops
