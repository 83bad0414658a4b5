# Made from the compiled module by python/stubs.py.

"""The compiled part of the package. Import its names from `plait`."""

from collections.abc import (
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence
)
import enum
import os
import pathlib
import types
from typing import Any, Literal, SupportsIndex, overload

import numpy
from numpy.typing import ArrayLike, DTypeLike, NDArray

import plait._error
import plait._libraries


class Errc(enum.Enum):
    """The kind of an Error."""

    no_device = 0

    backend_not_compiled = 1

    backend_unavailable = 2

    device_lost = 3

    wrong_device = 4

    unsupported = 5

    invalid_argument = 6

    buffer_in_use = 7

    read_only = 8

    out_of_memory = 9

    missing_kernel = 10

    compile_failed = 11

    out_of_bounds = 12

    execution_failed = 13

    surface_lost = 14

    io = 15

class DType(enum.Enum):
    """An element type. `opaque` is any other, such as a struct."""

    opaque = 0

    boolean = 1

    i8 = 2

    u8 = 3

    i16 = 4

    u16 = 5

    i32 = 6

    u32 = 7

    i64 = 8

    u64 = 9

    f16 = 10

    bf16 = 11

    f32 = 12

    f64 = 13

class Feature(enum.Enum):
    """What only some devices have."""

    float16 = 0

    bfloat16 = 1

    float64 = 2

    int8 = 3

    int16 = 4

    int64 = 5

    subgroups = 6

    raster = 7

    bindless = 8

    ray_tracing = 9

    ray_query = 10

    cooperative_vectors = 11

    cooperative_matrices = 12

    native_interop = 13

class Stage(enum.Enum):
    """What an entry point is for."""

    compute = 0

    vertex = 1

    fragment = 2

    ray_generation = 3

    miss = 4

    closest_hit = 5

    any_hit = 6

    intersection = 7

    callable = 8

class Format(enum.Enum):
    """How a texel or a vertex attribute is stored."""

    r8_unorm = 0

    rg8_unorm = 1

    rgba8_unorm = 2

    rgba8_snorm = 3

    rgba8_srgb = 4

    bgra8_unorm = 5

    bgra8_srgb = 6

    rg16_unorm = 7

    rgba16_unorm = 8

    rgb10a2_unorm = 9

    rg11b10_float = 10

    r16_float = 11

    rg16_float = 12

    rgba16_float = 13

    r32_float = 14

    rg32_float = 15

    rgb32_float = 16

    rgba32_float = 17

    r8_uint = 18

    rgba8_uint = 19

    r16_uint = 20

    rgba16_uint = 21

    r32_uint = 22

    rg32_uint = 23

    rgb32_uint = 24

    rgba32_uint = 25

    r32_sint = 26

    rg32_sint = 27

    rgb32_sint = 28

    rgba32_sint = 29

    depth16_unorm = 30

    depth32_float = 31

    depth32_float_stencil8 = 32

class Dimension(enum.Enum):
    """The shape of a texture."""

    d2 = 0

    d2_array = 1

    cube = 2

    cube_array = 3

    d3 = 4

class Filter(enum.Enum):
    """How a sampler interpolates."""

    nearest = 0

    linear = 1

class Wrap(enum.Enum):
    """What a sampler reads outside a texture."""

    repeat = 0

    mirror = 1

    clamp = 2

class Compare(enum.Enum):
    """A test of the new value, on the left, against the stored one."""

    never = 0

    less = 1

    equal = 2

    less_equal = 3

    greater = 4

    not_equal = 5

    greater_equal = 6

    always = 7

class Topology(enum.Enum):
    """What a draw's vertices make."""

    points = 0

    lines = 1

    line_strip = 2

    triangles = 3

    triangle_strip = 4

class Cull(enum.Enum):
    """Which faces are not drawn."""

    none = 0

    back = 1

    front = 2

class BlendFactor(enum.Enum):
    """What one side of a blend is multiplied by."""

    zero = 0

    one = 1

    source = 2

    one_minus_source = 3

    source_alpha = 4

    one_minus_source_alpha = 5

    target = 6

    one_minus_target = 7

    target_alpha = 8

    one_minus_target_alpha = 9

    constant = 10

    one_minus_constant = 11

class BlendOp(enum.Enum):
    """How a blend joins its sides. `subtract` is source minus target."""

    add = 0

    subtract = 1

    reverse_subtract = 2

    min = 3

    max = 4

class StencilOp(enum.Enum):
    """What becomes of a stencil value."""

    keep = 0

    zero = 1

    replace = 2

    invert = 3

    increment = 4

    decrement = 5

    increment_wrap = 6

    decrement_wrap = 7

class Capability(enum.Enum):
    """An instruction set, or a generation of GPUs."""

    serial = 0

    avx2 = 1

    avx_vnni = 2

    avx_vnni_int8 = 3

    avx512 = 4

    avx512_vnni = 5

    avx512_bf16 = 6

    avx512_vp2intersect = 7

    avx512_fp16 = 8

    avx10_2 = 9

    amx = 10

    amx_fp16 = 11

    amx_fp8 = 12

    neon = 13

    neon_fp16 = 14

    neon_bf16 = 15

    neon_fhm = 16

    neon_dot = 17

    neon_fp8 = 18

    sve = 19

    sve_fp16 = 20

    sve_bf16 = 21

    sve_dot = 22

    sve2 = 23

    sme = 24

    sme_f64 = 25

    sme_bi32 = 26

    rvv = 27

    rvv_zvfh = 28

    rvv_zvfbfwma = 29

    rvv_zvbb = 30

    wasm_simd = 31

    wasm_relaxed_simd = 32

    vsx = 33

    lasx = 34

    nvidia = 42

    ampere = 43

    ada = 44

    hopper = 45

    blackwell = 46

    blackwell_ultra = 47

    blackwell_rtx = 48

    amd = 49

    cdna3 = 50

    cdna4 = 51

    cdna5 = 52

    apple = 53

    apple9 = 54

    apple10 = 55

    intel = 56

    cooperative_matrices = 57

class GpuVendor(enum.Enum):
    """A maker of GPUs with a runtime of its own."""

    nvidia = 0

    amd = 1

    apple = 2

class Access(enum.Enum):
    """How a command uses a buffer."""

    read = 0

    write = 1
    """It may read too."""

    accumulate = 2
    """A write by atomics that commute."""

class Memory(enum.Enum):
    """Where a buffer lies."""

    device = 0

    shared = 1
    """The host can map it."""

