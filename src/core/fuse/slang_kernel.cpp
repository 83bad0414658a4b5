// A dispatch of a user's kernel as a piece. The access analysis gives each own index as a sum, and
// the dispatch's arguments give that its numbers.
#include "core/fuse/slang_kernel.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "compiler/fusion.hpp"
#include "schedule/footprint.hpp"

namespace plait::detail {
namespace {

constexpr std::int64_t kIndexLimit = std::int64_t{1} << 31;

template <class T>
T value_at(const std::byte* block, std::size_t offset) {
  T value;
  std::memcpy(&value, block + offset, sizeof value);
  return value;
}

bool threads_share_elements(const Walk& walk) {
  schedule::Strided bytes = {.run = walk.element_bytes};
  for (std::size_t axis = walk.axes.size(); axis-- > 0;) {
    bytes.add_axis(static_cast<std::int64_t>(walk.axes[axis].extent), walk.axes[axis].stride);
  }
  return schedule::overlaps_itself(bytes);
}

class WalkFinder {
 public:
  WalkFinder(const hal::Signature& signature, const std::byte* block, Piece& piece)
      : signature_(signature), block_(block), piece_(piece) {}

  /// Nothing if some thread's element is outside the view, or two threads would write one.
  std::optional<Walk> find(std::size_t parameter, const shader::OwnIndex& index) {
    const Parameter& declared = signature_.parameters[parameter];
    const std::size_t at = signature_.placements[parameter].offset;
    const auto size = static_cast<std::int64_t>(declared.size);
    Walk walk = {static_cast<std::uint32_t>(size)};
    std::array<std::int64_t, 3> strides = {};
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const std::size_t extent_at = declared.rank == 0 ? offsetof(hal::BufferArgument, count)
                                                       : sizeof(hal::BufferArgument) + 8 * axis;
      const auto line = evaluate(index[axis]);
      if (!line || !is_inside(*line, value_at<std::int64_t>(block_, at + extent_at))) return {};
      const std::int64_t stride =
          declared.rank == 0 ? 1
                             : value_at<std::int64_t>(block_, at + extent_at + 8 * declared.rank);
      walk.first += line->first * stride * size;
      for (std::size_t along = 0; along < 3; ++along) {
        strides[along] += line->steps[along] * stride * size;
      }
    }
    for (std::size_t along = 0; along < 3; ++along)
      walk.add_axis(piece_.grid[along], strides[along]);
    if (declared.access != Access::read && threads_share_elements(walk)) return {};
    return walk;
  }

 private:
  struct Line {
    std::int64_t first = 0;
    std::array<std::int64_t, 3> steps = {};  // Zero along an axis of one thread.
  };

  std::optional<Line> evaluate(const std::vector<shader::IndexTerm>& sum) {
    Line line;
    for (const shader::IndexTerm& term : sum) {
      if (term.axis && piece_.grid[*term.axis] == 1) continue;
      std::int64_t factor = term.factor;
      for (const auto& [parameter, offset] : term.scales) {
        const std::uint32_t at =
            offset + (parameter == shader::kHeader ? 0 : signature_.placements[parameter].offset);
        piece_.assumed.push_back(at);
        const auto scale = value_at<std::int32_t>(block_, at);
        if (scale < 0 || std::abs(factor) >= kIndexLimit) return {};
        factor *= scale;
      }
      if (std::abs(factor) >= kIndexLimit) return {};
      (term.axis ? line.steps[*term.axis] : line.first) += factor;
    }
    return line;
  }

  bool is_inside(const Line& line, std::int64_t extent) const {
    std::int64_t lowest = line.first, highest = line.first;
    for (std::size_t along = 0; along < 3; ++along) {
      const std::int64_t step = line.steps[along];
      if (step != 0 && (piece_.grid[along] > kIndexLimit || std::abs(step) >= kIndexLimit)) {
        return false;
      }
      (step < 0 ? lowest : highest) += step * (piece_.grid[along] - std::int64_t{1});
      if (lowest < 0 || highest >= kIndexLimit) return false;
    }
    return lowest >= 0 && highest < extent;
  }

  const hal::Signature& signature_;
  const std::byte* block_;
  Piece& piece_;
};

class SlangKernel final : public Fusible {
 public:
  SlangKernel(std::shared_ptr<const compiler::Module> module, compiler::Request request,
              std::shared_ptr<const hal::Artifact> artifact)
      : module_(std::move(module)), request_(std::move(request)), artifact_(std::move(artifact)) {
    const hal::Signature& signature = artifact_->signature;
    for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
      offsets_.push_back(signature.placements[index].offset);
      for (std::size_t word = 0; word < 2 * signature.parameters[index].rank; ++word) {
        layout_words_.push_back(offsets_.back() + sizeof(hal::BufferArgument) + 8 * word);
      }
    }
  }

