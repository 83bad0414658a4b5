#include "core/fuse/design.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/fuse/group.hpp"

namespace plait::detail {
namespace {

using shader::Recipe;
using shader::Word;
using Needs = shader::Body::Needs;

constexpr std::size_t kMostInstructions = 4096, kMostWidened = 1024;
constexpr std::size_t kLongestTurn = 64, kFewestTurns = 3, kMostNames = 4;
constexpr std::uint32_t kGroupThreads = 256;

// The run that covers the most of `steps`, from the first.
Recipe::Run first_run(std::span<const Recipe::Step> steps) {
  std::size_t length = 1, turns = 1;
  for (std::size_t period = 1; period <= kLongestTurn && period * kFewestTurns <= steps.size();
       ++period) {
    const auto rest = steps.subspan(period);
    const auto alike = std::ranges::mismatch(rest, steps).in1 - rest.begin();
    const std::size_t count = 1 + static_cast<std::size_t>(alike) / period;
    if (count < kFewestTurns || count * period <= turns * length) continue;
    length = period;
    turns = count;
  }
  const auto turn = steps.first(length);
  return {{turn.begin(), turn.end()}, static_cast<Word>(turns)};
}

class Designer {
 public:
  Designer(const Sketch& sketch, std::span<const Piece> pieces,
           std::span<const std::uint32_t> commands)
      : sketch_(sketch), pieces_(pieces), commands_(commands), group_(sketch, pieces) {}

  Design run() && {
    Design design;
    while (const char* why = try_all()) design.why_no_more = why;
    design.commands = commands_.size();
    if (!add_views()) return {1, "their strides are 2 GiB or more"};
    recipe_.width = choose_width();
    if (commands_.size() == 1 && !gains_alone()) return design;
    lay_out_values(design.dispatch);
    lay_out_grid(design.dispatch);
    add_buffers(design.dispatch);
    design.key = compiler::key_of(recipe_, keys_);
    design.name = name();
    design.recipe = std::move(recipe_);
    return design;
  }

 private:
  // Makes the group and the runs of all of `commands_`, or shortens that and says why.
  const char* try_all() {
    group_ = Group(sketch_, pieces_);
    recipe_ = {};
    keys_.clear();
    std::vector<Recipe::Step> steps(commands_.size());
    for (std::size_t at = 0; at < commands_.size(); ++at) {
      if (const char* why = group_.add(commands_[at], steps[at].views)) return shorten(at, why);
    }
    extents_ = group_.extents();
    for (std::size_t at = 0; at < commands_.size(); ++at) finish(pieces_[commands_[at]], steps[at]);
    size_ = 0;
    for (std::size_t at = 0; at < steps.size();) {
      const Recipe::Run& run = recipe_.runs.emplace_back(first_run(std::span(steps).subspan(at)));
      for (const Recipe::Step& step : run.steps) size_ += recipe_.bodies[step.body]->size;
      if (size_ > kMostInstructions && commands_.size() > 1) {
        return shorten(std::max<std::size_t>(at, 1), "one kernel would be too large");
      }
      at += run.steps.size() * run.turns;
    }
    return nullptr;
  }

  const char* shorten(std::size_t count, const char* why) {
    commands_ = commands_.first(count);
    return why;
  }

  // How far an index that counts `extent` places of `start` threads each moves along an axis.
  std::uint64_t step_along(std::size_t axis, std::uint64_t start, std::uint64_t extent) const {
    std::uint64_t below = 1;
    for (std::size_t faster = 0; faster < axis; ++faster) below *= extents_[faster];
    return extents_[axis] > 1 && below >= start && below < start * extent ? below / start : 0;
  }

  void finish(const Piece& piece, Recipe::Step& step) {
    const auto known = std::ranges::find(keys_, piece.code->key);
    step.body = static_cast<Word>(known - keys_.begin());
    if (known == keys_.end()) {
      keys_.push_back(piece.code->key);
      recipe_.bodies.push_back(&piece.code->body);
    }
    std::uint64_t start = 1;
    for (std::size_t own = 0; piece.code->body.needs >= Needs::index && own < 3; ++own) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        step.index[own][axis] = static_cast<Word>(step_along(axis, start, piece.grid[own]));
      }
      start *= piece.grid[own];
    }
  }

  bool add_views() {
    for (const Group::View& used : group_.views()) {
      const hal::Signature& signature = pieces_[used.command].code->body.form.signature;
      const Piece::Buffer& buffer = *used.buffer;
      Recipe::View& view = recipe_.views.emplace_back();
      const std::string name = text("view{}", recipe_.views.size());
      if (!buffer.walk) {
        const Parameter& declared = signature.parameters[buffer.parameter];
        view.parameter = {name, declared.access, declared.dtype, declared.size, declared.rank};
        view.alignment = signature.placements[buffer.parameter].alignment;
        continue;
      }
      view.fields = used.fields;
      view.loaded = used.is_loaded();
      view.stored = group_.is_stored(used);
      view.parameter = {name, view.stored ? Access::write : Access::read, DType::opaque,
                        buffer.walk->element_bytes};
      const std::uint64_t address = sketch_.address_at(used.command, buffer.address_at);
      view.alignment = Word{1} << std::countr_zero((address + buffer.walk->first) | 16);
      std::uint64_t start = 1;
      for (const auto& [extent, stride] : buffer.walk->axes) {
        for (std::size_t axis = 0; axis < 3; ++axis) {
          view.strides[axis] += stride * static_cast<std::int64_t>(step_along(axis, start, extent));
          if (std::abs(view.strides[axis]) > INT32_MAX) return false;
        }
        start *= extent;
      }
    }
    return true;
  }