class Hazard(enum.Enum):
    """Why one command runs after another."""

    read_after_write = 0

    write_after_write = 1

    write_after_read = 2

class Grid:
    """How many threads a dispatch runs."""

def threads(x: SupportsIndex, y: SupportsIndex = 1, z: SupportsIndex = 1, /) -> Grid:
    """
    Exactly these threads. A kernel that needs whole groups refuses a partial one.
    """

def groups(x: SupportsIndex, y: SupportsIndex = 1, z: SupportsIndex = 1, /) -> Grid:
    """This many whole groups."""

class CapabilitySets:
    """What a processor can do, and what of that is used."""

    def __repr__(self) -> str: ...

    @property
    def detected(self) -> frozenset[Capability]:
        """The hardware has it."""

    @property
    def compiled(self) -> frozenset[Capability]:
        """The library holds code for it."""

    @property
    def enabled(self) -> frozenset[Capability]:
        """Both, and allowed by PLAIT_CAPABILITIES and the device's mask."""

def cpu_capabilities() -> CapabilitySets:
    """Those of the CPU, without loading any driver."""

def gpu_count(vendor: GpuVendor) -> int:
    """
    How many devices the vendor's own runtime has. Zero without that runtime.
    """

def gpu_capabilities(vendor: GpuVendor, ordinal: int) -> CapabilitySets:
    """Those of one device of the vendor's own runtime."""

class DeviceInfo:
    """A device's names and limits."""

    def __repr__(self) -> str: ...

    @property
    def id(self) -> str:
        """Such as 'cuda:0'; what Device takes."""

    @property
    def backend(self) -> str: ...

    @property
    def adapter(self) -> str: ...

    @property
    def memory(self) -> int:
        """In bytes. Zero if the back end cannot tell."""

    @property
    def max_buffer_bytes(self) -> int: ...

    @property
    def max_binding_bytes(self) -> int:
        """The most that one argument of a dispatch may span."""

    @property
    def max_group_threads(self) -> int: ...

    @property
    def subgroup_size(self) -> int: ...

    @property
    def software(self) -> bool:
        """A GPU that is emulated on the CPU."""

    @property
    def capabilities(self) -> CapabilitySets: ...

