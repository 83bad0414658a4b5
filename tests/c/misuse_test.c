// The mistakes that only a caller in C can make, and the numbers that bindings copy.
#include <pthread.h>
#include <string.h>

#include "check.h"

static void sizes_and_numbers_are_those_of_the_first_release(Fixture* f) {
  (void)f;
  CHECK(sizeof(plait_arg) == 56 && offsetof(plait_arg, integer) == 24);
  CHECK(sizeof(plait_grid) == 40 && sizeof(plait_use) == 16);
  CHECK(offsetof(plait_device_options, capabilities) == 8);
  CHECK(offsetof(plait_device_info, subgroup_size) == 64);
  CHECK(offsetof(plait_memory_stats, system_allocations) == 56);
  CHECK(offsetof(plait_buffer_options, unzeroed) == 16);
  CHECK(offsetof(plait_buffer_info, read_only) == 168);
  CHECK(offsetof(plait_kernel_info, parameter_count) == 24);
  CHECK(offsetof(plait_parameter, rank) == 32);
  const char* names =
      "ok timed_out no_device backend_not_compiled backend_unavailable device_lost wrong_device "
      "unsupported invalid_argument buffer_in_use read_only out_of_memory missing_kernel "
      "compile_failed out_of_bounds execution_failed surface_lost io ";
  for (plait_status status = 0; *names != '\0'; ++status, names = strchr(names, ' ') + 1) {
    const char* name = plait_status_name(status);
    CHECK(strncmp(names, name, strlen(name)) == 0 && names[strlen(name)] == ' ');
  }
  CHECK(equal(plait_status_name(-1), "unknown") && equal(plait_status_name(INT32_MAX), "unknown"));
}

// Calls every function that takes a handle, with `h` for each and all else in order.
static void expect_all_to_refuse(void* h, const char* why) {
  const int64_t* one = SHAPE(1);
  const plait_grid grid = {.rank = 1};
  const plait_arg arg = {.name = "a", .kind = PLAIT_ARG_REAL};
  plait_device_info device_info = {.struct_size = sizeof device_info};
  plait_buffer_info buffer_info = {.struct_size = sizeof buffer_info};
  plait_kernel_info kernel_info = {.struct_size = sizeof kernel_info};
  plait_memory_stats stats = {.struct_size = sizeof stats};
  plait_parameter parameter = {.struct_size = sizeof parameter};
  plait_buffer* buffer;
  plait_mapping* mapping;
  plait_library* library;
  plait_kernel* kernel;
  plait_commands* commands;
  plait_program* program;
  plait_submission* submission;
  plait_event* event;
  const char* const* names;
  const char* text;
  void* data;
  uint64_t number = 0;
  uint32_t flag;
  const plait_dtype u8 = PLAIT_DTYPE_U8;
  REFUSED(plait_device_list_get(h, 0, &device_info), why);
  REFUSED(plait_device_get_info(h, &device_info), why);
  REFUSED(plait_device_supports(h, "int8", &flag), why);
  REFUSED(plait_device_synchronize(h), why);
  REFUSED(plait_device_memory(h, &stats), why);
  REFUSED(plait_device_set_memory_limit(h, 1), why);
  REFUSED(plait_device_set_cache_limit(h, 1), why);
  REFUSED(plait_device_trim(h), why);
  REFUSED(plait_device_buffer(h, u8, one, 1, NULL, &buffer), why);
  REFUSED(plait_device_import(h, &number, PLAIT_ACCESS_READ, u8, one, 1, NULL, NULL, &buffer), why);
  REFUSED(plait_device_map_file(h, "file", u8, 0, -1, &buffer), why);
  REFUSED(plait_device_compile(h, "", &library), why);
  REFUSED(plait_device_load(h, "file", &library), why);
  REFUSED(plait_device_load_bundle(h, "", 1, &library), why);
  REFUSED(plait_device_ops(h, &library), why);
  REFUSED(plait_device_commands(h, &commands), why);
  REFUSED(plait_device_event(h, &event), why);
  REFUSED(plait_buffer_get_info(h, &buffer_info), why);
  REFUSED(plait_buffer_native(h, &data), why);
  REFUSED(plait_buffer_slice(h, 0, 0, &buffer), why);
  REFUSED(plait_buffer_subview(h, one, one, 1, &buffer), why);
  REFUSED(plait_buffer_reshape(h, one, 1, &buffer), why);
  REFUSED(plait_buffer_transpose(h, one, 1, &buffer), why);
  REFUSED(plait_buffer_broadcast(h, one, 1, &buffer), why);
  REFUSED(plait_buffer_view(h, one, one, 1, 0, &buffer), why);
  REFUSED(plait_buffer_reinterpret(h, u8, &buffer), why);
  REFUSED(plait_buffer_read(h, &number, 1), why);
  REFUSED(plait_buffer_write(h, &number, 1), why);
  REFUSED(plait_buffer_map(h, PLAIT_ACCESS_READ, &data, &mapping), why);
  REFUSED(plait_library_names(h, &number, &names), why);
  REFUSED(plait_library_kernel(h, "saxpy", NULL, 0, &kernel), why);
  REFUSED(plait_kernel_get_info(h, &kernel_info), why);
  REFUSED(plait_kernel_parameter(h, 0, &parameter), why);
  REFUSED(plait_type_get_info(h, &(plait_type_info){.struct_size = sizeof(plait_type_info)}), why);
  REFUSED(plait_type_field(h, 0, &(plait_field){.struct_size = sizeof(plait_field)}), why);
  REFUSED(plait_commands_dispatch(h, h, &grid, NULL, 0, NULL), why);
  REFUSED(plait_commands_copy(h, h, h), why);
  REFUSED(plait_commands_fill(h, h, &number, 1), why);
  REFUSED(plait_commands_upload(h, &number, 1, h), why);
  REFUSED(plait_commands_temporary(h, u8, one, 1, &buffer), why);
  REFUSED(plait_commands_wait(h, h, 1), why);
  REFUSED(plait_commands_signal(h, h, 1), why);
  REFUSED(plait_commands_explain(h, &text), why);
  REFUSED(plait_commands_submit(h, &submission), why);
  REFUSED(plait_commands_finish(h, &program), why);
  REFUSED(plait_program_submit(h, NULL), why);
  REFUSED(plait_program_set(h, 0, &arg), why);
  REFUSED(plait_program_set_grid(h, 0, &grid), why);
  REFUSED(plait_program_rebind(h, NULL, NULL, 0), why);
  REFUSED(plait_submission_wait(h, 0), why);
  REFUSED(plait_event_value(h, &number), why);
  REFUSED(plait_event_signal(h, 1), why);
  REFUSED(plait_event_wait(h, 1, 0), why);
}

