#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <plait/api.hpp>
#include <plait/arg.hpp>
#include <plait/buffer.hpp>
#include <plait/event.hpp>
#include <plait/grid.hpp>
#include <plait/kernel.hpp>
#include <plait/program.hpp>
#include <plait/schedule.hpp>
#include <plait/submission.hpp>
#include <plait/texture.hpp>

namespace plait {
namespace detail {
struct CommandsState;
}
struct Attachments;
class RenderPass;
class Structure;

/// Work being recorded, by one thread at a time. Results are as if its commands ran one after
/// another. It holds what it uses. A call that throws records nothing.
class PLAIT_API Commands {
 public:
  Commands();
  Commands(Commands&& other) noexcept;
  Commands& operator=(Commands&& other) noexcept;
  /// Warns if it has commands, unless an exception is unwinding or its last submit threw.
  ~Commands();

  /// Arguments follow the kernel's parameters, or are named(). Returns the command's index.
  template <class... Args>
  std::size_t dispatch(const Kernel& kernel, const Grid& grid, const Args&... args) {
    const std::array<ArgView, sizeof...(Args)> views = {ArgView::of(args)...};
    if constexpr (detail::kMayBeNamed<Args...>) {
      return dispatch_views(kernel, grid, views, std::array{detail::name_of_argument(args)...});
    } else {
      return dispatch_views(kernel, grid, views);
    }
  }
  /// The same for arguments that own their handles and values, and so can be stored.
  std::size_t dispatch_args(const Kernel& kernel, const Grid& grid, std::span<const Arg> args);
  /// For bindings: it copies no handle and allocates nothing.
  std::size_t dispatch_views(const Kernel& kernel, const Grid& grid, std::span<const ArgView> args);
  /// `names` has one for each argument, which is empty if that goes by its position.
  std::size_t dispatch_views(const Kernel& kernel, const Grid& grid, std::span<const ArgView> args,
                             std::span<const std::string_view> names);

  /// Throws invalid_argument if the types or shapes differ, or the two overlap. One side may belong
  /// to another device; the copy is then ordered on both.
  void copy(const AnyBuffer& from, const AnyBuffer& to);
  template <class T>
  void fill(const Buffer<T>& to, std::type_identity_t<T> value) {
    fill_bytes(to, std::as_bytes(std::span(&value, 1)));
  }
  void fill_bytes(const AnyBuffer& to, std::span<const std::byte> element);
  /// `from` is copied before this returns.
  template <class T>
  void upload(std::type_identity_t<std::span<const T>> from, const Buffer<T>& to) {
    upload_bytes(std::as_bytes(from), to);
  }
  void upload_bytes(std::span<const std::byte> from, const AnyBuffer& to);

  // Texels are packed as Texture says, in a dense view of any type. A region needs a view of one
  // mip level. Each level is a command of its own, and may take two.
  void copy(const AnyBuffer& from, const Texture& to,
            const std::optional<TextureRegion>& region = {});
  void copy(const Texture& from, const AnyBuffer& to,
            const std::optional<TextureRegion>& region = {});
  /// The two have one format. Without a region, which lands at `at`, they have one size too.
  void copy(const Texture& from, const Texture& to, const std::optional<TextureRegion>& region = {},
            const std::array<std::size_t, 3>& at = {});
  /// `from` is contiguous, and is copied before this returns.
  template <class Range>
  void upload(const Range& from, const Texture& to,
              const std::optional<TextureRegion>& region = {}) {
    upload_bytes(std::as_bytes(std::span(std::data(from), std::size(from))), to, region);
  }
  void upload_bytes(std::span<const std::byte> from, const Texture& to,
                    const std::optional<TextureRegion>& region = {});
  /// Makes each of the view's levels but the first from the one before, by a linear filter. sRGB is
  /// filtered in linear light. It takes no integer or depth format.
  void generate_mips(const Texture& texture);

  /// Calls `body` now, and records its draws as one command, whose index it returns. If `body`
  /// throws, nothing is recorded. Until it returns, the list itself refuses to be used.
  std::size_t render(const Attachments& attachments,
                     const std::function<void(RenderPass&)>& body = {});