class BackendInfo:
    """A back end, and why it is absent if it is."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def available(self) -> bool: ...

    @property
    def code(self) -> Errc:
        """What opening it raises, if it is not available."""

    @property
    def reason(self) -> str: ...

def devices() -> list[DeviceInfo]:
    """Every device that can be opened, best first. The CPU is always there."""

def backends() -> list[BackendInfo]:
    """Every back end that Plait knows of."""

class Device:
    """A GPU or the CPU. It is safe to use from any thread."""

    def __init__(self, id: str = 'auto', *, checked: bool = False, profile: bool = False, capabilities: str | Iterable[Capability] = 'any', fuse: bool = True) -> None:
        """
        Opens a device of its own: 'auto' (PLAIT_DEVICE, else the best), 'cuda' or 'vulkan:1'.

        `checked` finds the mistakes of kernels, and `profile` times every command. The device
        uses no capability outside `capabilities`, which may be text such as 'any,-amx'.
        `fuse` joins the commands of lists that come back.
        """

    @staticmethod
    def shared() -> Device:
        """The process-wide device, opened as 'auto'."""

    @property
    def info(self) -> DeviceInfo:
        """Its names and limits."""

    def supports(self, feature: Feature) -> bool:
        """Whether it has the feature."""

    def check(self) -> None:
        """Raises device_lost, once it is lost and ever after."""

    def synchronize(self) -> None:
        """
        Waits for everything submitted so far, and raises an error that nobody has seen yet.
        """

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def __repr__(self) -> str: ...

    def memory(self) -> MemoryStats:
        """The allocator's statistics."""

    def reset_peak_memory(self) -> None:
        """Starts `peak` anew."""

    def set_memory_limit(self, bytes: int) -> None:
        """Later allocations past it raise out_of_memory."""

    def set_cache_limit(self, bytes: int) -> None:
        """Sets the most released memory that is kept for reuse."""

    def trim(self) -> None:
        """Gives cached memory back to the system, as its work finishes."""

    def buffer(self, dtype: DType | DTypeLike | plait._libraries.TorchDType, shape: SupportsIndex | Sequence[SupportsIndex], *, memory: Memory = Memory.device, zeroed: bool = True, label: str = '') -> Buffer:
        """A new buffer. Zeroing costs a fill, so turn it off for outputs."""

    def buffer_from(self, values: ArrayLike, dtype: DType | DTypeLike | plait._libraries.TorchDType | None = None, *, memory: Memory = Memory.device, label: str = '') -> Buffer:
        """
        A new buffer with a copy of the values.

        Without a dtype an array keeps its own, Python's floats are f32 and its integers i32.
        """

    def map_file(self, path: str | os.PathLike[str], dtype: DType | DTypeLike | plait._libraries.TorchDType, byte_offset: int = 0, count: int | None = None) -> Buffer:
        """
        A read-only buffer of part of a file, which must not change while the buffer lives.
        """

    def import_(self, address: int, dtype: DType | DTypeLike | plait._libraries.TorchDType, shape: SupportsIndex | Sequence[SupportsIndex], owner: object | None = None) -> Buffer:
        """
        A buffer of dense memory that someone else allocated. Needs Feature.native_interop.

        `owner` is kept until no buffer and no work needs the memory.
        """

    def upload_mlp(self, weights: Buffer, biases: Buffer, inputs: int, outputs: int) -> MlpLayer:
        """
        A dense layer that computes weights * x + biases, from copies of two f16 or f32 views.
        """

    def compile(self, source: str, *, include_dirs: Sequence[str | os.PathLike[str]] = (), defines: Mapping[str, str | bool | int | float] | None = None, fast_math: bool = False, bounds: str = 'report') -> Library:
        """
        Checks Slang source. Raises compile_failed with the line of each error.

        `include_dirs` are searched for `import` and `#include`, and `defines` are macros. With
        `fast_math`, floats may be reassociated, and be taken never to be NaN or infinite.
        `bounds` says what an index outside does: 'report' fails the list, 'ignore' reads zero
        and drops a write, and 'unchecked' may do anything.
        """

    @overload
    def load(self, bundle: bytes) -> Library:
        """Loads a compiled bundle from memory."""

    @overload
    def load(self, path: str | os.PathLike[str], *, include_dirs: Sequence[str | os.PathLike[str]] = (), defines: Mapping[str, str | bool | int | float] | None = None, fast_math: bool = False, bounds: str = 'report') -> Library:
        """
        Loads a Slang source file, with the options of `compile`, or a compiled bundle.
        """

    def kernel(self, entry: str = 'main', parameters: Sequence[Parameter] = (), *, group_size: SupportsIndex | Sequence[SupportsIndex] = 256, shared_bytes: int = 0, guards_edge: bool = False, cuda: str = '', ptx: str = '', spirv: bytes = ..., wgsl: str = '', bounds: str = 'report') -> Kernel:
        """
        A kernel that is not Slang. The device takes the form that it can run.

        In SPIR-V and WGSL, 'main' also names the only compute entry point.
        `parameters` come from reads, writes and value. Without any, SPIR-V and WGSL give
        their own, and their group size. With `guards_edge` the kernel is given the grid's
        extent, and so takes any threads(n). `bounds` is as in `compile`, for SPIR-V.
        """

    def event(self) -> Event:
        """A new event, at zero."""

    def format_support(self, format: Format | str) -> FormatSupport:
        """What it can do with the format. Without Feature.raster, nothing."""

    def texture(self, width: int, height: int, format: Format | str = 'rgba8_unorm', *, dimension: Dimension | str = 'd2', depth: int = 1, layers: int | None = None, mips: int | Literal['all'] = 1, samples: int = 1, label: str = '') -> Texture:
        """
        A new, zeroed texture. Needs Feature.raster.

        It has one layer by default, and a cube six: +x, -x, +y, -y, +z and -z.
        """

    def texture_from(self, values: ArrayLike, format: Format | str | None = None, *, dimension: Dimension | str = 'd2', mips: int | Literal['all'] = 1, label: str = '') -> Texture:
        """
        A new texture with a copy of an array that is shaped as in Texture.numpy.

        Without a format it takes the one that holds such values, so bytes are unorm. Three
        channels get an opaque alpha. Further mips are generated.
        """

    def sampler(self, *, filter: Filter | str = 'linear', min_filter: Filter | str | None = None, mip_filter: Filter | str | None = None, wrap: Wrap | str = 'repeat', wrap_v: Wrap | str | None = None, wrap_w: Wrap | str | None = None, anisotropy: int = 1, compare: Compare | str | None = None, min_lod: float = 0.0, max_lod: float = 32.0) -> Sampler:
        """
        A new sampler. Needs Feature.raster.

        `filter` and `wrap` hold wherever the options after them are None. With `compare`, it
        is for a SamplerComparisonState.
        """

    def render_pipeline(self, vertex: Shader, fragment: Shader | None = None, *, vertex_buffers: Sequence[VertexLayout | DTypeLike] = (), targets: Sequence[ColorTarget | Format | str] | None = None, depth: DepthTarget | Format | str | None = None, topology: Topology | str = 'triangles', cull: Cull | str = 'none', front_clockwise: bool = False, samples: int = 1, alpha_to_coverage: bool = False) -> RenderPipeline:
        """
        A pipeline of two shaders from Library.shader. Needs Feature.raster.

        A dtype of records stands for its VertexLayout, and a format for its target. With a
        fragment shader, there is by default one target of rgba8_unorm.
        """

    def surface(self, *, xlib: tuple[int, int] | None = None, xcb: tuple[int, int] | None = None, wayland: tuple[int, int] | None = None, win32: int | None = None, vsync: bool = True) -> Surface:
        """
        A surface on the program's own window. Needs Feature.raster.

        `xlib` and `xcb` are the connection's address and the window's id, and `wayland` the
        addresses of the wl_display and the wl_surface. `win32` is an HWND.
        """

    def bottom_level(self, triangles: Triangles | Buffer | Sequence[Triangles | Buffer] = (), *, boxes: Boxes | Buffer | Sequence[Boxes | Buffer] = (), refittable: bool = False, label: str = '') -> BottomLevel:
        """
        A structure of triangles or of boxes, which Commands.build builds.

        It needs Feature.ray_tracing or Feature.ray_query. A Buffer stands for its geometry.
        """

    def top_level(self, instances: Sequence[Instance | BottomLevel], *, refittable: bool = False, label: str = '') -> TopLevel:
        """A structure of instances, which Commands.build builds."""

    def ray_pipeline(self, ray_generation: Shader, *, miss: Sequence[Shader] = (), hit_groups: Sequence[HitGroup | Shader] = (), callables: Sequence[Shader] = (), recursion: int = 1) -> Kernel:
        """
        A Kernel whose threads each run `ray_generation`. Needs Feature.ray_tracing.

        Its parameters are those of all the shaders, and one name is one argument. A Shader stands
        for the hit group that has it as its closest hit.
        """

    def commands(self) -> Commands:
        """An empty list, which is ordered against others by its data alone."""

    def stream(self, native: int | None = None) -> Stream:
        """A new stream, or one that borrows a CUstream of the primary context."""

    def default_stream(self) -> Stream:
        """The same timeline on every call."""

    def from_dlpack(self, tensor: object) -> Buffer:
        """
        A buffer on the memory of any array that has __dlpack__, without a copy.

        Work on it takes turns with the array's library. The array's memory
        is kept for as long as a handle or any work needs it.
        """

    def lend(self, *buffers: Buffer, stream: int | None = None) -> Loan:
        """
        Gives another library its turn at these buffers, after a submit with `overlap`.

        Its GPU stream (by default the legacy one), or on the CPU this thread, waits for
        the work submitted on them so far. After a `with` block, later work on them waits
        for all that the block put on the stream.
        """

class MemoryStats:
    """A device's use of memory, in bytes."""

    def __repr__(self) -> str: ...

    @property
    def active(self) -> int:
        """Held by buffers and by unsubmitted lists."""

    @property
    def peak(self) -> int:
        """The most that `active` has been since the last reset."""

    @property
    def cached(self) -> int:
        """Released, and kept for reuse."""

    @property
    def mapped(self) -> int:
        """Charged to mapped files."""

    @property
    def limit(self) -> int:
        """On active + mapped."""

    @property
    def cache_limit(self) -> int: ...

    @property
    def system_allocations(self) -> int:
        """How often memory was asked of the driver or the system."""

def allocation_size(bytes: int) -> int:
    """What a buffer of this size is charged."""

def mapping_size(bytes: int, byte_offset: int = 0) -> int:
    """What mapping this part of a file is charged."""

def page_size() -> int:
    """The host's, in bytes."""

def physical_memory() -> int:
    """The host's, in bytes."""

