#pragma once

#include "backends/cuda_like/fold.hpp"
#include "backends/cuda_like/launch.hpp"
#include "backends/cuda_like/merging.hpp"
#include "backends/cuda_like/stamps.hpp"
#include "backends/cuda_like/streams.hpp"

namespace plait::cuda_like {

/// Launches the nodes one by one, over the stream set's lanes, and joins those in its stream
/// again. `batch_stamps` is null unless they are to be timed.
void launch_directly(const Batch& batch, NodeRange range, const Functions& functions,
                     StreamSet& streams, const BatchStamps* batch_stamps);

/// Calls a native command. Whatever it throws becomes an Error.
void enqueue_native(const hal::NativeCall& call, NativeStream stream);
/// Puts all nodes on that one stream, with no early start, since it may be being captured.
void launch_in_order(const Batch& batch, const Functions& functions, NativeStream stream);

}  // namespace plait::cuda_like
