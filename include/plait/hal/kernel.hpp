// The back-end contract, part 1: kernels as a back end receives them.
//
// Every target takes its arguments as one block of bytes with the same layout, so the core packs
// them once and a back end copies, compares and patches them without knowing what they are.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <plait/api.hpp>
#include <plait/cpu_call.hpp>
#include <plait/feature.hpp>
#include <plait/parameter.hpp>

namespace plait::hal {

struct Features {
  std::uint64_t bits = 0;

  Features() = default;
  Features(std::initializer_list<Feature> features) {
    for (Feature feature : features) add(feature);
  }
  void add(Feature feature) { bits |= std::uint64_t{1} << static_cast<int>(feature); }
  bool has(Feature feature) const { return (bits >> static_cast<int>(feature) & 1) != 0; }
};

/// The start of every argument block.
struct GridHeader {
  std::array<std::uint32_t, 3> threads;      ///< The exact extent. Threads past it do nothing.
  std::array<std::uint32_t, 3> first_group;  ///< Zero, until a back end splits the grid.
  /// Zero, or the address of three group counts. Groups at or past them do nothing.
  std::uint64_t indirect;
};

/// A buffer in the block. A tensor of rank N has N int64 extents and N int64 strides, in elements,
/// right behind it.
struct BufferArgument {
  std::uint64_t address;  ///< Of the element whose indices are all zero.
  std::uint64_t count;    ///< Elements.
};

/// Tells code that checks its indices where to report one. The core fills it in. In WGSL the
/// report is one more written buffer, bound behind those of the parameters.
struct ReportArgument {
  std::uint64_t address;  ///< Of Batch::report.
  std::uint32_t command;  ///< An index into Batch::commands.
  union {
    std::uint32_t draw;    ///< Within a pass.
    std::uint32_t proved;  ///< Of a dispatch: 1 if it is known to meet Signature::precondition.
  };
};

struct Object;

/// A texture, a sampler or an acceleration structure in the block, placed as a buffer is.
struct ObjectArgument {
  std::uint64_t handle;  ///< The object's.
  const Object* object;  ///< For a texture, a TextureView.
};

struct Placement {
  std::uint32_t offset = 0;     ///< In the argument block.
  std::uint32_t alignment = 1;  ///< That a buffer's address must have; the core checks it.
};

/// An input or output of a vertex or fragment shader that is no system value.
struct Varying {
  std::string name;      ///< "color", or "model[2]" for a part of a matrix or an array.
  std::string semantic;  ///< In capitals, without an index of 0: "COLOR", "TEXCOORD1". Or empty.
  std::uint32_t location = 0;  ///< For a fragment shader's output, the colour target.
  DType dtype = DType::f32;
  std::uint32_t lanes = 1;
};

struct Signature {
  std::vector<Parameter> parameters;
  std::vector<Placement> placements;  ///< One for each parameter.
  std::uint32_t block_bytes = 0;      ///< The header included; a multiple of 16.
  std::array<std::uint32_t, 3> group_size = {1, 1, 1};
  std::uint32_t shared_bytes = 0;  ///< Dynamic shared memory to launch with.
  bool whole_groups = false;       ///< It has a barrier or a subgroup operation, or no edge guard.
  Features features;               ///< What it needs of a device.
  Stage stage = Stage::compute;
  std::vector<Varying> inputs = {}, outputs = {};
  bool writes_depth = false;
  /// The code keeps its accesses inside its views, so checked mode gives it no guard zones.
  bool guarded = false;
  /// Where the block has a ReportArgument, behind all parameters. Zero if the code reports nothing.
  std::uint32_t report = 0;
  std::vector<std::string> arrays = {};  ///< For reports: "array 'tile'", "a vector" and so on.
  /// The code compares with the grid's extent itself, so the threads past it in the last groups
  /// run.
  bool guards_edge = false;
  /// A test of the argument block, which the core runs. Where it holds, the code skips some checks.
  std::vector<std::uint32_t> precondition = {};
};

/// Sets `placements` and `block_bytes` from `parameters`, in their order. A buffer is 8-aligned in
/// the block, and needs its scalar's alignment. A value has the host's C layout, and is aligned to
/// the largest power of two, up to 16, that divides its size. An object is an ObjectArgument.
PLAIT_API void lay_out(Signature& signature);

enum class Format {
  host,  ///< A shared object that exports a CpuEntry named kCpuEntryName.
  cuda,  ///< A cubin, or PTX that ends in a zero byte.
  spirv,
  wgsl,
  direct3d,  ///< DXBC or DXIL, and how it is bound.
  hip,       ///< What hiprtc gives: a code object of AMD's, or PTX on HIP's NVIDIA platform.
};

/// Code of such a format has no pointers. It reaches each bound buffer as words of 32 bits.
constexpr bool has_only_words(Format format) {
  return format == Format::wgsl || format == Format::direct3d;
}

/// What a device wants its kernels compiled to.
struct Target {
  Format format = Format::host;
  /// host: "native", or an instruction set such as "x86-64-v3". cuda: "sm_90" for a cubin,
  /// "compute_75" for PTX. spirv: kCooperativeVectors or empty. direct3d: "dxbc" or "dxil".
  /// hip: "gfx942", or as for PTX. Otherwise empty.
  std::string arch;
};
/// The arch of a device with the family Matrices. It also runs code for the empty one.
inline constexpr const char* kCooperativeVectors = "cooperative_vectors";

/// Runs the groups [first, last) of a grid, numbered with x fastest. Thread-safe.
using CpuEntry = void (*)(const void* arguments, std::uint64_t first, std::uint64_t last);
inline constexpr const char* kCpuEntryName = "plait_entry";

/// One compiled kernel for one target.
struct Artifact {
  Target target;
  std::string name;   ///< The user's name for it, for messages.
  std::string entry;  ///< Its symbol in `code`.
  Signature signature;
  std::vector<std::byte> code;
  /// Plait generated it from Slang: it takes the argument block and heeds all of its header.
  /// Otherwise it came in a KernelDesc, takes its arguments by its format's convention, and has
  /// been checked by nobody: create_kernel must compare it with `signature`.
  bool generated = true;
  std::function<void(const CpuCall&)> callable;  ///< A foreign host kernel, in place of `code`.
};

/// A loaded kernel. Back ends derive from it.
class PLAIT_API Kernel {
 public:
  explicit Kernel(std::shared_ptr<const Artifact> artifact);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel();

  const Artifact& artifact() const { return *artifact_; }
  const Signature& signature() const { return artifact_->signature; }
  /// Never used again in this process, unlike the address, so caches can key on it.
  std::uint64_t id() const { return id_; }

  /// For a back end whose foreign kernels fix a size: the fewest bytes that each buffer parameter,
  /// in order, takes unless it is empty. The core then refuses a shorter view when it is recorded.
  std::vector<std::uint64_t> least_bytes;

 private:
  std::shared_ptr<const Artifact> artifact_;
  std::uint64_t id_;
};

/// Any artifact of Format::host, loaded and ready to call.
class PLAIT_API HostKernel : public Kernel {
 public:
  explicit HostKernel(std::shared_ptr<const Artifact> source);

  /// How many independent pieces the dispatch with this argument block has. Reads indirect counts.
  std::uint64_t pieces(const std::byte* arguments) const;
  /// Runs pieces [first, last). Thread-safe. A C++ callable may throw.
  void run(const std::byte* arguments, std::uint64_t first, std::uint64_t last) const;

 private:
  std::shared_ptr<void> object_;
  CpuEntry entry_ = nullptr;
};

}  // namespace plait::hal