class Buffer:
    """A strided view of a device's memory. Views share the allocation."""

    @property
    def size(self) -> int:
        """Its number of elements."""

    @property
    def dtype(self) -> DType:
        """The type of its elements."""

    @property
    def type(self) -> numpy.dtype[Any] | None:
        """
        NumPy's dtype of its records, which is compared with a kernel's. None if it has none.
        """

    @property
    def element_bytes(self) -> int:
        """The size of one element."""

    @property
    def size_bytes(self) -> int:
        """The size of all its elements."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extent along each axis."""

    @property
    def ndim(self) -> int:
        """Its number of axes."""

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, where NumPy's are in bytes."""

    @property
    def offset(self) -> int:
        """Of its first element from the start of the allocation, in elements."""

    @property
    def dense(self) -> bool:
        """Whether it is row-major, without gaps."""

    @property
    def label(self) -> str:
        """Its name in errors and schedules."""

    @property
    def device(self) -> Device:
        """The device that made it."""

    def native(self) -> int:
        """
        The address of its first element, for native commands. Access there is not checked.
        """

    def unique(self) -> bool:
        """Whether no other view and no Program shares its memory."""

    def __repr__(self) -> str: ...

    def numpy(self) -> NDArray[Any]:
        """
        Waits for the work that writes this view, raises its error, and returns a copy.

        bf16 comes back as float32.
        """

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]: ...

    def item(self) -> Any:
        """
        As numpy(), but it returns the view's one element as Python's own number.
        """

    def write(self, values: ArrayLike) -> None:
        """
        Ordered like a submitted command. The values broadcast, and convert if they fit.
        """

    def read_bytes(self, to: bytes | bytearray | memoryview | NDArray[Any]) -> None:
        """As numpy(), into contiguous memory of the same size."""

    def write_bytes(self, data: bytes | bytearray | memoryview | NDArray[Any]) -> None:
        """As write(), from contiguous memory of the same size."""

    def map(self) -> NDArray[Any]:
        """
        A read-only array of the memory itself: shared memory, or what a host step declared.

        It never waits: it raises buffer_in_use if a write is pending. While the array or a
        view of it lives, work that conflicts with it is refused. bf16 shows as its bits.
        """

    def map_mut(self) -> NDArray[Any]:
        """As map(), but writable. It raises buffer_in_use if any use is pending."""

    def __getitem__(self, index: str | SupportsIndex | slice | types.EllipsisType | tuple[SupportsIndex | slice | types.EllipsisType | None, ...] | None) -> Buffer:
        """
        A view, by integers, slices, ... and None. One element is a view with no axes.

        A name gives that field of the records, and 'body.place' a field within a field.
        """

    def __setitem__(self, index: str | SupportsIndex | slice | types.EllipsisType | tuple[SupportsIndex | slice | types.EllipsisType | None, ...] | None, values: ArrayLike) -> None:
        """The same as self[index].write(values)."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Buffer]:
        """The views along its first axis."""

    def __bool__(self) -> bool: ...

    def __eq__(self, other: object | None) -> bool: ...

    @property
    def T(self) -> Buffer:
        """The view with its axes reversed."""

    def transpose(self, *axes: SupportsIndex | Sequence[SupportsIndex] | None) -> Buffer:
        """
        Axis i of the result is axis axes[i] of this view. Without axes, the same as T.
        """

    def reshape(self, *shape: SupportsIndex | Sequence[SupportsIndex]) -> Buffer:
        """
        The same elements in row-major order. One extent may be -1. It never copies: where
        NumPy would, it raises.
        """

    def broadcast(self, shape: SupportsIndex | Sequence[SupportsIndex]) -> Buffer:
        """As numpy.broadcast_to. The result can be read but not written."""

    def view(self, shape: SupportsIndex | Sequence[SupportsIndex], strides: SupportsIndex | Sequence[SupportsIndex], offset: int = 0) -> Buffer:
        """
        Any strides, in elements, between this view's lowest and highest element.
        """

    def reinterpret(self, dtype: DType | DTypeLike | plait._libraries.TorchDType) -> Buffer:
        """
        The same bytes as another type. A change of size rescales the last axis.
        """

    def __dlpack__(self, *, stream: int | None = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> Any:
        """
        A DLPack capsule of this view. The consumer's stream, or on the CPU this thread,
        waits for the work submitted on it so far.
        """

    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's device type and ordinal."""

    @property
    def read_only(self) -> bool:
        """Whether it is a view of a mapped file, or of a read-only array."""

class Parameter:
    """One parameter of a kernel."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def access(self) -> Access | None:
        """None for a value that is passed by copy."""

    @property
    def dtype(self) -> DType:
        """The scalar type, also of a vector; opaque for a struct."""

    @property
    def size(self) -> int:
        """The bytes of one element, or of the value."""

    @property
    def rank(self) -> int:
        """N of a Tensor<T, N>; otherwise 0."""

    @property
    def object(self) -> Literal['texture', 'sampler', 'structure'] | None:
        """What it takes, if that is neither a buffer nor a value."""

    @property
    def dimension(self) -> Dimension | None:
        """Of a texture; otherwise None."""

    @property
    def type(self) -> numpy.dtype[Any] | None:
        """
        NumPy's dtype of an element or of the value.

        It is None for bf16, an object, and a struct whose fields are not known.
        """

def reads(name: str, dtype: DType | DTypeLike | plait._libraries.TorchDType) -> Parameter:
    """Declares a buffer that a foreign kernel reads."""

def writes(name: str, dtype: DType | DTypeLike | plait._libraries.TorchDType) -> Parameter:
    """Declares a buffer that a foreign kernel writes, and may read."""

def value(name: str, dtype: DType | DTypeLike | plait._libraries.TorchDType) -> Parameter:
    """Declares a value that a foreign kernel takes by copy."""

class Arg:
    """A buffer marked by per_thread, accumulating or aliased."""

def per_thread(buffer: plait._libraries.Array | Texture | Arg) -> Arg:
    """The dispatch is refused unless it has one element a thread."""

def accumulating(buffer: plait._libraries.Array | Texture | Arg) -> Arg:
    """The kernel changes it only by atomics that commute."""

def aliased(buffer: plait._libraries.Array | Texture | Arg) -> Arg:
    """It may partly overlap another argument; the kernel copes."""

def indirect(counts: Buffer, at_most: Grid) -> Grid:
    """
    Three u32 group counts that the device reads when the dispatch runs, clamped to `at_most`.
    """

class MlpLayer:
    """The argument for an MlpLayer<T, Inputs, Outputs>."""

    @property
    def dtype(self) -> DType: ...

    @property
    def inputs(self) -> int: ...

    @property
    def outputs(self) -> int: ...

class Kernel:
    """Code that one device can run."""

    def __call__(self, grid: Grid, /, *args: object, **kwargs: object) -> None:
        """
        Runs it at once, with the arguments of Commands.dispatch.

        On another library's arrays it is ordered as one of that library's own calls.
        """

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> list[Parameter]: ...

    @property
    def group_size(self) -> tuple[int, ...]: ...

    def __repr__(self) -> str: ...

class Shader:
    """An entry point that is one part of a pipeline."""

    @property
    def name(self) -> str: ...

    @property
    def stage(self) -> Stage: ...

    @property
    def parameters(self) -> list[Parameter]: ...

class Library:
    """The entry points of one Slang source or bundle."""

    def names(self, stage: Stage | str = 'compute') -> list[str]:
        """The names of its compute kernels, or of another stage's shaders."""

    def shader(self, name: str, constants: Mapping[str, bool | int | float] | None = None) -> Shader:
        """As `kernel`, for an entry point of a draw or of rays."""

    def kernel(self, name: str, constants: Mapping[str, bool | int | float] | None = None) -> Kernel:
        """
        Compiles one entry point, or finds it in the cache.

        `name` may carry type arguments: 'add<half>'. `constants` are the values of its
        `extern static const` variables.
        """

    def function(self, name: str, constants: Mapping[str, bool | int | float] | None = None) -> Function:
        """
        A plain function of the source. `name` and `constants` are as for `kernel`.
        """

