// The order between Plait's work and another library's, on memory that both can reach.
//
// The other library's turn is entered in Plait's order as a native command that does nothing but
// declare the bytes. So it is ordered by range like any command, whichever handle names them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <plait/plait.hpp>

namespace plait::python {

/// Whether it is of CUDA or ROCm, whose streams other libraries use too.
bool has_streams(const Device& device);

/// The native stream to use for the one at this address, or for a default stream's number.
void* gpu_stream(std::int64_t number);
/// The native stream that DLPack means by `number`. Null on the CPU, which takes none.
void* stream_numbered(const Device& device, std::optional<std::int64_t> number, const char* what);

/// All that the other side may do to a view.
Use use_by_others(const AnyBuffer& view);

/// Orders the stream, or without one this thread, behind Plait's work on `uses`. Throws that work's
/// error if it is known by then. Call it with the GIL.
void hand_over(const Device& device, const std::vector<Use>& uses, void* stream);

/// Orders Plait's later work on `uses` behind all that is on the stream now, which itself waits for
/// nothing. Call it without the GIL.
void take_back(const Device& device, const std::vector<Use>& uses, void* stream);

/// The same for a stream of Plait's own that has no other use, which is cheaper.
void take_from(const Stream& stream, const Use& use);

}  // namespace plait::python