  void add_geometry(const std::byte* block, Geometry& geometry) const override {
    std::uint64_t* out = geometry.grow(2 + layout_words_.size());
    *out++ = value_at<std::uint64_t>(block, 0);
    *out++ = value_at<std::uint32_t>(block, 8);
    for (const std::size_t at : layout_words_) *out++ = value_at<std::uint64_t>(block, at);
  }

  Piece piece(const std::byte* block, std::uint32_t accumulating) const override {
    Piece piece = {artifact_->name};
    const auto header = value_at<hal::GridHeader>(block, 0);
    const compiler::Ingredient* code = ingredient();
    const char* objection = code == nullptr ? "it comes from a bundle" : code->objection();
    if (objection != nullptr) return {piece.name, objection};

    const hal::Signature& signature = artifact_->signature;
    piece.grid = header.threads;
    piece.threads = std::uint64_t{piece.grid[0]} * piece.grid[1] * piece.grid[2];
    shader::KnownDispatch known;
    for (std::uint32_t parameter = 0; parameter < offsets_.size(); ++parameter) {
      if (!signature.parameters[parameter].access) continue;
      const bool accumulates = (accumulating >> piece.buffers.size() & 1) != 0;
      Piece::Buffer buffer = {parameter, offsets_[parameter]};
      const auto index = code->own_indices().find(parameter);
      if (index != code->own_indices().end() && !accumulates) {
        buffer.walk = WalkFinder(signature, block, piece).find(parameter, index->second);
      }
      if (buffer.walk) known.own_buffers.insert(parameter);
      piece.buffers.push_back(std::move(buffer));
    }
    if (known.own_buffers.size() != piece.buffers.size()) add_sizes(*code, block, piece, known);
    piece.code = code->body(known);
    take_arguments(offsets_, piece);
    return piece;
  }

 private:
  // Other integers are left unknown, since they may change with each submission. One that is a
  // pitch, or an extent of the grid, is unlikely to change while the grid does not.
  void add_sizes(const compiler::Ingredient& code, const std::byte* block, Piece& piece,
                 shader::KnownDispatch& known) const {
    const auto add = [&](std::uint32_t parameter, std::size_t first, std::size_t end) {
      const std::byte* const start =
          block + (parameter == shader::kHeader ? 0 : offsets_[parameter]);
      for (std::size_t at = first; at < end; at += 4) {
        known.words[{parameter, shader::word(at)}] = value_at<std::uint32_t>(start, at);
      }
    };
    add(shader::kHeader, 0, sizeof piece.grid);
    for (const Piece::Buffer& buffer : piece.buffers) {
      const std::size_t rank = artifact_->signature.parameters[buffer.parameter].rank;
      add(buffer.parameter, offsetof(hal::BufferArgument, count),
          sizeof(hal::BufferArgument) + 16 * rank);
    }
    for (const auto& [parameter, offset] : code.integers()) {
      const std::uint32_t at = offsets_[parameter] + offset;
      const auto value = value_at<std::uint32_t>(block, at);
      const bool is_pitch = std::ranges::count(piece.assumed, at) != 0;
      if (!is_pitch && (value == 1 || std::ranges::count(piece.grid, value) == 0)) continue;
      add(parameter, offset, offset + 4);
      if (!is_pitch) piece.assumed.push_back(at);
    }
  }

  const compiler::Ingredient* ingredient() const {
    const std::lock_guard lock(mutex_);
    if (ingredient_) return ingredient_.get();
    if (auto source = module_->source_of(request_)) {
      ingredient_ = std::make_unique<compiler::Ingredient>(std::move(*source));
    }
    return ingredient_.get();
  }

  std::shared_ptr<const compiler::Module> module_;
  compiler::Request request_;
  std::shared_ptr<const hal::Artifact> artifact_;
  std::vector<std::uint32_t> offsets_;     // By parameter.
  std::vector<std::size_t> layout_words_;  // Where the tensors' extents and strides are.
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const compiler::Ingredient> ingredient_;
};

}  // namespace

std::shared_ptr<const Fusible> make_fusible(std::shared_ptr<const compiler::Module> module,
                                            compiler::Request request,
                                            std::shared_ptr<const hal::Artifact> artifact) {
  return std::make_shared<SlangKernel>(std::move(module), std::move(request), std::move(artifact));
}

void take_arguments(std::span<const std::uint32_t> offsets, Piece& piece) {
  std::erase_if(piece.buffers, [&](const Piece::Buffer& buffer) {
    return !piece.code->body.buffers[buffer.parameter].touched;
  });
  for (const shader::Body::Value& value : piece.code->body.values) {
    const std::uint32_t start = value.parameter == shader::kHeader ? 0 : offsets[value.parameter];
    piece.values.push_back({start + value.first, value.at, value.bytes});
  }
}

}  // namespace plait::detail