  // See <plait/rays.hpp>.
  void build(const Structure& structure);
  void refit(const Structure& structure);

  /// Unzeroed scratch for this list alone. Temporaries whose uses do not overlap share memory.
  AnyBuffer temporary(DType dtype, Shape shape);
  template <class T>
  Buffer<T> temporary(Shape shape) {
    return make_temporary(dtype_of<T>(), sizeof(T), shape).template as<T>();
  }

  /// Runs `step` on one of Plait's threads at every submission, with the uses as they are bound
  /// then. It may map what it declares. A call that would wait throws there. Its mappings end when
  /// it returns. Up to 64 steps and callbacks run at once.
  void host(std::vector<Use> uses, std::function<void(std::span<const Use>)> step);
  /// Calls `enqueue` at every submission, to put a vendor library's work on `stream`. A capturable
  /// one may instead be captured into the list's graph while its uses stay the same.
  void native(std::vector<Use> uses,
              std::function<void(void* stream, std::span<const Use>)> enqueue,
              bool capturable = false);

  /// Calls `body` now, and records its commands as a loop on the device. `condition` is a view of
  /// one element. The loop ends once that is zero before a turn, or after `at_most` turns. If
  /// `body` throws, nothing of the loop is recorded. Returns the loop's index, for Program::set. A
  /// body refuses host steps, waits, signals, copies between devices, builds and refits.
  ///
  /// Minus zero counts as zero, and NaN does not. A turn that has begun runs to its end. The loop
  /// takes two indices, one before its body and one after. A fill or a copy in a body does not make
  /// failed bytes usable, since it may never run. While a body is open, submit, enqueue, finish and
  /// schedule throw.
  ///
  /// The host tests the condition before each turn in these cases, and on a borrowed stream submit
  /// then waits for the loop:
  ///
  /// - The device is checked or profiled, or is the CPU.
  /// - On CUDA, a body of the list has a native command that is not capturable, or a grid of more
  ///   than 65,535 groups along y or z.
  /// - On any other GPU, the body has an upload, a pass, a texture transfer, a trace, a WGSL
  ///   kernel, or a copy or fill of more than max_binding_bytes.
  std::size_t repeat_while(const AnyBuffer& condition, std::int64_t at_most,
                           const std::function<void()>& body);
  /// The same for a body that runs once if the condition is not zero.
  std::size_t when(const AnyBuffer& condition, const std::function<void()>& body);
  // The same two in parts, for bindings. Until each body has ended, the list cannot be submitted.
  std::size_t begin_repeat_while(const AnyBuffer& condition, std::int64_t at_most);
  std::size_t begin_when(const AnyBuffer& condition);
  void end_body();
  void cancel_body();  ///< Forgets the innermost open loop, with its commands.

  /// Holds what is recorded after this until the event reaches `value`. Later work waits too if it
  /// conflicts with the held part or shares its stream. Waits, signals and host steps cut a list
  /// into parts, and a part fails as a whole.
  void wait(const Event& event, std::uint64_t value);
  /// Raises the event once what was recorded before this has finished. Submitting a signal that is
  /// ordered behind a wait for the same value throws.
  void signal(const Event& event, std::uint64_t value);

  std::size_t size() const;  ///< Commands recorded so far.
  Device device() const;
  Schedule schedule() const;

  /// Leaves the list empty and ready for more, as do the next three. If it throws, the list is
  /// kept.
  Submission submit(SubmitOptions options = {});
  /// Takes the list's place in the order now, and runs it once the result is committed. If this
  /// thread waits for the work without a timeout before then, it gets an error instead of a hang.
  Deferred enqueue(SubmitOptions options = {});
  Program finish();
  /// Drops the commands on purpose.
  void discard();
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  AnyBuffer make_temporary(DType dtype, std::size_t element_bytes, const Shape& shape);

  std::unique_ptr<detail::CommandsState> state_;
};

}  // namespace plait