class BundledEntryPoint:
    """One specialisation that a bundle holds."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def constants(self) -> Mapping[str, bool | int | float]: ...

    @property
    def stage(self) -> Stage: ...

    @property
    def targets(self) -> list[str]:
        """Those that it has code for."""

class Bundle:
    """Kernels compiled ahead of time."""

    @property
    def bytes(self) -> bytes:
        """What Device.load takes, as it is or from a file."""

    @property
    def sources(self) -> list[pathlib.Path]:
        """The file, and all that it imports or includes."""

    @property
    def omissions(self) -> list[str]:
        """What the defaults left out, and why."""

    @property
    def entry_points(self) -> list[BundledEntryPoint]: ...

def compile_bundle(source: str | os.PathLike[str], *, targets: Sequence[str] = (), kernels: Iterable[str | tuple[str, Mapping[str, bool | int | float]]] = (), include_dirs: Sequence[str | os.PathLike[str]] = (), defines: Mapping[str, str | bool | int | float] | None = None, fast_math: bool = False, bounds: str = 'report') -> Bundle:
    """
    Compiles a .slang file ahead of time. It needs no device.

    `targets` are such as 'cpu', 'ptx', 'spirv', 'wgsl' and 'sm_90'; by default the first four.
    `kernels` are names, or pairs of a name and constants; by default all that need neither.
    The other options are those of Device.compile.
    """

class Submission:
    """Submitted work. Dropping it does not wait."""

    def done(self) -> bool:
        """Whether it has finished, well or not."""

    def wait(self, timeout: float | None = None) -> bool:
        """
        Waits for it and its callbacks, and raises its error. False if the seconds ran out.
        """

    def then(self, callback: Callable[[plait._error.Error | None], object]) -> None:
        """
        Calls `callback` once, with the Error or None: on one of Plait's threads, or here if
        the work has finished. It may call anything that does not wait.
        """

    def __await__(self) -> Generator[Any, None, None]:
        """Waits in asyncio, and raises its error."""

class Event:
    """A 64-bit counter that only rises, for the host and for any device."""

    @property
    def value(self) -> int:
        """The counter now."""

    def signal(self, value: int) -> None:
        """Raises the counter, unless it is there already."""

    def wait(self, value: int, timeout: float | None = None) -> bool:
        """
        Waits for the counter to reach `value`. False if the seconds ran out.

        Raises the error of a list that failed before it could signal.
        """

class Dependency:
    """Why one command of a list runs after another."""

    def __repr__(self) -> str: ...

    @property
    def before(self) -> int:
        """The earlier command's index."""

    @property
    def after(self) -> int:
        """The later command's index."""

    @property
    def hazard(self) -> Hazard: ...

    @property
    def buffer(self) -> str:
        """Its label."""

    @property
    def first_byte(self) -> int:
        """Of the allocation: where what they share starts."""

    @property
    def last_byte(self) -> int:
        """One past its end."""

class Launch:
    """What an optimised Program hands to the device as one."""

    def __repr__(self) -> str: ...

    @property
    def commands(self) -> list[int]:
        """The indices of those that it holds."""

    @property
    def name(self) -> str:
        """Of a fused kernel; else empty."""

    @property
    def reason(self) -> str:
        """Why it was not joined with more, or empty."""

class Schedule:
    """The order that Plait derived for a list. A notebook draws it."""

    def __repr__(self) -> str: ...

    @property
    def commands(self) -> int:
        """How many do something."""

    @property
    def barriers(self) -> int:
        """One fewer than the longest chain has commands."""

    @property
    def launches(self) -> list[Launch]:
        """Of a Program after `optimize`; else there are none."""

    def dependencies(self, limit: int = 100000) -> list[Dependency]:
        """The first `limit` direct dependencies, ordered by the later command."""

    def explain(self) -> str:
        """Each dependency, as a line of text."""

    def dot(self) -> str:
        """The same as a Graphviz graph."""

    def _repr_svg_(self) -> str:
        """The same as a picture."""

class ProfileRow:
    """All calls of one kernel. Times are in seconds."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str:
        """A kernel's, or 'copy', 'fill' and so on."""

    @property
    def groups(self) -> tuple[int, ...]:
        """Of a dispatch, if rows are split by grid."""

    @property
    def calls(self) -> int: ...

    @property
    def total(self) -> float: ...

    @property
    def critical(self) -> float:
        """The part of `total` that is on the critical path."""

    @property
    def bytes(self) -> int:
        """Of the views that all its calls declared."""

    @property
    def mean(self) -> float: ...

    @property
    def bytes_per_second(self) -> float: ...

class Profile:
    """What a device has spent its time on, in seconds."""

    def __repr__(self) -> str: ...

    @property
    def device(self) -> str: ...

    @property
    def rows(self) -> list[ProfileRow]:
        """The largest total first."""

    @property
    def submissions(self) -> int: ...

    @property
    def elapsed(self) -> float:
        """From the first command's start to the last one's end."""

    @property
    def busy(self) -> float:
        """While at least one command ran."""

    @property
    def total(self) -> float:
        """Of all rows."""

    @property
    def critical_path(self) -> float:
        """The slowest chain of each submission, summed."""

    @property
    def overlap(self) -> float:
        """How many commands ran at once while any did."""

    def table(self) -> str:
        """All of it as text."""

