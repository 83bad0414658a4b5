// The C API, for C99 and for bindings in other languages. It follows the C++ API, whose rules hold
// here too; docs/c.md has the differences.
//
// - Errors: A call that fails returns its status, leaves a message for plait_last_error, and sets
//   the handle that it was to return to null. It changes nothing else.
// - Ownership: Release each handle that a call returns, once, with plait_release: in any order, at
//   any time and on any thread. What you pass in is only borrowed until the call returns. A string
//   that you get lasts as long as the handle that it came from.
// - Pointers: None may be null, unless it is said to be optional or its count is 0. Strings are
//   UTF-8 and end in a zero byte.
// - Structs: Set `struct_size` to the struct's size, and zero the rest: zero is every default.
//   Structs that have it may grow at their end. The others never change.
// - Threads: Any handle may be used from any thread, but a list from one at a time.
#ifndef PLAIT_PLAIT_H_
#define PLAIT_PLAIT_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct plait_device_list plait_device_list;
typedef struct plait_device plait_device;
typedef struct plait_buffer plait_buffer;
typedef struct plait_mapping plait_mapping;
typedef struct plait_library plait_library;
typedef struct plait_kernel plait_kernel;
typedef struct plait_type plait_type;
typedef struct plait_commands plait_commands;
typedef struct plait_program plait_program;
typedef struct plait_submission plait_submission;
typedef struct plait_event plait_event;

#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

// ---- Errors and ownership

/// Later releases may add more, so take any other value as a failure.
typedef int32_t plait_status;
enum {
  PLAIT_OK = 0,
  PLAIT_TIMED_OUT = 1,
  PLAIT_NO_DEVICE = 2,
  PLAIT_BACKEND_NOT_COMPILED = 3,
  PLAIT_BACKEND_UNAVAILABLE = 4,
  PLAIT_DEVICE_LOST = 5,
  PLAIT_WRONG_DEVICE = 6,
  PLAIT_UNSUPPORTED = 7,
  PLAIT_INVALID_ARGUMENT = 8,
  PLAIT_BUFFER_IN_USE = 9,
  PLAIT_READ_ONLY = 10,
  PLAIT_OUT_OF_MEMORY = 11,
  PLAIT_MISSING_KERNEL = 12,
  PLAIT_COMPILE_FAILED = 13,
  PLAIT_OUT_OF_BOUNDS = 14,
  PLAIT_EXECUTION_FAILED = 15,
  PLAIT_SURFACE_LOST = 16,
  PLAIT_IO = 17
};

/// "MAJOR.MINOR.PATCH". It lasts for ever, as does a status's name.
const char* plait_version(void);
/// "ok", "invalid_argument" and so on, or "unknown".
const char* plait_status_name(plait_status status);
/// The message of this thread's last failure, or "". It lasts until this thread's next failure.
const char* plait_last_error(void);
/// Makes the optional `message` this thread's last error, and returns `status`. For host steps.
plait_status plait_fail(plait_status status, const char* message);

/// Takes a handle of any type, or null. It cancels no work: work holds what it uses.
void plait_release(void* handle);

/// Says that Plait has no more use for the `user` that came with it. It is optional, and is called
/// exactly once, on any thread, also if the call that it was passed to fails. It must not wait.
typedef void (*plait_drop_fn)(void* user);

// ---- Devices

typedef struct plait_device_options {
  uint32_t struct_size;
  uint32_t checked;          ///< 1 for checked mode.
  const char* capabilities;  ///< Optional: the only ones to use, as in PLAIT_CAPABILITIES.
} plait_device_options;

typedef struct plait_device_info {
  uint32_t struct_size;
  uint32_t software;  ///< 1 for a GPU that is emulated on the CPU.
  const char* id;     ///< "cuda:0"; what plait_device_open takes.
  const char* backend;
  const char* adapter;
  uint64_t memory;  ///< Zero if the back end cannot tell.
  uint64_t max_buffer_bytes;
  uint64_t max_binding_bytes;
  uint64_t max_group_threads;
  uint64_t subgroup_size;
} plait_device_info;

/// Bytes, except for the last.
typedef struct plait_memory_stats {
  uint32_t struct_size;
  uint32_t reserved;
  uint64_t active;
  uint64_t peak;
  uint64_t cached;
  uint64_t mapped;
  uint64_t limit;
  uint64_t cache_limit;
  uint64_t system_allocations;
} plait_memory_stats;

/// Every device that can be opened, best first.
plait_status plait_devices(uint64_t* count, plait_device_list** list);
plait_status plait_device_list_get(const plait_device_list* list, uint64_t index,
                                   plait_device_info* info);

