#include "core/fuse/built_in.hpp"

#include <cstring>

#include "compiler/fusion.hpp"
#include "core/fuse/slang_kernel.hpp"

namespace plait::detail {
namespace {

Piece piece_with_grid(std::string name, const std::byte* block) {
  Piece piece = {std::move(name)};
  std::memcpy(piece.grid.data(), block, sizeof piece.grid);
  piece.threads = std::uint64_t{piece.grid[0]} * piece.grid[1] * piece.grid[2];
  return piece;
}

class GeneralKernel final : public Fusible {
 public:
  GeneralKernel(std::unique_ptr<const BuiltInSource> source, const hal::Artifact& general,
                Cover cover)
      : source_(std::move(source)),
        name_(general.name),
        signature_(general.signature),
        cover_(cover) {
    for (const Parameter& parameter : signature_.parameters) buffers_ += parameter.access ? 1 : 0;
    for (const hal::Placement& placement : signature_.placements)
      offsets_.push_back(placement.offset);
  }

  bool is_host() const override { return true; }

  void add_geometry(const std::byte* block, Geometry& geometry) const override {
    const std::size_t bytes =
        offsets_.back() + signature_.parameters.back().size - offsets_[buffers_];
    const Digest plan = digest_of(std::span(block + offsets_[buffers_], bytes));
    geometry.push_back(plan.low);
    geometry.push_back(plan.high);
    std::memcpy(geometry.grow(2), block, 2 * sizeof(std::uint64_t));
  }

  Piece piece(const std::byte* block, std::uint32_t /*accumulating*/) const override {
    Piece piece = piece_with_grid(name_, block);
    piece.is_host = piece.is_special = true;
    std::vector<Coverage> coverages(buffers_);
    if (cover_ != nullptr) cover_({0, 0, &signature_, block}, coverages);
    shader::KnownArguments known;
    for (std::uint32_t index = 0; index < offsets_.size(); ++index) {
      const std::byte* const own = block + offsets_[index];
      if (index < buffers_) {
        known.misalignments[index] = std::to_integer<std::uint32_t>(*own) % 16;
        piece.buffers.push_back({index, offsets_[index], std::nullopt, coverages[index]});
      } else {
        known.values[index].assign(own, own + signature_.parameters[index].size);
      }
    }
    piece.code =
        bodies_.find(known, [&] { return compiler::special_body(source_->source(), known); });
    take_arguments(offsets_, piece);
    return piece;
  }

 private:
  std::unique_ptr<const BuiltInSource> source_;
  std::string name_;
  hal::Signature signature_;
  Cover cover_;
  std::size_t buffers_ = 0;
  std::vector<std::uint32_t> offsets_;
  compiler::BodyCache<shader::KnownArguments> bodies_;
};

class HostPass final : public Fusible {
 public:
  HostPass(std::shared_ptr<const hal::Artifact> pass, Slice slice)
      : pass_(std::move(pass)), slice_(slice) {}

  void add_geometry(const std::byte* block, Geometry& geometry) const override {
    const Slicing slicing = slice_({0, 0, &pass_->signature, block});
    std::memcpy(geometry.grow(1), block, sizeof(std::uint64_t));
    for (const std::uint64_t each :
         {slicing.units, slicing.pieces_of_unit, std::uint64_t{slicing.units_at}}) {
      geometry.push_back(each);
    }
    const std::size_t count = pass_->signature.parameters.size();
    std::copy_n(slicing.steps.begin(), count, geometry.grow(count));
  }

  Piece piece(const std::byte* block, std::uint32_t /*accumulating*/) const override {
    Piece piece = piece_with_grid(pass_->name, block);
    piece.objection = "on the CPU it is a loop of its own";
    piece.slicing = slice_({0, 0, &pass_->signature, block});
    if (piece.slicing.units != 0) piece.pass = pass_;
    return piece;
  }

 private:
  std::shared_ptr<const hal::Artifact> pass_;
  Slice slice_;
};

}  // namespace

compiler::KernelSource BuiltInSource::source(const Constants& constants) const {
  const std::lock_guard lock(mutex_);
  if (!module_) {
    module_ =
        compiler::open_module(file_, {.defines = {{macro_, "1"}}, .bounds = Bounds::unchecked});
  }
  compiler::Request request = {entry_, {}, {}, target_};
  for (const auto& [name, value] : constants) request.constants.push_back({name, value});
  return module_->source_of(request).value();
}

void BuiltInSource::finish_element(Piece& piece, const Constants& constants,
                                   std::span<const std::uint32_t> offsets) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const compiler::KeyedBody>& body = elements_[constants];
  if (!body) {
    shader::KnownDispatch known;
    for (const Piece::Buffer& buffer : piece.buffers) known.own_buffers.insert(buffer.parameter);
    body = compiler::make_body(source(constants), known);
  }
  piece.code = body;
  take_arguments(offsets, piece);
}

std::shared_ptr<const Fusible> make_fusible_host(std::unique_ptr<const BuiltInSource> source,
                                                 const hal::Artifact& general, Cover cover) {
  return std::make_shared<GeneralKernel>(std::move(source), general, cover);
}

std::shared_ptr<const Fusible> make_fusible_pass(std::shared_ptr<const hal::Artifact> pass,
                                                 Slice slice) {
  return std::make_shared<HostPass>(std::move(pass), slice);
}

}  // namespace plait::detail