  // As many elements as make one access of 16 bytes.
  Word choose_width() const {
    if (sketch_.target.format == hal::Format::host || group_.leader() != nullptr ||
        extents_[0] * extents_[1] * extents_[2] < kWidenedThreads ||
        std::ranges::any_of(recipe_.bodies, &shader::Body::loops)) {
      return 1;
    }
    std::size_t width = 1;
    for (const Recipe::View& view : recipe_.views) {
      const std::size_t bytes = view.parameter.size;
      if (view.fields.empty() || !view.in_memory() || std::cmp_not_equal(view.strides[0], bytes)) {
        continue;
      }
      width = std::max<std::size_t>(width, std::bit_floor(std::min<std::size_t>(16 / bytes, 8)));
    }
    while (width > 1 && (extents_[0] % width != 0 || size_ * width > kMostWidened)) width /= 2;
    return static_cast<Word>(width);
  }

  // A write under a condition would become a load and a store in every thread.
  bool gains_alone() const {
    const auto is_sparse = [](const shader::Field& field) {
      return field.keeps_old() && !field.read;
    };
    return recipe_.width > 1 && sketch_.commands[commands_[0]].fusible &&
           std::ranges::none_of(recipe_.views, [&](const Recipe::View& view) {
             return std::ranges::any_of(view.fields, is_sparse);
           });
  }

  void lay_out_values(FusedDispatch& dispatch) {
    Word at = recipe_.value_alignment = group_.value_alignment();
    for (const std::uint32_t command : commands_) {
      const Piece& piece = pieces_[command];
      if (piece.code->body.reports) dispatch.reporters.push_back({command, at});
      for (const Piece::Copy& copy : piece.values) {
        dispatch.values.push_back({command, copy.from, at + copy.to, copy.bytes});
      }
      for (const std::uint32_t offset : piece.assumed) {
        FusedDispatch::Assumption& assumed = dispatch.assumptions.emplace_back();
        assumed = {command, offset};
        std::memcpy(&assumed.value, sketch_.data_of(command) + offset, sizeof assumed.value);
      }
      at += recipe_.room_for(piece.code->body);
    }
    recipe_.value_bytes = static_cast<Word>(round_up(at, 8));
  }

  void lay_out_grid(FusedDispatch& dispatch) {
    std::uint64_t room = std::min(kGroupThreads, sketch_.most_group_threads);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::uint64_t threads = extents_[axis] / (axis == 0 ? recipe_.width : 1);
      dispatch.threads[axis] = static_cast<std::uint32_t>(threads);
      // Groups are flat, since devices allow few threads along z.
      const std::uint64_t size = axis == 2 ? 1 : std::min(room, std::bit_ceil(threads));
      recipe_.group_size[axis] = static_cast<Word>(size);
      room /= size;
    }
    if (const Piece* leader = group_.leader()) {
      recipe_.group_size = leader->code->body.form.signature.group_size;
    }
  }

  void add_buffers(FusedDispatch& dispatch) const {
    for (std::size_t index = 0; index < recipe_.views.size(); ++index) {
      const Recipe::View& view = recipe_.views[index];
      if (!view.in_memory()) continue;
      const Group::View& used = group_.views()[index];
      const std::optional<Walk>& walk = used.buffer->walk;
      schedule::RangeAccess access = sketch_.accesses[used.access];
      if (walk) access.access = view.stored ? Access::write : Access::read;
      dispatch.buffers.push_back({.command = used.command,
                                  .operand = used.access - sketch_.items[used.command].first_access,
                                  .shift = walk ? walk->first : 0,
                                  .access = access});
    }
  }

  std::string name() const {
    std::vector<std::string_view> names;
    for (const std::uint32_t command : commands_) {
      const std::string_view own = pieces_[command].name;
      if (std::ranges::count(names, own) == 0) names.push_back(own);
    }
    std::string joined(names[0]);
    for (std::size_t at = 1; at < std::min(names.size(), kMostNames); ++at) {
      joined.append(" + ").append(names[at]);
    }
    if (names.size() > kMostNames) joined += " + ...";
    return commands_.size() > std::min(names.size(), kMostNames)
               ? text("{} ({} commands)", joined, commands_.size())
               : joined;
  }

  const Sketch& sketch_;
  std::span<const Piece> pieces_;
  std::span<const std::uint32_t> commands_;
  Group group_;
  std::array<std::uint64_t, 3> extents_ = {};
  Recipe recipe_;
  std::vector<Digest> keys_;  // Of the recipe's bodies.
  std::size_t size_ = 0;      // In instructions, for one element.
};

}  // namespace

Design design_kernel(const Sketch& sketch, std::span<const Piece> pieces,
                     std::span<const std::uint32_t> commands) {
  return Designer(sketch, pieces, commands).run();
}

}  // namespace plait::detail