/// `id` is "auto", "vulkan" or "vulkan:1". `options` is optional.
plait_status plait_device_open(const char* id, const plait_device_options* options,
                               plait_device** device);
plait_status plait_device_get_info(const plait_device* device, plait_device_info* info);
/// `feature` is a name such as "float64" or "native_interop". The answer is 0 or 1.
plait_status plait_device_supports(const plait_device* device, const char* feature,
                                   uint32_t* supported);
/// Waits for everything submitted so far, and returns an error that nobody has seen yet.
plait_status plait_device_synchronize(const plait_device* device);

plait_status plait_device_memory(const plait_device* device, plait_memory_stats* stats);
plait_status plait_device_set_memory_limit(const plait_device* device, uint64_t bytes);
plait_status plait_device_set_cache_limit(const plait_device* device, uint64_t bytes);
plait_status plait_device_trim(const plait_device* device);

// ---- Buffers. Shapes, strides and offsets count elements, and every `size` counts bytes.

typedef int32_t plait_dtype;
enum {
  PLAIT_DTYPE_OPAQUE = 0,  ///< In a buffer, bytes that a kernel may take as structs or vectors.
  PLAIT_DTYPE_BOOL = 1,
  PLAIT_DTYPE_I8 = 2,
  PLAIT_DTYPE_U8 = 3,
  PLAIT_DTYPE_I16 = 4,
  PLAIT_DTYPE_U16 = 5,
  PLAIT_DTYPE_I32 = 6,
  PLAIT_DTYPE_U32 = 7,
  PLAIT_DTYPE_I64 = 8,
  PLAIT_DTYPE_U64 = 9,
  PLAIT_DTYPE_F16 = 10,
  PLAIT_DTYPE_BF16 = 11,
  PLAIT_DTYPE_F32 = 12,
  PLAIT_DTYPE_F64 = 13
};

typedef int32_t plait_access;
enum {
  PLAIT_ACCESS_READ = 0,
  PLAIT_ACCESS_WRITE = 1,      ///< It may read too.
  PLAIT_ACCESS_ACCUMULATE = 2  ///< By atomics that commute. Only for uses.
};

enum { PLAIT_MEMORY_DEVICE = 0, PLAIT_MEMORY_SHARED = 1 };

typedef struct plait_buffer_options {
  uint32_t struct_size;
  int32_t memory;     ///< PLAIT_MEMORY_SHARED can be mapped.
  const char* label;  ///< Optional. It names the buffer in errors and schedules.
  uint32_t unzeroed;  ///< 1 saves the fill with zeros.
  uint32_t reserved;
} plait_buffer_options;

typedef struct plait_buffer_info {
  uint32_t struct_size;
  plait_dtype dtype;
  uint32_t rank;
  uint32_t dense;  ///< 1 if it is row-major, without gaps.
  uint64_t count;  ///< Of elements.
  uint64_t element_bytes;
  int64_t offset;  ///< Of the first element, from the start of the allocation.
  int64_t shape[8];
  int64_t strides[8];
  uint32_t read_only;
  uint32_t reserved;
} plait_buffer_info;

/// A shape has up to 8 axes. `options` is optional.
plait_status plait_device_buffer(const plait_device* device, plait_dtype dtype,
                                 const int64_t* shape, uint32_t rank,
                                 const plait_buffer_options* options, plait_buffer** buffer);
/// Memory that someone else allocated, on a device with "native_interop". `drop` is called once no
/// handle and no work needs it. PLAIT_ACCESS_READ makes it read-only.
plait_status plait_device_import(const plait_device* device, void* native, plait_access access,
                                 plait_dtype dtype, const int64_t* shape, uint32_t rank, void* user,
                                 plait_drop_fn drop, plait_buffer** buffer);
/// Read-only. A `count` of -1 takes the rest of the file.
plait_status plait_device_map_file(const plait_device* device, const char* path, plait_dtype dtype,
                                   uint64_t byte_offset, int64_t count, plait_buffer** buffer);

plait_status plait_buffer_get_info(const plait_buffer* buffer, plait_buffer_info* info);
/// The device's address of the first element, on a device with "native_interop".
plait_status plait_buffer_native(const plait_buffer* buffer, void** native);

// A view shares its buffer's memory, and keeps it alive.
plait_status plait_buffer_slice(const plait_buffer* buffer, uint64_t first, uint64_t count,
                                plait_buffer** view);
plait_status plait_buffer_subview(const plait_buffer* buffer, const int64_t* origin,
                                  const int64_t* shape, uint32_t rank, plait_buffer** view);
