// The commands of one launch. They are one group, or a host with a group on either side. A host is
// a reduction, a norm, a product or another built-in kernel whose threads share their work. It
// keeps its grid and its tree of additions, and runs the group before it in place of loading an
// element, and the group after it in place of storing one. A group may also have a feeder: a cheap
// group that it runs in place of loading a neighbour's element.
#pragma once

#include <optional>
#include <vector>

#include "core/fuse/group.hpp"

namespace plait::detail {

class Joint {
 public:
  /// A buffer of the host, or of the group that is fed, that stands for a view of another group.
  struct Port {
    const Piece::Buffer* buffer;
    shader::Word view;
    std::uint64_t start;      ///< The bytes from the view's first element to the buffer's address.
    shader::Word reader = 0;  ///< The buffer's view in the group that is fed.
  };
  struct Side {
    Group group;
    std::vector<Port> ports = {};
  };

  Joint(const Sketch& sketch, std::span<const Piece> pieces)
      : sketch_(&sketch),
        pieces_(pieces),
        feeder_{{sketch, pieces}},
        before_{{sketch, pieces}},
        after_{{sketch, pieces}} {}

  /// As Group::add. `views` is left alone for the host.
  const char* add(std::uint32_t command, shader::Words& views);

  /// As Group::why_unfinished.
  const char* why_unfinished() const;

  std::optional<std::uint32_t> host() const { return host_; }
  const Side& feeder() const { return feeder_; }
  std::size_t feeding_commands() const { return feeding_commands_; }  ///< They come first.
  /// How many copies of the feeder's code a thread has for one element.
  std::size_t feeds() const { return feeds_; }
  /// Without a host, it has all other commands.
  const Side& before() const { return before_; }
  const Side& after() const { return after_; }
  std::uint32_t value_alignment() const;

 private:
  const Piece& host_piece() const { return pieces_[host_.value_or(0)]; }
  std::uint32_t access_of(const Piece::Buffer& buffer) const;
  bool collides(const Group& group, const Group::View& view, const Piece::Buffer& buffer) const;
  std::optional<Port> port_for(const Group& group, std::uint32_t command,
                               const Piece::Buffer& buffer, std::uint64_t bytes) const;
  std::optional<Port> port_for(const Group& group, const Piece::Buffer& buffer) const;
  bool follows(const Port& later, const Port& first) const;
  bool is_fed(std::uint32_t command) const;
  const char* take_feeder(std::uint32_t command, shader::Words& views);
  const char* check_feeder() const;
  const char* join_before();
  const char* join_after();
  const char* check_work(const Side& side) const;
  const char* check_size() const;

  const Sketch* sketch_;
  std::span<const Piece> pieces_;
  Side feeder_, before_, after_;
  std::size_t commands_ = 0, feeding_commands_ = 0, feeds_ = 0;
  std::optional<std::uint32_t> host_;
};

}  // namespace plait::detail
