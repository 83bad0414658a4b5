// Dispatches and draws whose arguments may have names. They are put in the parameters' order, and
// then recorded like any others.
#include <algorithm>
#include <bitset>

#include <plait/commands.hpp>
#include <plait/render.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/state/pipeline_state.hpp"

namespace plait {
namespace {

constexpr std::size_t kMostCallArguments = detail::kMaxVertexBuffers + kMaxArguments;
using CallArguments = std::array<ArgView, kMostCallArguments>;

/// What is called: a kernel or a render pipeline.
struct Callee {
  std::string_view verb, name;
  std::span<const Parameter> parameters;
  std::size_t vertex_buffers = 0;  ///< They come before the parameters, and have no names.

  std::size_t place_of(std::string_view parameter) const {
    const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
    if (found != parameters.end()) return vertex_buffers + (found - parameters.begin());
    std::string known;
    for (const Parameter& each : parameters) known += (known.empty() ? "" : ", ") + each.name;
    fail(Errc::invalid_argument, "{} '{}' has no parameter '{}'; it has: {}", verb, name, parameter,
         known.empty() ? "none" : known);
  }
  std::string describe_place(std::size_t place) const {
    if (place < vertex_buffers) return text("vertex buffer {}", place);
    return text("'{}'", parameters[place - vertex_buffers].name);
  }
};

bool has_a_name(std::span<const std::string_view> names) {
  return !std::ranges::all_of(names, &std::string_view::empty);
}

std::span<const ArgView> in_parameter_order(const Callee& callee, std::span<const ArgView> args,
                                            std::span<const std::string_view> names,
                                            CallArguments& ordered) {
  if (names.size() != args.size()) {
    fail(Errc::invalid_argument, "{} '{}' got {} names for {} arguments", callee.verb, callee.name,
         names.size(), args.size());
  }
  const std::size_t wanted = callee.vertex_buffers + callee.parameters.size();
  std::bitset<kMostCallArguments> given;
  for (std::size_t index = 0; index < args.size(); ++index) {
    if (names[index].empty() && index != 0 && !names[index - 1].empty()) {
      fail(Errc::invalid_argument, "{} '{}': `args[{}]` has no name, but follows one that has",
           callee.verb, callee.name, index);
    }
    const std::size_t place = names[index].empty() ? index : callee.place_of(names[index]);
    if (place >= wanted) return args;  // There are too many, which recording them reports.
    if (given[place]) {
      fail(Errc::invalid_argument, "{} '{}' is given '{}' twice", callee.verb, callee.name,
           names[index]);
    }
    ordered[place] = args[index];
    given[place] = true;
  }
  for (std::size_t place = 0; place < wanted; ++place) {
    if (given[place]) continue;
    fail(Errc::invalid_argument, "{} '{}' is given no argument for {}", callee.verb, callee.name,
         callee.describe_place(place));
  }
  return std::span(ordered).first(wanted);
}

/// Calls `record` with the views of `args`, and their names.
template <class Record>
std::size_t record_owned(std::span<const Arg> args, const Record& record) {
  const auto with = [&](auto& views, auto& names) {
    std::ranges::transform(args, views.begin(), ArgView::of<Arg>);
    std::ranges::transform(args, names.begin(), &Arg::name);
    return record(std::span(views).first(args.size()), std::span(names).first(args.size()));
  };
  if (args.size() <= kMostCallArguments) {
    CallArguments views;
    std::array<std::string_view, kMostCallArguments> names;
    return with(views, names);
  }
  std::vector<ArgView> views(args.size());
  std::vector<std::string_view> names(args.size());
  return with(views, names);
}

}  // namespace

std::size_t Commands::dispatch_views(const Kernel& kernel, const Grid& grid,
                                     std::span<const ArgView> args,
                                     std::span<const std::string_view> names) {
  if (!has_a_name(names)) return dispatch_views(kernel, grid, args);
  CallArguments ordered;
  const Callee callee = {"dispatch", kernel.name(), kernel.parameters()};
  return dispatch_views(kernel, grid, in_parameter_order(callee, args, names, ordered));
}

std::size_t Commands::dispatch_args(const Kernel& kernel, const Grid& grid,
                                    std::span<const Arg> args) {
  return record_owned(
      args, [&](auto views, auto names) { return dispatch_views(kernel, grid, views, names); });
}

std::size_t RenderPass::draw_views(const RenderPipeline& pipeline, const Draw& what,
                                   std::span<const ArgView> args,
                                   std::span<const std::string_view> names) {
  if (!has_a_name(names)) return draw_views(pipeline, what, args);
  CallArguments ordered;
  const Callee callee = {
      "draw", pipeline.name(), pipeline.parameters(),
      detail::Internal::state(pipeline, "render pipeline")->vertex_buffers.size()};
  return draw_views(pipeline, what, in_parameter_order(callee, args, names, ordered));
}

std::size_t RenderPass::draw_args(const RenderPipeline& pipeline, const Draw& what,
                                  std::span<const Arg> args) {
  return record_owned(
      args, [&](auto views, auto names) { return draw_views(pipeline, what, views, names); });
}

}  // namespace plait
