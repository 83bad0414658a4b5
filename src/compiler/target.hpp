// What a target implements to turn a reflected Slang kernel into an artifact.
//
// Slang binds buffers differently on every target, and Plait wants one argument block on all. So
// the user's function is compiled as an ordinary function, called by an entry point that the target
// writes, and the buffer types that it names are the target's own structs, which shadow Slang's.
// Targets run in the calling process, on any thread. Only Slang itself runs in a child.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "compiler/kernel_info.hpp"
#include "compiler/module.hpp"

namespace plait::compiler {

/// The name of the entry point that a target writes.
inline constexpr const char* kWrapperName = "plait_main";

/// One run of Slang over the user's source.
struct Emission {
  /// As slangc takes them, "-target" among them. Matrices are always row-major.
  std::vector<std::string> options;
  /// The module `plait_target`, which every file of the user's imports without saying so. It
  /// defines `PlaitIndex`, the widest signed integer, and whatever it shadows. Most targets start
  /// from pointer_buffers().
  std::string target_module;
  /// Appended to the user's file, whose entry points have lost [shader] and [numthreads]. Defines
  /// the entry point kWrapperName.
  std::string wrapper;
  /// The module `plait`, for the compiler process, which has no copy. Generators leave it empty.
  std::string plait_module = {};
};

struct Emitted {
  std::string code;     ///< Text or binary, without the prelude.
  std::string prelude;  ///< What Slang would have put before C++ or CUDA.
};

struct Job {
  const KernelInfo& kernel;
  const hal::Target& target;
  Variant variant;
  /// Throws compile_failed with Slang's messages.
  std::function<Emitted(const Emission&)> emit;
  /// Keeps an intermediate file if PLAIT_DUMP_DIR is set.
  std::function<void(std::string_view suffix, std::string_view bytes)> dump = {};
};

struct Generator {
  /// Text that changes whenever the output would, for reasons outside Plait and Slang: a compiler's
  /// file and time, what "native" means here. It runs on a warm cache too, so it starts no process.
  /// May be null.
  std::string (*identity)(const hal::Target& target) = nullptr;
  /// Sets `code` and `entry`; the rest is filled in. It may raise the signature's alignments and
  /// add features, alike for every variant. Throws unsupported, naming what the target cannot do.
  void (*generate)(const Job& job, hal::Artifact& artifact) = nullptr;
  bool heeds_in_place = false;  ///< Otherwise one artifact serves both variants.
};

/// Throws backend_not_compiled if this build lacks the format.
Generator generator_for(hal::Format format);

// Building blocks for a wrapper.

/// slang/pointer_buffers.slang: the four buffer types over a pointer and a count, in C layout.
/// Loads are ordinary ones, so buffers may overlap. Each is made by `Type(address, count)`.
std::string pointer_buffers();

/// How a wrapper reads its argument block. Each returns a Slang expression.
struct BlockReader {
  /// The scalar at `offset`, itself an expression of type uint.
  std::function<std::string(DType dtype, const std::string& offset)> scalar;
  /// An Argument::buffer_type. By default that of pointer_buffers(), made through `scalar`.
  std::function<std::string(const Argument&)> buffer = {};
  /// A whole value. By default it is put together scalar by scalar.
  std::function<std::string(const Argument&)> value = {};
  /// A tensor's extent or stride, as a PlaitIndex. By default scalar(DType::i64, offset).
  std::function<std::string(const std::string& offset)> index = {};
  /// A texture, a sampler or an acceleration structure, on a target that has them.
  std::function<std::string(const Argument&)> object = {};
};

/// "float", "uint8_t" and so on.
std::string slang_name(DType dtype);

/// Statements for a GPU with pointers. Given `uint3 plait_launched` (SV_GroupID) and `uint3
/// plait_local` (SV_GroupThreadID), they declare `uint3 plait_group` and return if the thread is
/// past the grid or its group past the indirect counts. With whole_groups a group returns as one.
/// `before_memory` runs in the threads within the grid, before any of them touches memory.
std::string guard_source(const KernelInfo& kernel, const BlockReader& reader,
                         const std::string& before_memory);

/// Statements that read the arguments and call the user's function, given `uint3 plait_group` and
/// `uint3 plait_local`.
std::string call_source(const KernelInfo& kernel, const BlockReader& reader);

// Its parts: the statements that declare a variable for each argument, its name, and the call.
std::string arguments_source(const KernelInfo& kernel, const BlockReader& reader);
std::string argument_name(std::size_t index);
std::string call_expression(const KernelInfo& kernel);

/// `[shader("compute")] [numthreads(...)] void plait_main(...) { body }`, where the body has
/// `plait_launched` and `plait_local`. `parameters`, if any, follow those two.
std::string entry_source(const KernelInfo& kernel, const std::string& body,
                         const std::string& parameters = {});

/// The whole entry point of any other stage. With `point_size`, a vertex stage always sets that.
std::string stage_source(const KernelInfo& kernel, const BlockReader& reader, bool point_size);

/// There, the name of an input or output is one of these, then its location.
inline constexpr std::string_view kInputPrefix = "plait_from", kOutputPrefix = "plait_to";

}  // namespace plait::compiler