static void null_handles_and_those_of_another_type_are_named(Fixture* f) {
  plait_mapping* mapping;
  void* data;
  OK(plait_buffer_map(zeros(f, PLAIT_DTYPE_U8, 1, PLAIT_MEMORY_SHARED), PLAIT_ACCESS_READ, &data,
                      &mapping));
  expect_all_to_refuse(NULL, "` is null");
  expect_all_to_refuse(keep(mapping), "` is a plait_mapping, not a plait_");
  REFUSED(plait_commands_copy(f->list, f->x, (void*)f->saxpy),
          "plait_commands_copy: `to` is a plait_kernel, not a plait_buffer");
  plait_release(NULL);
}

static void bad_pointers_and_enumerators_are_named(Fixture* f) {
  plait_buffer* buffer = f->x;
  plait_device* device;
  plait_buffer_options options = {.struct_size = sizeof options, .memory = 2};
  const plait_dtype u8 = PLAIT_DTYPE_U8;
  REFUSED(plait_device_buffer(f->device, 14, SHAPE(1), 1, NULL, &buffer), "`dtype` is 14");
  CHECK(buffer == NULL);
  REFUSED(plait_device_buffer(f->device, -1, SHAPE(1), 1, NULL, &buffer), "`dtype` is -1");
  REFUSED(plait_device_buffer(f->device, u8, SHAPE(1), 9, NULL, &buffer), "`rank` is 9");
  REFUSED(plait_device_buffer(f->device, u8, NULL, 1, NULL, &buffer), "`shape` is null");
  REFUSED(plait_device_buffer(f->device, u8, SHAPE(-1), 1, NULL, &buffer), "negative");
  REFUSED(plait_device_buffer(f->device, u8, SHAPE(1), 1, NULL, NULL), "new plait_buffer is null");
  REFUSED(plait_device_buffer(f->device, u8, SHAPE(1), 1, &options, &buffer), "memory` is 2");
  options = (plait_buffer_options){.struct_size = sizeof options, .unzeroed = 2};
  REFUSED(plait_device_buffer(f->device, u8, SHAPE(1), 1, &options, &buffer), "must be 0 or 1");
  REFUSED(plait_device_open(NULL, NULL, &device), "`id` is null");
  REFUSED(plait_device_get_info(f->device, NULL), "`info` is null");
  REFUSED(plait_buffer_read(f->x, NULL, 16), "`to` is null");
  REFUSED(plait_buffer_write(f->x, "", UINT64_MAX), "`from` cannot have the length");
  REFUSED(plait_buffer_write(f->x, "", 1), "the host has 1 bytes");
}

