#include "core/fuse/joint.hpp"

#include <algorithm>

namespace plait::detail {
namespace {

constexpr const char* kShared =
    "they share bytes other than an input that is read once or an output, each dense and whole";
constexpr std::size_t kMostAddedInstructions = 8192;
// For one element of the group that is fed.
constexpr std::size_t kMostFedLoads = 32, kMostFedArithmetic = 128;
// A host with this many threads keeps a device busy, however many elements each has.
constexpr std::uint64_t kBusyThreads = std::uint64_t{1} << 16, kMostElementsOfThread = 32;
// A thread waits for each load that is not of its own element before it starts the next.
constexpr std::uint64_t kMostGatheringElementsOfThread = 8;

bool is_own(const Group::View& view) { return view.buffer->walk.has_value(); }

}  // namespace

const char* Joint::add(std::uint32_t command, shader::Words& views) {
  if (pieces_[command].is_host) {
    if (std::exchange(host_, command) || feeds_ != 0)
      return "a launch has one command whose threads share elements";
    if (const char* why = before_.group.empty() ? nullptr : join_before()) return why;
  } else if (!host_ && feeds_ == 0 && is_fed(command)) {
    if (const char* why = take_feeder(command, views)) return why;
  } else {
    if (const char* why = (host_ ? after_ : before_).group.add(command, views)) return why;
    if (const char* why = host_ ? join_after() : nullptr) return why;
  }
  ++commands_;
  const char* const why = check_feeder();
  return why != nullptr ? why : check_size();
}

// On the CPU, loads of neighbours are slower than what they would save.
bool Joint::is_fed(std::uint32_t command) const {
  const auto reads_neighbours = [&](const Piece::Buffer& buffer) {
    const schedule::RangeAccess& used =
        sketch_->accesses[sketch_->access_at(command, buffer.address_at)];
    return !buffer.walk && used.access == Access::read &&
           std::ranges::any_of(before_.group.views(), [&](const Group::View& view) {
             return !view.retired && conflict(before_.group.use_of(view), used);
           });
  };
  return sketch_->target.format != hal::Format::host &&
         std::ranges::any_of(pieces_[command].buffers, reads_neighbours);
}

// Some of the feeder's elements may never be loaded, and others often. So it leaves nothing in
// memory, and has no index that could be wrong.
const char* Joint::take_feeder(std::uint32_t command, shader::Words& views) {
  const Piece& piece = pieces_[command];
  std::swap(feeder_, before_);
  feeding_commands_ = commands_;
  Group& feeder = feeder_.group;
  feeder.extend_to(command);
  if (const char* why = before_.group.add(command, views)) return why;
  for (const Piece::Buffer& buffer : piece.buffers) {
    const shader::Body::Buffer& use = piece.code->body.buffers[buffer.parameter];
    const std::uint64_t bytes = piece.code->body.form.signature.parameters[buffer.parameter].size;
    auto port = buffer.walk || use.loaded_as.empty() ? std::nullopt
                                                     : port_for(feeder, command, buffer, bytes);
    if (!port || !feeder.views()[port->view].writes_fields()) continue;
    if (!feeder.note_taken(port->view, use.loaded_as)) return kManyElements;
    before_.group.retire(port->reader = views[buffer.parameter]);
    feeder_.ports.push_back(*port);
    feeds_ += use.moved_bytes / bytes;
  }
  for (const Piece::Buffer& buffer : piece.buffers) {
    const bool shares_port =
        std::ranges::count(feeder_.ports, views[buffer.parameter], &Port::reader) != 0;
    if (shares_port && piece.code->body.buffers[buffer.parameter].loaded_as.empty())
      return kManyElements;
  }
  const bool is_plain = !feeder.changes_memory() && !feeder.reports() && !feeder.loops() &&
                        feeder.leader() == nullptr && std::ranges::all_of(feeder.views(), is_own);
  const bool is_cheap = !piece.code->body.loops && piece.threads <= feeder.threads() &&
                        feeds_ * feeder.buffers() <= kMostFedLoads &&
                        feeds_ * feeder.arithmetic() <= kMostFedArithmetic;
  return feeds_ != 0 && is_plain && is_cheap ? nullptr : kManyElements;
}

// What the feeder loads stays as it is, and what it makes is nowhere but in its ports.
const char* Joint::check_feeder() const {
  for (const Group::View& theirs : feeder_.group.views()) {
    for (const Group::View& own : before_.group.views()) {
      if (own.retired || !conflict(feeder_.group.use_of(theirs), before_.group.use_of(own)))
        continue;
      if (theirs.is_loaded() || own.temporary <= theirs.temporary) return kManyElements;
    }
  }
  return nullptr;
}

std::uint32_t Joint::access_of(const Piece::Buffer& buffer) const {
  return sketch_->access_at(host_.value_or(0), buffer.address_at);
}

// What stays in registers is in nobody's way, unless the host wants it.
bool Joint::collides(const Group& group, const Group::View& view,
                     const Piece::Buffer& buffer) const {
  const std::uint32_t access = access_of(buffer);
  if (buffer.coverage.is_unused || view.retired) return false;
  if (!group.is_in_memory(view) && view.temporary != sketch_->uses[access].temporary) return false;
  return conflict(group.use_of(view), sketch_->accesses[access]);
}

std::optional<Joint::Port> Joint::port_for(const Group& group, const Piece::Buffer& buffer) const {
  const std::uint64_t bytes = buffer.coverage.element_bytes;
  if (bytes == 0 || buffer.coverage.elements != group.threads()) return std::nullopt;
  const auto port = port_for(group, host_.value_or(0), buffer, bytes);
  return port && group.views()[port->view].fields[0].bytes == bytes ? port : std::nullopt;
}

std::optional<Joint::Port> Joint::port_for(const Group& group, std::uint32_t command,
                                           const Piece::Buffer& buffer, std::uint64_t bytes) const {
  const std::uint32_t access = sketch_->access_at(command, buffer.address_at);
  const schedule::RangeAccess& used = sketch_->accesses[access];
  if (!sketch_->uses[access].exact || !used.bytes.dense() ||
      used.bytes.run != group.threads() * bytes || used.bytes.run > UINT32_MAX) {
    return std::nullopt;
  }
  Walk dense = {static_cast<std::uint32_t>(bytes)};
  dense.add_axis(group.threads(), static_cast<std::int64_t>(bytes));
  for (shader::Word index = 0; const Group::View& view : group.views()) {
    const schedule::RangeAccess own = group.use_of(view);
    const std::optional<Walk>& walk = view.buffer->walk;
    if (!view.retired && own.space == used.space && own.bytes == used.bytes && walk &&
        walk->element_bytes == bytes && walk->axes == dense.axes) {
      const std::uint64_t first = sketch_->address_at(view.command, view.buffer->address_at);
      return Port{&buffer, index,
                  sketch_->address_at(command, buffer.address_at) - first - walk->first};
    }
    ++index;
  }
  return std::nullopt;
}

bool Joint::follows(const Port& later, const Port& first) const {
  return later.buffer->coverage.follows == first.buffer->parameter && later.start == first.start;
}

// A group that leaves nothing in memory may run wherever the host loads. Any other runs at the
// first load of each element, and stores what the same thread will load again.
const char* Joint::join_before() {
  Group& group = before_.group;
  group.extend_to(host_.value_or(0));
  std::vector<Port> inputs, outputs;
  for (const Piece::Buffer& buffer : host_piece().buffers) {
    const auto port = port_for(group, buffer);
    const bool reads = sketch_->accesses[access_of(buffer)].access == Access::read;
    for (shader::Word index = 0; index < group.views().size(); ++index) {
      if (!collides(group, group.views()[index], buffer)) continue;
      if (!port || port->view != index) return kShared;
      (reads ? inputs : outputs).push_back(*port);
    }
  }
  if (inputs.empty()) return kShared;
  const auto is_in_place = [&](const Port& output) { return follows(output, inputs[0]); };
  if (!std::ranges::all_of(outputs, is_in_place)) return kShared;
  for (const Port& input : inputs) group.note_taken(input.view, group.views()[input.view].fields);
  if (group.changes_memory()) {
    if (!inputs[0].buffer->coverage.once) return kShared;
    for (const Port& later : std::span(inputs).subspan(1)) {
      if (!follows(later, inputs[0])) return kShared;
      group.keep(later.view);
    }
    inputs.resize(1);
  }
  before_.ports = std::move(inputs);
  return check_work(before_);
}

const char* Joint::join_after() {
  Group& group = after_.group;
  for (const Piece::Buffer& buffer : host_piece().buffers) {
    const bool writes = sketch_->accesses[access_of(buffer)].access == Access::write;
    const auto port = writes && after_.ports.empty() ? port_for(group, buffer) : std::nullopt;
    if (!port || !buffer.coverage.once) continue;
    after_.ports = {*port};
    group.note_given(port->view, host_.value_or(0));
  }
  if (after_.ports.empty()) return kShared;
  // The output lies beside the host's inputs, or on one of them, just as it did.
  const Group::View& output = group.views()[after_.ports[0].view];
  if (output.retired) return kShared;
  for (const Group::View& view : group.views()) {
    if (&view == &output || !group.is_in_memory(view)) continue;
    const auto is_hit = [&](const Piece::Buffer& buffer) { return collides(group, view, buffer); };
    const auto is_crossed = [&](const Group::View& other) {
      return before_.group.is_in_memory(other) &&
             conflict(before_.group.use_of(other), group.use_of(view));
    };
    if (std::ranges::any_of(host_piece().buffers, is_hit) ||
        std::ranges::any_of(before_.group.views(), is_crossed)) {
      return kShared;
    }
  }
  return check_work(after_);
}

const char* Joint::check_work(const Side& side) const {
  const Piece& host = host_piece();
  if (side.group.leader() != nullptr || side.group.loops()) {
    return "what joins a reduction, a norm or a product has no loops and does not use its groups";
  }
  const std::uint64_t most = std::ranges::all_of(side.group.views(), is_own)
                                 ? kMostElementsOfThread
                                 : kMostGatheringElementsOfThread;
  if (host.threads < kBusyThreads && side.group.threads() > most * host.threads) {
    return "the element-wise work would have too few threads";
  }
  std::size_t copies = 0;
  for (const Port& port : side.ports) {
    copies += host.code->body.buffers[port.buffer->parameter].moved_bytes /
              port.buffer->coverage.element_bytes;
  }
  return copies * side.group.size() > kMostAddedInstructions ? "one kernel would be too large"
                                                             : nullptr;
}

const char* Joint::why_unfinished() const {
  const char* const why = before_.group.why_unfinished();
  return why != nullptr ? why : after_.group.why_unfinished();
}

std::uint32_t Joint::value_alignment() const {
  return std::max({feeder_.group.value_alignment(), before_.group.value_alignment(),
                   after_.group.value_alignment(),
                   host_ ? host_piece().code->body.value_alignment : 0});
}

const char* Joint::check_size() const {
  const std::uint32_t alignment = value_alignment();
  std::size_t values = alignment, buffers = 0;
  for (const Side* side : {&feeder_, &before_, &after_}) {
    values += side->group.value_bytes(alignment);
    buffers += side->group.buffers();
  }
  if (host_) {
    values += host_piece().code->body.value_bytes + alignment;
    buffers += host_piece().buffers.size() - before_.ports.size() - after_.ports.size();
  }
  if (values > kMaxValueBytes) return "one kernel cannot take all their values";
  return buffers >= sketch_->most_buffers ? "one kernel cannot take all their buffers" : nullptr;
}

}  // namespace plait::detail