plait_status plait_buffer_reshape(const plait_buffer* buffer, const int64_t* shape, uint32_t rank,
                                  plait_buffer** view);
plait_status plait_buffer_transpose(const plait_buffer* buffer, const int64_t* axes, uint32_t rank,
                                    plait_buffer** view);
plait_status plait_buffer_broadcast(const plait_buffer* buffer, const int64_t* shape, uint32_t rank,
                                    plait_buffer** view);
plait_status plait_buffer_view(const plait_buffer* buffer, const int64_t* shape,
                               const int64_t* strides, uint32_t rank, int64_t offset,
                               plait_buffer** view);
plait_status plait_buffer_reinterpret(const plait_buffer* buffer, plait_dtype dtype,
                                      plait_buffer** view);

/// Waits for the work that writes this view, and returns its error. Packed in row-major order.
plait_status plait_buffer_read(const plait_buffer* buffer, void* to, uint64_t size);
/// Ordered like a submitted command.
plait_status plait_buffer_write(const plait_buffer* buffer, const void* from, uint64_t size);
/// For dense views of shared memory, or in a host step of what it declared. It never waits.
/// `data` lasts, and conflicting work is refused, until the mapping is released.
plait_status plait_buffer_map(const plait_buffer* buffer, plait_access access, void** data,
                              plait_mapping** mapping);

// ---- Kernels

enum {
  PLAIT_ARG_BUFFER = 0,   ///< `buffer`, with its `marks`.
  PLAIT_ARG_INTEGER = 1,  ///< `integer`. It converts to any scalar type that it fits, bool too.
  PLAIT_ARG_REAL = 2,     ///< `real`, likewise.
  PLAIT_ARG_BYTES = 3,    ///< `size` `bytes`: any value, of exactly the parameter's size.
  PLAIT_ARG_UNSIGNED = 4  ///< `integer`, taken as a uint64_t.
};

enum { PLAIT_MARK_PER_THREAD = 1, PLAIT_MARK_ACCUMULATING = 2, PLAIT_MARK_ALIASED = 4 };

/// An argument of a kernel, or the value of a constant. Fields of other kinds are not read.
typedef struct plait_arg {
  int32_t kind;
  uint32_t marks;
  const char* name;  ///< Null for an argument that goes by its position.
  const plait_buffer* buffer;
  int64_t integer;
  double real;
  const void* bytes;
  uint64_t size;
} plait_arg;

typedef struct plait_kernel_info {
  uint32_t struct_size;
  uint32_t group_size[3];
  const char* name;
  uint64_t parameter_count;
} plait_kernel_info;

enum {
  PLAIT_PARAMETER_BUFFER = 0,
  PLAIT_PARAMETER_VALUE = 1,
  PLAIT_PARAMETER_OTHER = 2  ///< A texture or the like, which this API cannot pass.
};

typedef struct plait_parameter {
  uint32_t struct_size;
  int32_t kind;
  const char* name;
  plait_access access;  ///< Of a buffer.
  plait_dtype dtype;    ///< The scalar type, also of a vector or matrix; opaque for a struct.
  uint64_t size;        ///< Of one element, or of the value. 0 if it takes any view.
  uint64_t rank;        ///< N of a Tensor<T, N>; otherwise 0.
  /// Of a struct, an array, a vector or a matrix; otherwise null, as in bundles of version 1. It
  /// lasts as long as the kernel, like the types in it. Releasing one does nothing.
  const plait_type* type;
} plait_parameter;

/// A number, an array, a struct, or the bytes of a handle. A vector is an array of numbers, and a
/// matrix an array of its rows, or with `column_major` of its columns.
typedef struct plait_type_info {
  uint32_t struct_size;
  plait_dtype dtype;  ///< Of a number, or of an array of them at any depth; otherwise opaque.
  uint64_t size;
  const plait_type* element;  ///< Of an array; otherwise null.
  uint64_t count;             ///< Of an array's elements.
  uint64_t stride;            ///< The bytes from one of them to the next.
  const char* name;           ///< Of a struct; otherwise "".
  uint64_t field_count;
} plait_type_info;

typedef struct plait_field {
  uint32_t struct_size;
  uint32_t reserved;
  const char* name;
  const plait_type* type;
  uint64_t offset;  ///< In bytes, from the start of its struct.
} plait_field;

/// A macro.
typedef struct plait_define {
  const char* name;
  const char* value;  ///< Optional: by default "1".
} plait_define;