static void structs_of_a_later_release_are_understood(Fixture* f) {
  struct {
    plait_buffer_options known;
    uint64_t later;
  } options = {{.struct_size = sizeof options}, 0};
  plait_buffer* buffer;
  OK(plait_device_buffer(f->device, PLAIT_DTYPE_U8, SHAPE(3), 1, &options.known, &buffer));
  struct {
    plait_buffer_info known;
    uint64_t later;
  } info = {{.struct_size = sizeof info}, 7};
  OK(plait_buffer_get_info(keep(buffer), &info.known));
  CHECK(info.known.count == 3 && info.known.struct_size == sizeof info && info.later == 0);
  info.known.struct_size = 0;
  REFUSED(plait_buffer_get_info(buffer, &info.known), "`info->struct_size` is 0");

  options.later = 1;
  FAILS(plait_device_buffer(f->device, PLAIT_DTYPE_U8, SHAPE(3), 1, &options.known, &buffer),
        PLAIT_UNSUPPORTED, "sets byte 24");
  options.known.struct_size = 8;
  REFUSED(plait_device_buffer(f->device, PLAIT_DTYPE_U8, SHAPE(3), 1, &options.known, &buffer),
          "`options->struct_size` is 8");
}

static void a_refused_dispatch_records_nothing(Fixture* f) {
  const plait_grid grid = {.rank = 1, .extent = {3}};
  const plait_arg x = {.buffer = f->x};
  const plait_arg y = {.buffer = f->y};
  const plait_arg a = {.name = "a", .kind = PLAIT_ARG_REAL};
  const struct {
    plait_arg args[3];
    uint64_t count;
    const char* words;
  } cases[] = {
      {{x, y}, 2, "takes 3 arguments (x, y, a), but got 2"},
      {{x, a}, 2, "no argument for 'y'"},
      {{x, a, y}, 3, "`args[2]` has no name"},
      {{x, a, a}, 3, "given 'a' twice"},
      {{x, {.name = "x", .buffer = f->y}, a}, 3, "given 'x' twice"},
      {{x, y, {.name = "b", .kind = PLAIT_ARG_REAL}}, 3, "no parameter 'b'; it has: x, y, a"},
      {{x, y, {.name = "", .kind = PLAIT_ARG_REAL}}, 3, "`args[2].name` is empty"},
      {{x, y, {.real = 2}}, 3, "`args[2].buffer` is null; for a value, set `kind`"},
      {{x, y, {.kind = 5}}, 3, "`args[2].kind` is 5"},
      {{x, y, {.kind = PLAIT_ARG_REAL, .real = 1e300}}, 3, "does not fit"},
      {{x, y, {.kind = PLAIT_ARG_REAL, .marks = 1}}, 3, "only a buffer can be marked"},
      {{x, y, {.kind = PLAIT_ARG_BYTES, .size = 4}}, 3, "`args[2].bytes` is null"},
      {{x, y, {.kind = PLAIT_ARG_BYTES, .bytes = "", .size = 1}}, 3, "a value of 1 bytes"},
      {{x, y, {.kind = PLAIT_ARG_BYTES, .bytes = "", .size = UINT64_MAX}}, 3, "`args[2].size`"},
      {{x, y, y}, 3, "parameter 'a' takes f32"},
      {{x, {.buffer = (void*)f->list}, a}, 3, "`args[1].buffer` is a plait_commands"},
      {{x, {.buffer = f->y, .marks = 8}, a}, 3, "`args[1].marks` is 8"},
      {{x, {.buffer = f->y, .marks = PLAIT_MARK_PER_THREAD}, a}, 3, "marked per_thread"}};
  for (size_t at = 0; at < COUNT(cases); ++at) {
    REFUSED(
        plait_commands_dispatch(f->list, f->saxpy, &grid, cases[at].args, cases[at].count, NULL),
        cases[at].words);
  }
  const plait_arg args[] = {x, y, a};
  const plait_grid rankless = {.extent = {4}};
  const plait_grid of_floats = {.rank = 1, .indirect = slice(f->x, 0, 3)};
  REFUSED(plait_commands_dispatch(f->list, f->saxpy, NULL, args, 3, NULL), "`grid` is null");
  REFUSED(plait_commands_dispatch(f->list, f->saxpy, &rankless, args, 3, NULL), "rank` is 0");
  REFUSED(plait_commands_dispatch(f->list, f->saxpy, &of_floats, args, 3, NULL), "not u32");
  REFUSED(plait_commands_dispatch(f->list, f->saxpy, &grid, NULL, 3, NULL), "`args` is null");

  plait_arg shifted[] = {{.buffer = slice(f->x, 0, 3)}, {.buffer = slice(f->x, 1, 3)}, a};
  REFUSED(plait_commands_dispatch(f->list, f->saxpy, &grid, shifted, 3, NULL), "aliased");
  shifted[1].marks = PLAIT_MARK_ALIASED;
  uint64_t index;
  OK(plait_commands_dispatch(f->list, f->saxpy, &grid, shifted, 3, &index));
  CHECK(index == 0);
}