def profile(device: Device, *, by_grid: bool = False) -> Profile:
    """
    The finished work of a device that was opened with profile=True. It never waits.
    """

def reset_profile(device: Device) -> None:
    """Forgets all that has been submitted so far, in the trace too."""

def write_trace(device: Device, path: str | os.PathLike[str]) -> None:
    """Writes the same work as a trace that Perfetto opens."""

class Use:
    """A buffer that a host step or a native command is handed."""

    @property
    def buffer(self) -> Buffer: ...

    @property
    def access(self) -> Access: ...

class Commands:
    """
    Work being recorded, by one thread at a time. A call that raises records nothing.

    Results are as if its commands ran one after another. A `with` block submits it.
    """

    def dispatch(self, kernel: Kernel, grid: Grid, /, *args: object, **kwargs: object) -> int:
        """
        Records a call of the kernel, and returns the command's index.

        Arguments follow the kernel's parameters, by position or by name. A buffer may be
        another library's array on this device. Numbers convert if they fit.
        A vector or matrix is a sequence or an array. A struct is a dict, a dataclass,
        a NumPy record, a ctypes structure or bytes.
        """

    @overload
    def copy(self, source: plait._libraries.Array, to: plait._libraries.Array) -> None:
        """
        Copies between views of one type and shape. One may belong to another device.
        """

    @overload
    def copy(self, source: Buffer, to: Texture, region: Sequence[SupportsIndex] | None = None) -> None:
        """Copies packed texels from a dense view of any type."""

    @overload
    def copy(self, source: Texture, to: Buffer, region: Sequence[SupportsIndex] | None = None) -> None:
        """Copies texels, packed, to a dense view of any type."""

    @overload
    def copy(self, source: Texture, to: Texture, region: Sequence[SupportsIndex] | None = None, at: Sequence[SupportsIndex] = (0, 0)) -> None:
        """Copies between textures of one format. A region lands at `at`."""

    def fill(self, to: plait._libraries.Array, value: ArrayLike) -> None:
        """Sets every element. The value converts if it fits."""

    @overload
    def upload(self, values: ArrayLike, to: plait._libraries.Array) -> None:
        """Records Buffer.write. The values are copied before this returns."""

    @overload
    def upload(self, values: ArrayLike, to: Texture, region: Sequence[SupportsIndex] | None = None) -> None:
        """Records Texture.write."""

    def temporary(self, dtype: DType | DTypeLike | plait._libraries.TorchDType, shape: SupportsIndex | Sequence[SupportsIndex]) -> Buffer:
        """
        Unzeroed scratch for this list alone. Those whose uses do not overlap share memory.
        """

    def host(self, uses: Sequence[tuple[Buffer, Access]], step: Callable[[list[Use]], object]) -> None:
        """
        Calls step(uses) on one of Plait's threads at every submission, ordered by its uses.

        It may map the buffers that it is handed, and must not wait. An exception fails the list.
        """

    def native(self, uses: Sequence[tuple[Buffer, Access]], enqueue: Callable[[int, list[Use]], object], capturable: bool = False) -> None:
        """
        Calls enqueue(stream, uses) at every submission, to put a library's work on the stream.

        A capturable one may instead be captured into the list's graph.
        """

    def wait(self, event: Event, value: int) -> None:
        """Holds what is recorded after this until the event reaches `value`."""

    def signal(self, event: Event, value: int) -> None:
        """Raises the event once what was recorded before has finished."""

    def repeat_while(self, condition: Buffer, at_most: int) -> Body:
        """
        A `with` block whose commands are recorded once, and repeat on the device.

        `condition` is a view of one element. The loop ends once that is zero before a turn, or
        after `at_most` turns.
        """

    def when(self, condition: Buffer) -> Body:
        """
        A `with` block whose commands run only if this view of one element is not zero then.
        """

    def generate_mips(self, texture: Texture) -> None:
        """
        Makes each level but the first from the one before, by a linear filter.
        """

    def render(self, color: Texture | ColorAttachment | Sequence[Texture | ColorAttachment] = (), *, clear: Sequence[float] | NDArray[Any] | None = None, depth: Texture | None = None, clear_depth: float | None = None, clear_stencil: int | None = None) -> RenderPass:
        """
        A `with` block whose draws are recorded as one command. Needs Feature.raster.

        An attachment is one level of one layer, and keeps its contents unless it is cleared.
        `clear` is (red, green, blue, alpha), for each colour that has none of its own.
        """

    def build(self, structure: BottomLevel | TopLevel) -> None:
        """Builds it from what its buffers and bottom levels hold at this point."""

    def refit(self, structure: BottomLevel | TopLevel) -> None:
        """Adapts a built, refittable structure to what has moved."""

    @property
    def size(self) -> int:
        """How many commands it has."""

    @property
    def device(self) -> Device:
        """The device that it runs on."""

    def schedule(self) -> Schedule:
        """The order that Plait derives for what is recorded so far."""

    def submit(self, *, overlap: bool = False) -> Submission:
        """
        Starts the work, and leaves the list empty. If it raises, the list is kept.

        Work on arrays that other libraries share takes turns with those, unless `overlap`.
        """

    def discard(self) -> None:
        """Drops the commands on purpose, and leaves the list empty."""

    def enqueue(self, *, overlap: bool = False) -> Deferred:
        """
        Takes the list's place in the order now, and runs it once the result is committed.
        """

    def finish(self) -> Program:
        """Makes a Program of the list, and leaves it empty."""

    def __enter__(self) -> Commands: ...

    def __exit__(self, type: object | None, value: object | None, traceback: object | None) -> None:
        """Submits what is recorded, or after an exception discards it."""

    def call(self, function: Function, /, *args: object, out: object = None, **kwargs: object) -> Any:
        """
        Records a call of the function, and returns the arrays that will hold its results.
        """

class Body:
    """The `with` block of Commands.repeat_while or Commands.when."""

    def __enter__(self) -> int:
        """Returns the loop's index, for Program.set."""

    def __exit__(self, type: object | None, value: object | None, traceback: object | None) -> None:
        """
        Ends the body, or after an exception forgets the loop with its commands.
        """

class FormatSupport:
    """What one device can do with a format."""

    def __repr__(self) -> str: ...

    @property
    def sampled(self) -> bool:
        """Without this, there are no such textures."""

    @property
    def filtered(self) -> bool: ...

    @property
    def storage(self) -> bool: ...

    @property
    def rendered(self) -> bool: ...

    @property
    def blended(self) -> bool: ...

    @property
    def vertex(self) -> bool: ...

    @property
    def sample_counts(self) -> int:
        """The sum of those that it can have."""

