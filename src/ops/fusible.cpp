#include "ops/fusible.hpp"

#include "base/error.hpp"
#include "ops/operations.hpp"
#include "ops/types.hpp"
#include "os/location.hpp"
#include "os/paths.hpp"

namespace plait::ops {
namespace {

constexpr std::size_t kPlan = 4;

const char* name_of(Function function) {
#define PLAIT_NAME(name) \
  if (function == Function::name) return #name;
  PLAIT_UNARY_FUNCTIONS(PLAIT_NAME)
  PLAIT_BINARY_FUNCTIONS(PLAIT_NAME)
  PLAIT_NAME(select)
  PLAIT_NAME(multiply_add)
  PLAIT_NAME(clamp)
#undef PLAIT_NAME
  return "cast";
}

// Whether a kernel of its own is quicker than the CPU's loop, by enough to be worth compiling. Only
// the loops convert f16, and floats to integers, by the processor's own instructions.
bool beats_loop(const MapSummary& map) {
  constexpr std::int64_t kFewestElements = 1 << 13;
  const bool saturates =
      map.function == Function::cast && is_floating(map.number) && !is_floating(map.types[3]);
  return map.is_staged && !saturates && map.axes.count() >= kFewestElements &&
         std::ranges::count(map.types, DType::f16) == 0;
}

// Whether the general kernel transposes faster than the tiles of a fused kernel's grid, which has
// three axes. It stores narrow elements four at a time, but only in rows that are aligned. It has
// few threads, which take their elements through a function one by one.
bool gains_from_quads(const MapSummary& map) {
  constexpr std::int64_t kFewestElements = 1 << 20;
  const bool stores_quads = size_of(map.types[3]) <= 2 && map.axes.begin()->extent % 4 == 0;
  return (stores_quads || map.axes.size() > 3) && map.function <= Function::multiply &&
         map.axes.count() >= kFewestElements;
}

// As plait_add_ops_kernels defines it.
const char* macro_for(DType number) {
  if (number == DType::opaque) return "OPS_BITS";
  return number == DType::f32 ? "OPS_F32" : number == DType::i32 ? "OPS_I32" : "OPS_F64";
}

std::unique_ptr<detail::BuiltInSource> source_of(std::string_view file, DType number,
                                                 std::string entry, const hal::Target& target) {
  return std::make_unique<detail::BuiltInSource>(
      to_path(support_file(text("ops/source/{}.slang", file))), macro_for(number), std::move(entry),
      target);
}

// Its pieces have one thread for each element. `whole` is the recorded kernel as a host or a pass.
class FusibleMap final : public detail::Fusible {
 public:
  FusibleMap(const hal::Artifact& artifact, const hal::Target& target, Fusing fusing,
             std::shared_ptr<const Fusible> whole)
      : signature_(artifact.signature),
        summarise_(fusing.summarise),
        whole_(std::move(whole)),
        on_host_(target.format == hal::Format::host),
        is_slang_(artifact.generated) {
    for (const DType number : {DType::f32, DType::i32, DType::f64}) {
      kernels_[number] = source_of("element", number, "element", target);
    }
    kernels_[DType::i64] = source_of("element", DType::opaque, "element", target);
  }

  void add_geometry(const std::byte* block, detail::Geometry& geometry) const override {
    const MapSummary map = summarise_({0, 0, &signature_, block});
    std::uint64_t kind = static_cast<std::uint64_t>(map.function) << 8 | map.axes.size();
    for (const DType type : map.types) kind = kind << 8 | static_cast<std::uint64_t>(type);
    geometry.push_back(kind << 8 | static_cast<std::uint64_t>(map.number));
    for (const Axis<4>& axis : map.axes) {
      geometry.push_back(static_cast<std::uint64_t>(axis.extent));
      std::ranges::copy(axis.strides, geometry.grow(axis.strides.size()));
    }
    if (!on_host_ && objection(map) != nullptr) whole_->add_geometry(block, geometry);
  }