static void bad_sources_and_constants_keep_their_codes(Fixture* f) {
  plait_library* library;
  plait_kernel* kernel;
  FAILS(plait_device_compile(f->device, "int f() { return absent; }", &library),
        PLAIT_COMPILE_FAILED, "absent");
  FAILS(plait_library_kernel(f->library, "daxpy", NULL, 0, &kernel), PLAIT_MISSING_KERNEL, "daxpy");
  const plait_arg constants[] = {
      {.kind = PLAIT_ARG_REAL},
      {.name = "kScale", .buffer = f->x},
      {.name = "kScale", .kind = PLAIT_ARG_REAL, .real = 1e39},
      {.name = "kLarge", .kind = PLAIT_ARG_INTEGER, .integer = INT64_C(1) << 32},
      {.name = "kLarge", .kind = PLAIT_ARG_INTEGER, .integer = -1},
      {.name = "kLarge", .kind = PLAIT_ARG_UNSIGNED, .integer = -1}};
  const char* words[] = {"`constants[0].name` is null",
                         "`constants[0].kind` is 0",
                         "cannot hold 1e+39",
                         "cannot hold 4294967296",
                         "cannot hold -1",
                         "cannot hold 18446744073709551615"};
  for (size_t at = 0; at < COUNT(constants); ++at) {
    REFUSED(plait_library_kernel(f->library, "number", &constants[at], 1, &kernel), words[at]);
  }
}

static void bad_compile_options_are_refused(Fixture* f) {
  const char* const folders[] = {"a", NULL};
  const plait_define defines[] = {{"A", NULL}, {"A", "2"}, {NULL, "3"}, {"1st", "4"}};
  const uint32_t size = sizeof(plait_compile_options);
  const struct {
    plait_compile_options options;
    const char* words;
  } cases[] = {
      {{.struct_size = 0}, "struct_size"},
      {{.struct_size = size, .fast_math = 2}, "`options->fast_math` is 2"},
      {{.struct_size = size, .include_dirs = folders, .include_dir_count = 2}, "dirs[1]` is null"},
      {{.struct_size = size, .define_count = 1}, "`options->defines` is null"},
      {{.struct_size = size, .defines = defines, .define_count = 2}, "has 'A' twice"},
      {{.struct_size = size, .defines = defines + 1, .define_count = 2}, "[1].name` is null"},
      {{.struct_size = size, .defines = defines + 3, .define_count = 1}, "no name for a macro"}};
  plait_library* library;
  for (size_t at = 0; at < COUNT(cases); ++at) {
    const plait_compile_options* options = &cases[at].options;
    REFUSED(plait_device_compile_with(f->device, "", options, &library), cases[at].words);
    REFUSED(plait_device_load_with(f->device, test_file("c/kernels.slang"), options, &library),
            cases[at].words);
  }
}

static void* fail_on_this_thread(void* unused) {
  CHECK(equal(plait_last_error(), ""));
  REFUSED(plait_event_signal(NULL, 1), "`event` is null");
  return unused;
}

static void each_thread_has_its_own_last_error(Fixture* f) {
  CHECK(plait_fail(PLAIT_IO, "mine") == PLAIT_IO);
  CHECK(plait_fail(PLAIT_IO, plait_last_error()) == PLAIT_IO);
  const char* message = plait_last_error();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fail_on_this_thread, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  OK(plait_device_trim(f->device));
  CHECK(message == plait_last_error() && equal(message, "mine"));
}

const Test kMisuseTests[] = {TEST(sizes_and_numbers_are_those_of_the_first_release),
                             TEST(null_handles_and_those_of_another_type_are_named),
                             TEST(bad_pointers_and_enumerators_are_named),
                             TEST(structs_of_a_later_release_are_understood),
                             TEST(a_refused_dispatch_records_nothing),
                             TEST(bad_sources_and_constants_keep_their_codes),
                             TEST(bad_compile_options_are_refused),
                             TEST(each_thread_has_its_own_last_error),
                             {NULL, NULL}};
