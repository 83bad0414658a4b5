#include "ops/models/attention.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/geometry.hpp"
#include "ops/models/rotary.hpp"

namespace plait::ops {
namespace {

enum AttentionView : std::uint8_t {
  kQueryView,
  kKeyView,
  kValueView,
  kCounterView,
  kOutView,
  kNewKeyView,
  kNewValueView,
  kTableView
};

std::uint64_t rows_of(const Attention& problem) {
  return std::uint64_t{problem.batches} * problem.tokens * problem.heads;
}

// Whether attend_token.slang takes it. With more tokens, tiles gain by sharing their keys.
bool suits_token_kernel(const Call& call, const Attention& problem) {
  constexpr std::uint32_t kMostTokens = 8, kWidest = 256;
  constexpr std::size_t kBuffers = 10;  // WebGPU promises only 8.
  return problem.tokens <= kMostTokens && call.traits().max_buffers >= kBuffers &&
         std::max(problem.keys.width, problem.values.width) <= kWidest;
}

void attend_token(Call& call, Attention problem, Views views, const AnyBuffer& queries) {
  // A split costs a second launch. The length is not known here, so the capacity decides.
  constexpr std::uint64_t kFewestKeysOfSplit = 256, kMostGroups = 256, kMostSplits = 32;
  const std::uint64_t rows = checked_rows(static_cast<std::int64_t>(rows_of(problem)));
  problem.splits = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(
      std::min(problem.capacity / kFewestKeysOfSplit, kMostGroups / rows), 1, kMostSplits));
  Commands& list = call.list();
  const AnyBuffer& out = views[kOutView];
  const AnyBuffer sums =
      problem.splits == 1
          ? out
          : list.temporary(DType::f32, {rows, problem.splits, problem.values.width + 2});
  const AnyBuffer nothing = nothing_of(out);
  const auto if_appending = [&](std::size_t view) {
    return problem.appends() ? views[view] : nothing;
  };
  list.dispatch(call.kernel("attend_token", DType::f32, "attend_token", {}, InPlace::yes),
                groups(rows, problem.splits), queries, views[kKeyView], views[kValueView],
                views[kCounterView], if_appending(kNewKeyView), if_appending(kNewValueView),
                if_appending(kTableView), if_appending(kKeyView), if_appending(kValueView), sums,
                problem);
  if (problem.splits == 1) return;
  list.dispatch(call.kernel("attend_token", DType::f32, "merge_splits"),
                threads_for(rows, problem.values.width), sums, out, problem);
}

void attend_portably(Call& call, const Attention& given, Views views) {
  constexpr std::uint64_t kQueriesOfGroup = 32, kColumnsOfGroup = 128;
  AnyBuffer queries = views[kQueryView];
  const bool appends_itself = given.tokens == 1 && suits_token_kernel(call, given);
  const Attention problem = appends_itself ? given : append_first(call, given, views, queries);
  if (suits_token_kernel(call, problem)) return attend_token(call, problem, views, queries);
  const std::uint64_t tiles =
      divide_up(problem.tokens, kQueriesOfGroup) * problem.heads * problem.batches;
  call.list().dispatch(call.kernel("attend_prompt", DType::f32, "attend_prompt"),
                       groups(tiles, divide_up(problem.values.width, kColumnsOfGroup)), queries,
                       views[kKeyView], views[kValueView], views[kCounterView], views[kOutView],
                       problem);
}

Attention check_attention(const HeadsView& queries, const HeadsView& keys, const HeadsView& values,
                          const HeadsView& out, std::optional<float> scale) {
  const std::uint32_t width = queries.layout.width;
  keys.require(queries, keys.tokens, keys.heads, width);
  values.require(queries, keys.tokens, keys.heads, values.layout.width);
  out.require(queries, queries.tokens, queries.heads, values.layout.width);
  if (keys.heads == 0 ? queries.heads != 0 : queries.heads % keys.heads != 0) {
    fail(Errc::invalid_argument, "'{}' has {} heads, which do not divide the {} of 'queries'",
         keys.name, keys.heads, queries.heads);
  }
  if (scale && !std::isfinite(*scale)) {
    fail(Errc::invalid_argument, "the scale is {}, but must be finite", *scale);
  }
  for (const HeadsView* input : {&queries, &keys, &values}) {
    Call::check_apart(input->view, input->name, out.view);
  }
  return {.queries = queries.layout,
          .keys = keys.layout,
          .values = values.layout,
          .out = out.layout,
          .counter = {.absent = keys.tokens},
          .batches = queries.batches,
          .tokens = queries.tokens,
          .heads = queries.heads,
          .sharing = queries.heads / std::max(keys.heads, 1U),
          .capacity = keys.tokens,
          .limit = keys.tokens,
          .scale = scale.value_or(static_cast<float>(1 / std::sqrt(std::max(width, 1U))))};
}

// Records the stores of a problem's new keys and values.
void record_appending(Call& call, const Attention& problem, std::uint32_t heads, Views views) {
  Rotary store = {problem.new_keys,
                  problem.keys,
                  problem.counter,
                  problem.rotation,
                  problem.batches,
                  problem.tokens,
                  heads,
                  problem.limit,
                  1};
  const AnyBuffer &table = views[kTableView], &position = views[kCounterView];
  record_rotary(call, store, std::array{views[kNewKeyView], table, position, views[kKeyView]});
  store.x = problem.new_values;
  store.out = problem.values;
  store.rotation = {};
  record_rotary(call, store,
                std::array{views[kNewValueView], nothing_of(table), position, views[kValueView]});
}

void check_outside_cache(const AnyBuffer& view, const char* name, const HeadsView& cache) {
  if (!Call::overlap(view, cache.view)) return;
  fail(Errc::invalid_argument, "'{}' overlaps '{}', which is written", name, cache.name);
}

}  // namespace