class Texture:
    """
    Some mip levels and layers of a texture. Views share the texture.

    A notebook shows it as a Picture.
    """

    @property
    def format(self) -> Format: ...

    @property
    def dimension(self) -> Dimension: ...

    @property
    def width(self) -> int:
        """Of its largest level, like height and depth."""

    @property
    def height(self) -> int: ...

    @property
    def depth(self) -> int: ...

    @property
    def layer_count(self) -> int: ...

    @property
    def mip_count(self) -> int: ...

    @property
    def samples(self) -> int: ...

    @property
    def size_bytes(self) -> int:
        """Of all its levels and layers, packed."""

    @property
    def label(self) -> str: ...

    @property
    def device(self) -> Device: ...

    def mip(self, level: int) -> Texture:
        """A view of one level, counted from its own first."""

    def mips(self, first: int, count: int) -> Texture:
        """A view of some levels."""

    def layer(self, index: int) -> Texture:
        """A view of one layer, as a 2D texture."""

    def layers(self, first: int, count: int) -> Texture:
        """
        A view of some layers: a 2D array, or cubes if it has a cube texture's whole ones.
        """

    def handle(self) -> bytes:
        """
        The 8 bytes of a `Texture2D.Handle` and its kin. Needs Feature.bindless.
        """

    def numpy(self, region: Sequence[SupportsIndex] | None = None) -> NDArray[Any]:
        """
        Waits for the work that writes its largest level, and returns a copy of that.

        The shape is (height, width), after an axis of layers or slices unless it is d2, and
        before one of channels if it has several. A region is (x, y, width, height), and in
        a 3D texture also z and depth.
        """

    def __array__(self, dtype: DType | DTypeLike | plait._libraries.TorchDType | None = None, copy: bool | None = None) -> NDArray[Any]: ...

    def write(self, values: ArrayLike, region: Sequence[SupportsIndex] | None = None) -> None:
        """
        Sets a view of one level, ordered like a submitted command.

        The values broadcast to the shape of numpy(), and convert if they fit.
        """

    def read_bytes(self, to: bytes | bytearray | memoryview | NDArray[Any], region: Sequence[SupportsIndex] | None = None) -> None:
        """Reads all its levels, packed, into contiguous memory."""

    def write_bytes(self, data: bytes | bytearray | memoryview | NDArray[Any], region: Sequence[SupportsIndex] | None = None) -> None:
        """Writes all its levels, packed, from contiguous memory."""

    def _repr_png_(self) -> bytes | None: ...

    def __repr__(self) -> str: ...

class Sampler:
    """How a shader filters and wraps a texture."""

    def handle(self) -> bytes:
        """The 8 bytes of a `SamplerState.Handle`. Needs Feature.bindless."""

class VertexLayout:
    """What one vertex buffer holds."""

    @overload
    def __init__(self, stride: int, attributes: Sequence[tuple[str, Format | str, int]], *, per_instance: bool = False) -> None:
        """
        An attribute is the name or semantic of a shader's input, a format and an offset.
        """

    @overload
    def __init__(self, dtype: DType | DTypeLike | plait._libraries.TorchDType, *, per_instance: bool = False) -> None:
        """
        An attribute for each field of the records, in the format that Device.texture_from takes.
        """

class Blend:
    """How a fragment's colour joins the target's."""

    def __init__(self, color: Sequence[BlendFactor | BlendOp | str], alpha: Sequence[BlendFactor | BlendOp | str] | None = None) -> None:
        """
        Each is the source's factor, the target's, and an operation, by default 'add'.

        Without its own, alpha has the colour's.
        """

class ColorTarget:
    """One colour output of a render pipeline."""

    def __init__(self, format: Format | str = 'rgba8_unorm', *, blend: Blend | Literal['alpha', 'premultiplied', 'additive'] | None = None, write_mask: int = 15) -> None:
        """In `write_mask`, red is bit 0 and alpha bit 3."""

class Stencil:
    """A stencil test, and what follows from it."""

    def __init__(self, compare: Compare | str = 'always', *, pass_: StencilOp | str = 'keep', fail: StencilOp | str = 'keep', depth_fail: StencilOp | str = 'keep') -> None: ...

class DepthTarget:
    """A render pipeline's depth and stencil tests."""

    def __init__(self, format: Format | str = 'depth32_float', *, compare: Compare | str = 'less', write: bool = True, bias: int = 0, slope_bias: float = 0.0, stencil: Stencil | None = None, back_stencil: Stencil | None = None, stencil_read_mask: int = 255, stencil_write_mask: int = 255) -> None:
        """Without `back_stencil`, back faces have `stencil` too."""

class RenderPipeline:
    """Shaders, and how their draws are made."""

    @property
    def name(self) -> str:
        """Of its shaders: 'vs+fs'."""

    @property
    def parameters(self) -> list[Parameter]:
        """
        The vertex shader's, then the fragment shader's. Those of one name are one parameter.
        """

    def __repr__(self) -> str: ...

class ColorAttachment:
    """A texture that a pass draws to, with options of its own."""

    def __init__(self, texture: Texture, *, clear: Sequence[float] | NDArray[Any] | None = None, resolve: Texture | None = None) -> None:
        """
        `resolve` gets the mean of a multisampled texture's samples after the pass.
        """

class Draw:
    """What one draw covers."""

    def __init__(self, count: int | None = None, *, indices: Buffer | None = None, instances: int = 1, first: int = 0, base_vertex: int = 0, first_instance: int = 0, indirect: Buffer | None = None) -> None:
        """
        `count` vertices, or u16 or u32 `indices`: by default all from `first`.

        In place of the numbers, `indirect` has four u32 for each draw: count, instances, first
        and first_instance. With indices it has five, base_vertex being the fourth.
        """

class RenderPass:
    """
    The `with` block of Commands.render, during which the list itself refuses to be used.
    """

    def draw(self, pipeline: RenderPipeline, what: SupportsIndex | Draw, /, *args: object, **kwargs: object) -> int:
        """
        Records a draw of so many vertices, or as a Draw says, and returns its index in the pass.

        The arguments are a Buffer for each vertex layout, and then those of the pipeline's
        parameters, as in Commands.dispatch.
        """

    def __enter__(self) -> RenderPass: ...

    def __exit__(self, type: object | None, value: object | None, traceback: object | None) -> None:
        """Records the pass as one command, or after an exception nothing."""

    @property
    def index(self) -> int:
        """Its command's, for Program.set."""

    def viewport(self, x: float, y: float, width: float, height: float, min_depth: float = 0.0, max_depth: float = 1.0) -> None:
        """For the draws that follow, in pixels within the attachments."""

    def scissor(self, x: int, y: int, width: int, height: int) -> None:
        """For the draws that follow. It is cut to the attachments."""

    def stencil_reference(self, value: int) -> None:
        """For the draws that follow; at first 0."""

    def blend_constant(self, color: Sequence[float] | NDArray[Any]) -> None:
        """For the draws that follow; at first zeroes."""