/// What an index outside its buffer or array does.
typedef int32_t plait_bounds;
enum {
  PLAIT_BOUNDS_REPORT = 0,     ///< As the next, and the list fails with PLAIT_OUT_OF_BOUNDS.
  PLAIT_BOUNDS_IGNORE = 1,     ///< A read gives zero, and a write is dropped.
  PLAIT_BOUNDS_UNCHECKED = 2,  ///< Anything.
};

typedef struct plait_compile_options {
  uint32_t struct_size;
  uint32_t fast_math;  ///< 1 lets floats be reassociated, and be taken never to be NaN or infinite.
  const char* const* include_dirs;  ///< Searched for `import` and `#include`.
  uint64_t include_dir_count;
  const plait_define* defines;
  uint64_t define_count;
  plait_bounds bounds;
  uint32_t reserved;
} plait_compile_options;

/// A compute shader that is not Slang. Its parameters and its group size come from its code.
typedef struct plait_kernel_desc {
  uint32_t struct_size;
  /// Each extent that SPIR-V leaves to a specialisation constant. Zeroes stand for 256, 1 and 1.
  uint32_t group_size[3];
  const char* entry;     ///< Optional: by default "main", or else the only compute entry point.
  const void* spirv;     ///< For Vulkan. It need not be aligned.
  uint64_t spirv_size;   ///< In bytes.
  const char* wgsl;      ///< For WebGPU.
  uint32_t guards_edge;  ///< 1 if its last value receives the grid's extent in threads.
  plait_bounds bounds;   ///< For SPIR-V.
} plait_kernel_desc;

plait_status plait_device_compile(const plait_device* device, const char* slang_source,
                                  plait_library** library);
/// A .slang file or a compiled bundle.
plait_status plait_device_load(const plait_device* device, const char* path,
                               plait_library** library);
/// The two above, with optional `options`. A bundle takes no defines, fast_math or bounds.
plait_status plait_device_compile_with(const plait_device* device, const char* slang_source,
                                       const plait_compile_options* options,
                                       plait_library** library);
plait_status plait_device_load_with(const plait_device* device, const char* path,
                                    const plait_compile_options* options, plait_library** library);
plait_status plait_device_load_bundle(const plait_device* device, const void* bytes, uint64_t size,
                                      plait_library** library);
/// The device takes the form that it can run, or else fails with PLAIT_BACKEND_NOT_COMPILED.
plait_status plait_device_kernel(const plait_device* device, const plait_kernel_desc* desc,
                                 plait_kernel** kernel);
/// The built-in operations. Dispatching one of these kernels records the operation.
plait_status plait_device_ops(const plait_device* device, plait_library** library);

/// The names of its compute kernels.
plait_status plait_library_names(const plait_library* library, uint64_t* count,
                                 const char* const** names);
/// `name` may carry type arguments: "add<half>". Each constant has a name, and is a number.
plait_status plait_library_kernel(const plait_library* library, const char* name,
                                  const plait_arg* constants, uint64_t count,
                                  plait_kernel** kernel);
plait_status plait_kernel_get_info(const plait_kernel* kernel, plait_kernel_info* info);
plait_status plait_kernel_parameter(const plait_kernel* kernel, uint64_t index,
                                    plait_parameter* parameter);
plait_status plait_type_get_info(const plait_type* type, plait_type_info* info);
/// Fields are in the order of their offsets.
plait_status plait_type_field(const plait_type* type, uint64_t index, plait_field* field);

// ---- Lists

typedef struct plait_grid {
  uint32_t rank;       ///< How many extents are given: 1 to 3. The others are 1.
  uint32_t in_groups;  ///< 1 if they count groups, 0 if threads.
  uint64_t extent[3];
  /// Optional: three u32 group counts that the device reads, clamped to `extent`.
  const plait_buffer* indirect;
} plait_grid;

/// A buffer that a host step touches, and how.
typedef struct plait_use {
  const plait_buffer* buffer;
  plait_access access;
  uint32_t reserved;
} plait_use;

/// Runs on one of Plait's threads, where a call that would wait fails. `uses` are as they are bound
/// now, and are lent until it returns. Any status but PLAIT_OK fails the list, with the step's last
/// error as the message. Releasing one of their buffers does nothing, but a view that you make of
/// one is yours.
typedef plait_status (*plait_step_fn)(void* user, const plait_use* uses, uint64_t count);
/// Records the body of a loop, and must not release `commands`. After any status but PLAIT_OK,
/// nothing of the loop is recorded.
typedef plait_status (*plait_body_fn)(void* user, plait_commands* commands);

plait_status plait_device_commands(const plait_device* device, plait_commands** commands);