Attention append_first(Call& call, Attention problem, Views views, AnyBuffer& queries) {
  if (!problem.appends()) return problem;
  record_appending(call, problem, problem.heads / problem.sharing, views);
  if (problem.rotation.pairs != 0) {
    const HeadsView turned(call, call.list().temporary(DType::f32, queries.shape()), "queries");
    record_rotary(call,
                  {problem.queries, turned.layout, problem.counter, problem.rotation,
                   problem.batches, problem.tokens, problem.heads, problem.limit},
                  std::array{queries, views[kTableView], views[kCounterView], turned.view});
    queries = turned.view;
    problem.queries = turned.layout;
  }
  problem.new_keys = problem.new_values = {};
  problem.rotation = {};
  return problem;
}

void attention(Commands& list, const AnyBuffer& queries, const AnyBuffer& keys,
               const AnyBuffer& values, const AnyBuffer& out, const AttentionOptions& options) {
  Call::run(list, "attention", [&](Call& call) {
    const HeadsView first(call, queries, "queries"), own_keys(call, keys, "keys"),
        own_values(call, values, "values"), own_out(call, out, "out", Access::write);
    Attention problem = check_attention(first, own_keys, own_values, own_out, options.scale);
    problem.causal = options.causal ? 1 : 0;
    if (options.length) {
      problem.counter = check_counter(call, options.length, "length", first);
      Call::check_apart(options.length, "length", out);
    }
    if (out.size() == 0) return;
    const AnyBuffer length = options.length ? options.length : nothing_of(queries);
    call.choose(attend_portably, problem, std::array{queries, keys, values, length, out});
  });
}

void cached_attention(Commands& list, const AnyBuffer& queries, const AnyBuffer& keys,
                      const AnyBuffer& values, const AnyBuffer& key_cache,
                      const AnyBuffer& value_cache, const AnyBuffer& position, const AnyBuffer& out,
                      const CachedAttentionOptions& options) {
  Call::run(list, "cached_attention", [&](Call& call) {
    const HeadsView first(call, queries, "queries"), new_keys(call, keys, "keys"),
        new_values(call, values, "values"), old_keys(call, key_cache, "key_cache", Access::write),
        old_values(call, value_cache, "value_cache", Access::write),
        own_out(call, out, "out", Access::write);
    Attention problem = check_attention(first, old_keys, old_values, own_out, options.scale);
    new_keys.require(first, first.tokens, old_keys.heads, problem.keys.width);
    new_values.require(first, first.tokens, old_keys.heads, problem.values.width);
    if (first.tokens > problem.capacity) {
      fail(Errc::invalid_argument, "'queries' has {} tokens, but the caches have room for {}",
           first.tokens, problem.capacity);
    }
    problem.new_keys = new_keys.layout;
    problem.new_values = new_values.layout;
    problem.counter = check_counter(call, position, "position", first);
    problem.reach = first.tokens;
    problem.causal = 1;
    if (options.table) {
      problem.rotation = check_table(call, options.table, options.pairing, first);
      problem.limit = std::min(problem.limit, static_cast<std::uint32_t>(options.table.shape()[0]));
    }
    const AnyBuffer table = options.table ? options.table : nothing_of(queries);
    for (const auto& [view, name] : {std::pair{&queries, "queries"},
                                     {&keys, "keys"},
                                     {&values, "values"},
                                     {&position, "position"},
                                     {&table, "table"}}) {
      Call::check_apart(*view, name, out);
      check_outside_cache(*view, name, old_keys);
      check_outside_cache(*view, name, old_values);
    }
    check_outside_cache(key_cache, "key_cache", old_values);
    const std::array views = {queries, key_cache, value_cache, position, out, keys, values, table};
    if (out.size() == 0) return record_appending(call, problem, old_keys.heads, views);
    call.choose(attend_portably, problem, views);
  });
}

}  // namespace plait::ops