class Surface:
    """A window that shows textures. Drop it before the window is destroyed."""

    def present(self, frame: Texture) -> bool:
        """
        Shows the frame, stretched, after the work that has been submitted to write it.

        It waits for the frame before. False, and nothing is shown, while the window is minimised.
        """

    def size(self) -> tuple[int, int]:
        """The window's width and height: zeroes while it is minimised."""

    def resize(self, width: int, height: int) -> None:
        """Passes on the size that the toolkit reports. A zero means minimised."""

    def set_vsync(self, vsync: bool) -> None:
        """Whether `present` waits for the display."""

class BottomLevel:
    """Triangles or boxes, in their own space."""

class TopLevel:
    """Instances of bottom levels, for a RaytracingAccelerationStructure."""

    @property
    def transforms(self) -> Buffer:
        """
        Of shape (instances, 3, 4). Write it, and refit or build, to move them.
        """

class Triangles:
    """One geometry of a bottom level."""

    def __init__(self, vertices: Buffer, indices: Buffer | None = None, *, opaque: bool = True) -> None:
        """
        Each vertex begins with three floats. The indices are dense u16 or u32, and are not
        checked. Without them, every three vertices are a triangle.
        """

class Boxes:
    """One geometry of a bottom level, for intersection shaders."""

    def __init__(self, bounds: Buffer, *, opaque: bool = True) -> None:
        """Each box begins with six floats: the lower corner and the upper."""

class Instance:
    """A bottom level's place in a top level."""

    def __init__(self, geometry: BottomLevel, transform: ArrayLike | None = None, *, mask: int = 255, id: int = 0, hit_group: int = 0) -> None:
        """`transform` is three rows of four, with the translation last in each."""

class HitGroup:
    """The shaders that a ray's hit may run."""

    def __init__(self, closest_hit: Shader | None = None, *, any_hit: Shader | None = None, intersection: Shader | None = None) -> None:
        """It is for boxes if it has an intersection shader."""

class Program:
    """A list that is lowered once, and submitted any number of times."""

    def submit(self, *, overlap: bool = False) -> Submission:
        """
        Starts it with the arguments as they are now, also while it is still running.
        """

    def rebind(self, replacements: Sequence[tuple[Buffer, Buffer]]) -> None:
        """
        Replaces each first by its second, all at once. Views of a first follow it.
        """

    def rebind_textures(self, replacements: Sequence[tuple[Texture, Texture]]) -> None:
        """As `rebind`, for textures and attachments."""

    @overload
    def set(self, command: int, parameter: str, value: object) -> None:
        """
        Changes an argument. `command` is what Commands.dispatch returned, or a pass's index.
        """

    @overload
    def set(self, command: int, draw: int | None, parameter: str, value: object) -> None:
        """
        Changes an argument of one draw of a pass. `draw` is what RenderPass.draw returned.
        """

    @overload
    def set(self, command: int, grid: Grid) -> None:
        """Changes a dispatch's grid."""

    def optimize(self) -> None:
        """Waits until it is fused, which otherwise happens in the background."""

    def schedule(self) -> Schedule:
        """The order that Plait derived for it."""

class Deferred:
    """A place in the order whose work is held. Dropping it commits."""

    def commit(self) -> Submission:
        """
        Releases the work, from any thread. A second call returns the same submission.
        """

class Stream:
    """
    A timeline: each of its lists starts after the one before has finished.
    """

    def commands(self) -> Commands:
        """An empty list on this stream."""

    def scope(self) -> Commands:
        """
        The same, but its `with` block also waits for the stream, even after an exception.
        """

    def synchronize(self) -> None:
        """Waits for its lists, and raises an error that nobody has seen."""

    def native(self) -> int:
        """
        A CUstream or a hipStream_t, or 0 on the CPU. Needs Feature.native_interop.
        """

class FunctionParameter:
    """A parameter or a result of a Function."""

    def __repr__(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def number(self) -> DType:
        """The type of its numbers; opaque if they differ."""

    @property
    def lanes(self) -> tuple[int, ...]:
        """The last axes that one element takes in an array of those numbers."""

    @property
    def type(self) -> numpy.dtype[Any] | None:
        """
        NumPy's dtype of a struct, an array, a vector or a matrix; otherwise None.
        """

    @property
    def whole(self) -> bool:
        """
        It is a buffer or a tensor, so each element's call gets all of the array.
        """

    @property
    def written(self) -> bool: ...

    @property
    def differentiable(self) -> bool: ...

class Indices:
    """For a Function: an array in which each element holds its own indices."""

    def __init__(self, shape: SupportsIndex | Sequence[SupportsIndex]) -> None: ...

    def __repr__(self) -> str: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

class Function:
    """A Slang function that is applied to arrays."""

    def __call__(self, /, *args: object, out: object = None, **kwargs: object) -> Any:
        """
        Applies it to each element, at once. The arrays broadcast, and other arguments are
        values. Returns its result, or a tuple of several, as arrays of the caller's kind.
        """

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> Device: ...

    @property
    def parameters(self) -> list[FunctionParameter]:
        """All but those that are `out`."""

    @property
    def results(self) -> list[FunctionParameter]:
        """What it returns, and then its `out` parameters."""

    @property
    def differentiable(self) -> bool: ...

    def on(self, device: Device) -> Function:
        """The same function for another device."""

    def gradients(self, arguments: Sequence[object], result_gradients: Sequence[object], *, wanted: Sequence[bool] | None = None, commands: Commands | None = None) -> tuple[Any, ...]:
        """
        The gradient of each argument, given that of each result. None stands for zero.

        Each is summed over the axes along which its argument was broadcast. It is None where
        `wanted` is false, by default for values. With `commands` the work is recorded.
        """

    def __repr__(self) -> str: ...

class Loan:
    """
    What Device.lend returns. The end of its `with` block takes the buffers back.
    """

    def __enter__(self) -> None: ...

    def __exit__(self, *exception: object) -> None: ...
