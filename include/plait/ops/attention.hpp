// Attention and rotary embeddings. docs/models.md is the guide.
//
// Views are [tokens, heads, width], or all have a batch in front of that. They hold f16, bf16 or
// f32, and may differ in type. A length or a position is a view of i32, u32, i64 or u64, with one
// element or one for each item of the batch. It is read when the list runs, so one Program serves
// every token. One that is out of range fails the list with out_of_bounds.
//
// A NaN in a key or a value reaches only the queries that see it. On a GPU, more than eight tokens
// take a tiled kernel, which does not use the matrix units.
#pragma once

#include <optional>

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

struct AttentionOptions {
  AnyBuffer length = {};  ///< Only so many keys count. An empty handle stands for all.
  bool causal = false;    ///< The queries are the last tokens of the length, and see no later key.
  std::optional<float> scale = {};  ///< Of the scores. The default is 1 / sqrt(D).
};

/// softmax(scale * queries * keys^T) * values for each head, with no matrix of scores in memory.
/// queries [T, H, D], keys [S, G, D] and values [S, G, E] give [T, H, E]. G divides H, and H / G
/// neighbouring heads share their keys and values. A query that sees no key gives zeros.
PLAIT_API void attention(Commands& list, const AnyBuffer& queries, const AnyBuffer& keys,
                         const AnyBuffer& values, const AnyBuffer& out,
                         const AttentionOptions& options = {});

/// Which elements of a head are turned together, if a table has R pairs.
enum class Pairing {
  halves,       ///< i and i + R, as in Transformers.
  interleaved,  ///< 2 i and 2 i + 1, as in GGUF's Llama files.
};

struct RotaryOptions {
  AnyBuffer position = {};  ///< Of the first token. An empty handle stands for 0.
  Pairing pairing = Pairing::halves;
};

/// Turns the first R pairs of each head of x [T, H, D], and copies the rest. `table` [P, 2, R] has
/// the cosines and then the sines for each position. `out` may be the very same view as x.
PLAIT_API void rotary(Commands& list, const AnyBuffer& x, const AnyBuffer& table,
                      const AnyBuffer& out, const RotaryOptions& options = {});

struct CachedAttentionOptions {
  AnyBuffer table = {};  ///< For `rotary`, which the queries and the new keys then go through.
  Pairing pairing = Pairing::halves;
  std::optional<float> scale = {};
};

/// One step of a decoder. It stores keys [T, G, D] and values [T, G, E] in the caches [S, G, D] and
/// [S, G, E] from the row `position` on. Each query then attends to the rows up to its own. The
/// position is left as it is.
PLAIT_API void cached_attention(Commands& list, const AnyBuffer& queries, const AnyBuffer& keys,
                                const AnyBuffer& values, const AnyBuffer& key_cache,
                                const AnyBuffer& value_cache, const AnyBuffer& position,
                                const AnyBuffer& out, const CachedAttentionOptions& options = {});

}  // namespace plait::ops
