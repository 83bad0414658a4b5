// Where the libraries that share memory with Plait touch it.
//
// On the CPU that is the host. PyTorch and CuPy work on a current stream, which can be asked for.
// Any other library on CUDA, such as JAX, may use any stream.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <plait/plait.hpp>

namespace plait::python {

// These need the GIL.

/// Of an array that comes in. `library` is its name, or empty for one that is not known.
std::shared_ptr<const Sharer> producer(const Device& device, const std::string& library,
                                       bool on_host);
/// Of a buffer that goes out to `stream`. On CUDA it has one stream, which outlives it.
std::shared_ptr<const Sharer> consumer(const Device& device, void* stream);
/// Of memory of which only the address is known.
std::shared_ptr<const Sharer> owner_of_address(const Device& device);

/// An import's owner that also keeps its sharer.
inline std::shared_ptr<void> owner_with(std::shared_ptr<void> owner,
                                        std::shared_ptr<const Sharer> sharer) {
  return std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<const Sharer>>>(
      std::move(owner), std::move(sharer));
}

/// Makes the job see this thread's current streams, on whichever thread it runs.
std::function<void()> with_current_streams(std::function<void()> job);

}  // namespace plait::python