/// Arguments without a name come first, in the order of the parameters. A built-in operation needs
/// no `grid`. The optional `index` gets the command's, for plait_program_set.
plait_status plait_commands_dispatch(plait_commands* commands, const plait_kernel* kernel,
                                     const plait_grid* grid, const plait_arg* args, uint64_t count,
                                     uint64_t* index);
plait_status plait_commands_copy(plait_commands* commands, const plait_buffer* from,
                                 const plait_buffer* to);
plait_status plait_commands_fill(plait_commands* commands, const plait_buffer* to,
                                 const void* element, uint64_t size);
plait_status plait_commands_upload(plait_commands* commands, const void* from, uint64_t size,
                                   const plait_buffer* to);
/// Unzeroed scratch for this list alone.
plait_status plait_commands_temporary(plait_commands* commands, plait_dtype dtype,
                                      const int64_t* shape, uint32_t rank, plait_buffer** buffer);
/// Runs `step` at every submission, ordered by its uses like any command.
plait_status plait_commands_host(plait_commands* commands, const plait_use* uses, uint64_t count,
                                 plait_step_fn step, void* user, plait_drop_fn drop);
/// Calls `body` now, and records its commands as a loop on the device. `condition` is a view of one
/// element. The loop ends once that is zero before a turn, or after `at_most` turns. The optional
/// `index` gets the loop's, with which plait_program_set changes "condition" and "at_most".
plait_status plait_commands_repeat_while(plait_commands* commands, const plait_buffer* condition,
                                         int64_t at_most, plait_body_fn body, void* user,
                                         uint64_t* index);
/// The same for a body that runs once if the condition is not zero.
plait_status plait_commands_when(plait_commands* commands, const plait_buffer* condition,
                                 plait_body_fn body, void* user, uint64_t* index);
/// Holds what is recorded after this until the event reaches `value`.
plait_status plait_commands_wait(plait_commands* commands, const plait_event* event,
                                 uint64_t value);
/// Raises the event once what was recorded before this has finished.
plait_status plait_commands_signal(plait_commands* commands, const plait_event* event,
                                   uint64_t value);
/// The order that Plait derived, in words. The next such call on this list replaces the text.
plait_status plait_commands_explain(plait_commands* commands, const char** text);

// These three leave the list empty and ready for more. `submission` is optional, here and below.
plait_status plait_commands_submit(plait_commands* commands, plait_submission** submission);
plait_status plait_commands_finish(plait_commands* commands, plait_program** program);
/// Drops the commands on purpose. Releasing a list that still has some gives a warning, unless a
/// call has failed on this thread since the list was last empty.
plait_status plait_commands_discard(plait_commands* commands);

// ---- Programs

/// Takes the arguments as they are now.
plait_status plait_program_submit(plait_program* program, plait_submission** submission);
/// Waits until it is fused, which otherwise happens in the background from its second submission.
plait_status plait_program_optimize(plait_program* program);
/// Replaces the argument that `arg` names.
plait_status plait_program_set(plait_program* program, uint64_t command, const plait_arg* arg);
plait_status plait_program_set_grid(plait_program* program, uint64_t command,
                                    const plait_grid* grid);
/// Replaces each buffer of `from` by the one of `to`, all at once. Their views follow.
plait_status plait_program_rebind(plait_program* program, const plait_buffer* const* from,
                                  const plait_buffer* const* to, uint64_t count);

// ---- Completion. A negative timeout is for ever, and 0 only looks.

/// `message` is "" on success, and is lent until this returns. It must not wait.
typedef void (*plait_done_fn)(void* user, plait_status status, const char* message);

/// Returns the work's error, or PLAIT_TIMED_OUT. Otherwise its callbacks have run.
plait_status plait_submission_wait(const plait_submission* submission, int64_t nanoseconds);
/// Calls `done` once: on one of Plait's threads, or here if the work has finished.
plait_status plait_submission_then(const plait_submission* submission, plait_done_fn done,
                                   void* user, plait_drop_fn drop);
/// Calls `task` soon, where it may wait: on one of Plait's threads, or in a browser on a stack that
/// can be suspended.
plait_status plait_start_task(void (*task)(void* user), void* user);

/// A counter that only rises. Once its handle and its signals are gone, lists that wait for it
/// fail.
plait_status plait_device_event(const plait_device* device, plait_event** event);
plait_status plait_event_value(const plait_event* event, uint64_t* value);
plait_status plait_event_signal(const plait_event* event, uint64_t value);
/// Returns the error of a list that failed before it could signal, or PLAIT_TIMED_OUT.
plait_status plait_event_wait(const plait_event* event, uint64_t value, int64_t nanoseconds);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif  // PLAIT_PLAIT_H_