  detail::Piece piece(const std::byte* block, std::uint32_t accumulating) const override {
    const MapSummary map = summarise_({0, 0, &signature_, block});
    const char* const why = objection(map);
    detail::Piece piece;
    if (whole_ && (on_host_ || why != nullptr)) piece = whole_->piece(block, accumulating);
    piece.name = name_of(map.function);
    if (why == nullptr) add_code(map, piece);
    if (why != nullptr && !piece.code) piece.objection = why;
    return piece;
  }

 private:
  void add_code(const MapSummary& map, detail::Piece& piece) const {
    std::array<std::uint32_t, kPlan + 1> offsets = {};
    for (std::size_t index = 0; index <= kPlan; ++index)
      offsets[index] = signature_.placements[index].offset;
    offsets[kPlan] += map.constants_at;
    piece.is_special = is_slang_ || beats_loop(map);
    piece.threads = static_cast<std::uint64_t>(map.axes.count());
    for (std::uint32_t view = 0; view < map.types.size(); ++view) {
      if (map.types[view] == DType::opaque) continue;
      const auto bytes = static_cast<std::uint32_t>(size_of(map.types[view]));
      detail::Walk walk = {bytes};
      for (const Axis<4>& axis : map.axes) {
        walk.add_axis(static_cast<std::uint64_t>(axis.extent), axis.strides[view] * bytes);
      }
      piece.buffers.push_back({view, offsets[view], std::move(walk)});
    }
    const auto type = [&](std::size_t view) { return static_cast<std::uint32_t>(map.types[view]); };
    kernels_.at(map.number)
        ->finish_element(piece,
                         {{"function", static_cast<std::uint32_t>(map.function)},
                          {"type_a", type(0)},
                          {"type_b", type(1)},
                          {"type_c", type(2)},
                          {"type_out", type(3)}},
                         offsets);
  }

  const char* objection(const MapSummary& map) const {
    if (map.tiled && (on_host_ || gains_from_quads(map)))
      return "it transposes, which it does tile by tile";
    if (!is_floating(map.number)) return nullptr;
    // The CPU's own loops have other formulas, and its precompiled kernel is for processors that
    // cannot fuse a product into a sum.
    const bool is_exact = map.function < Function::power || map.function == Function::sqrt ||
                          map.function == Function::rsqrt;
    if (on_host_ && (!is_exact || (is_slang_ && map.function == Function::multiply_add))) {
      return "on the CPU a fused kernel would round this function differently";
    }
    return nullptr;
  }

  hal::Signature signature_;
  decltype(Fusing::summarise) summarise_;
  std::shared_ptr<const Fusible> whole_;
  bool on_host_, is_slang_;
  std::map<DType, std::unique_ptr<detail::BuiltInSource>> kernels_;
};

}  // namespace

// On the CPU the general kernels are for the oldest processors, and would round otherwise.
std::shared_ptr<const detail::Fusible> fusible_kernel(std::string_view file, DType number,
                                                      const hal::Artifact& general,
                                                      const hal::Target& target, Fusing fusing) {
  std::shared_ptr<const detail::Fusible> host;
  if (target.format != hal::Format::host) {
    host = detail::make_fusible_host(source_of(file, number, general.name, target), general,
                                     fusing.cover);
  }
  if (fusing.summarise == nullptr) return host;
  return std::make_shared<FusibleMap>(general, target, fusing, std::move(host));
}

std::shared_ptr<const detail::Fusible> fusible_pass(
    const std::shared_ptr<const hal::Artifact>& pass, Fusing fusing) {
  if (fusing.slice == nullptr) return nullptr;
  auto whole = detail::make_fusible_pass(pass, fusing.slice);
  if (fusing.summarise == nullptr) return whole;
  return std::make_shared<FusibleMap>(*pass, pass->target, fusing, std::move(whole));
}

}  // namespace plait::ops
