#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static void devices_describe_themselves(Fixture* f) {
  plait_device_info own = {.struct_size = sizeof own};
  OK(plait_device_get_info(f->device, &own));
  CHECK(equal(own.backend, f->backend) && own.adapter[0] != '\0');
  CHECK(own.max_group_threads >= 64 && own.max_buffer_bytes >= own.max_binding_bytes);

  plait_device_list* list;
  uint64_t count;
  int found = 0;
  plait_device_info info = {.struct_size = sizeof info};
  OK(plait_devices(&count, &list));
  for (uint64_t index = 0; index < count; ++index) {
    OK(plait_device_list_get(list, index, &info));
    found += equal(info.id, own.id) && equal(info.adapter, own.adapter);
  }
  CHECK(found == 1);
  REFUSED(plait_device_list_get(keep(list), count, &info), "`index`");

  uint32_t interop = 2;
  OK(plait_device_supports(f->device, "native_interop", &interop));
  CHECK(interop == (uint32_t)(equal(f->backend, "cpu") || equal(f->backend, "cuda") ||
                              equal(f->backend, "rocm")));
  REFUSED(plait_device_supports(f->device, "double", &interop), "there are: float16, bfloat16");
  CHECK(strspn(plait_version(), "0123456789.") == strlen(plait_version()));
}

static void a_library_tells_its_signatures(Fixture* f) {
  const char* const* names;
  uint64_t count;
  OK(plait_library_names(f->library, &count, &names));
  CHECK(count == 2 && equal(names[0], "saxpy") && equal(names[1], "number"));

  plait_kernel* kernel;
  plait_kernel_info info = {.struct_size = sizeof info};
  OK(plait_library_kernel(f->library, "number", NULL, 0, &kernel));
  OK(plait_kernel_get_info(keep(kernel), &info));
  CHECK(equal(info.name, "number") && info.parameter_count == 4);
  CHECK(info.group_size[0] == 2 && info.group_size[1] == 2 && info.group_size[2] == 1);

  plait_parameter p = {.struct_size = sizeof p};
  OK(plait_kernel_parameter(kernel, 0, &p));
  CHECK(equal(p.name, "cells") && p.kind == PLAIT_PARAMETER_BUFFER && p.rank == 2);
  CHECK(p.access == PLAIT_ACCESS_WRITE && p.dtype == PLAIT_DTYPE_I32 && p.size == 4);
  OK(plait_kernel_parameter(kernel, 1, &p));
  CHECK(p.kind == PLAIT_PARAMETER_VALUE && p.dtype == PLAIT_DTYPE_OPAQUE && p.size == 8);
  plait_type_info type = {.struct_size = sizeof type};
  plait_field field = {.struct_size = sizeof field};
  OK(plait_type_get_info(p.type, &type));
  CHECK(type.size == 8 && type.field_count == 2 && type.element == NULL);
  OK(plait_type_field(p.type, 1, &field));
  REFUSED(plait_type_field(p.type, 2, &field), "has 2 fields");
  OK(plait_type_get_info(field.type, &type));
  CHECK(equal(field.name, "second") && field.offset == 4 && type.dtype == PLAIT_DTYPE_I32);
  OK(plait_kernel_parameter(f->saxpy, 0, &p));
  CHECK(p.type == NULL);
  CHECK(p.access == PLAIT_ACCESS_READ && p.dtype == PLAIT_DTYPE_F32 && p.rank == 0);
  REFUSED(plait_kernel_parameter(kernel, 4, &p), "'number' has 4 parameters");
}

static void arguments_go_by_position_and_by_name(Fixture* f) {
  const plait_grid grid = {.rank = 1, .extent = {3}};
  const plait_arg args[] = {{.buffer = f->x},
                            {.name = "a", .kind = PLAIT_ARG_INTEGER, .integer = -1},
                            {.name = "y", .buffer = f->y}};
  uint64_t index;
  CHECK(record_saxpy(f, f->x, f->y, 2.5) == 0);
  OK(plait_commands_dispatch(f->list, f->saxpy, &grid, args, COUNT(args), &index));
  CHECK(index == 1);
  const char* text;
  OK(plait_commands_explain(f->list, &text));
  CHECK(strstr(text, "2 commands, 1 barrier\n#1 dispatch 'saxpy' after #0") == text);
  OK(plait_commands_submit(f->list, NULL));
  HOLDS(f->y, float, 11.5F, 23, 34.5F, 50);
}

static void constants_structs_and_marks_reach_the_kernel(Fixture* f) {
  const plait_arg constants[] = {
      {.name = "kScale", .kind = PLAIT_ARG_REAL, .real = 0.5},
      {.name = "kLarge", .kind = PLAIT_ARG_INTEGER, .integer = UINT32_MAX}};
  plait_kernel* kernel;
  OK(plait_library_kernel(f->library, "number", constants, COUNT(constants), &kernel));
  keep(kernel);
  plait_buffer* count = zeros(f, PLAIT_DTYPE_U32, 1, PLAIT_MEMORY_DEVICE);
  plait_buffer* cells[2];
  const plait_grid grid = {.rank = 2, .extent = {3, 2, 99}};
  for (int at = 0; at < 2; ++at) {
    OK(plait_device_buffer(f->device, PLAIT_DTYPE_I32, SHAPE(2, 3), 2, NULL, &cells[at]));
    const plait_arg args[] = {{.buffer = keep(cells[at]), .marks = PLAIT_MARK_PER_THREAD},
                              {.kind = PLAIT_ARG_BYTES, .bytes = (int32_t[]){20, 2}, .size = 8},
                              {.kind = PLAIT_ARG_INTEGER, .integer = at},
                              {.buffer = count, .marks = PLAIT_MARK_ACCUMULATING}};
    OK(plait_commands_dispatch(f->list, kernel, &grid, args, COUNT(args), NULL));
  }
  const char* text;
  OK(plait_commands_explain(f->list, &text));
  CHECK(equal(text, "2 commands, 0 barriers\n"));
  OK(run(f));
  HOLDS(cells[0], int32_t, 1, 2, 3, 11, 12, 13);
  HOLDS(cells[1], int32_t, 1, 0, -1, -9, -10, -11);
  HOLDS(count, uint32_t, 12);
}

static void grids_count_groups_or_come_from_the_device(Fixture* f) {
  plait_buffer* counts = zeros(f, PLAIT_DTYPE_U32, 3, PLAIT_MEMORY_DEVICE);
  plait_grid grid = {.rank = 1, .in_groups = 1, .extent = {1}};
  const plait_arg args[] = {
      {.buffer = f->x}, {.buffer = f->y}, {.kind = PLAIT_ARG_REAL, .real = 1}};
  OK(plait_commands_dispatch(f->list, f->saxpy, &grid, args, 3, NULL));
  grid.indirect = counts;
  OK(plait_commands_dispatch(f->list, f->saxpy, &grid, args, 3, NULL));  // No groups.
  OK(plait_commands_upload(f->list, (uint32_t[]){1, 1, 1}, 12, counts));
  OK(plait_commands_dispatch(f->list, f->saxpy, &grid, args, 3, NULL));
  OK(run(f));
  HOLDS(f->y, float, 12, 24, 36, 48);
}

static void the_most_arguments_arrive_in_their_places(Fixture* f) {
  char source[2048] = "[shader(\"compute\")] [numthreads(1, 1, 1)] void many(";
  char body[1024] = "";
  plait_buffer* out = zeros(f, PLAIT_DTYPE_I32, 30, PLAIT_MEMORY_DEVICE);
  plait_arg args[32] = {[30] = {.buffer = out}, [31] = {.buffer = out}};
  int32_t expected[30];
  for (int at = 0; at < 30; ++at) {
    sprintf(source + strlen(source), "uniform int v%d, ", at);
    sprintf(body + strlen(body), "to[%d] = v%d;", at, at);
    expected[at] = at * at - 7;
    args[at] = (plait_arg){.kind = PLAIT_ARG_INTEGER, .integer = expected[at]};
  }
  sprintf(source + strlen(source), "RWStructuredBuffer<int> to) { %s }", body);
  plait_library* library;
  plait_kernel* kernel;
  OK(plait_device_compile(f->device, source, &library));
  OK(plait_library_kernel(keep(library), "many", NULL, 0, &kernel));
  const plait_grid grid = {.rank = 1, .extent = {1}};
  REFUSED(plait_commands_dispatch(f->list, keep(kernel), &grid, args, 32, NULL), "limit is 31");
  args[30].name = "to";
  OK(plait_commands_dispatch(f->list, kernel, &grid, args, 31, NULL));
  OK(run(f));
  CHECK(holds(out, expected, sizeof expected));
}

static void a_bundle_loads_from_bytes_that_are_then_dropped(Fixture* f) {
#if defined(_WIN32)  // The first release made no code for these two.
  if (equal(f->backend, "cpu") || equal(f->backend, "d3d12")) return;
#elif !defined(__x86_64__)
  if (equal(f->backend, "cpu")) return;
#endif
  enum { kRoom = 1 << 20 };
  void* bytes = malloc(kRoom);
  FILE* file = fopen(test_file("bundle/version1.plait"), "rb");
  CHECK(bytes != NULL && file != NULL);
  const size_t size = fread(bytes, 1, kRoom, file);
  fclose(file);
  plait_library* library;
  FAILS(plait_device_load_bundle(f->device, bytes, size / 2, &library), PLAIT_IO, "bundle");
  OK(plait_device_load_bundle(f->device, bytes, size, &library));
  free(bytes);

  const plait_arg step = {.name = "STEP", .kind = PLAIT_ARG_INTEGER, .integer = 10};
  plait_kernel* swap;
  OK(plait_library_kernel(keep(library), "swap<int>", &step, 1, &swap));
  plait_buffer* from = zeros(f, PLAIT_DTYPE_OPAQUE, 8, PLAIT_MEMORY_DEVICE);
  plait_buffer* to = zeros(f, PLAIT_DTYPE_OPAQUE, 8, PLAIT_MEMORY_DEVICE);
  OK(plait_buffer_write(from, (int32_t[]){1, 2}, 8));
  const plait_grid grid = {.rank = 1, .extent = {1}};
  const plait_arg args[] = {
      {.buffer = from}, {.buffer = to}, {.kind = PLAIT_ARG_INTEGER, .integer = 3}};
  OK(plait_commands_dispatch(f->list, keep(swap), &grid, args, 3, NULL));
  OK(run(f));
  HOLDS(to, int32_t, 16, 13);
}

static void operations_take_views_and_numbers(Fixture* f) {
  plait_library* ops;
  plait_kernel* add;
  OK(plait_device_ops(f->device, &ops));
  OK(plait_library_kernel(keep(ops), "add", NULL, 0, &add));
  plait_buffer* scratch;
  OK(plait_commands_temporary(f->list, PLAIT_DTYPE_F32, SHAPE(4), 1, &scratch));
  const plait_arg first[] = {
      {.buffer = f->x}, {.kind = PLAIT_ARG_REAL, .real = 0.5}, {.buffer = keep(scratch)}};
  const plait_arg second[] = {{.name = "out", .buffer = f->x},
                              {.name = "a", .buffer = scratch},
                              {.name = "b", .buffer = f->y}};
  OK(plait_commands_dispatch(f->list, keep(add), NULL, first, 3, NULL));
  OK(plait_commands_dispatch(f->list, add, NULL, second, 3, NULL));
  OK(run(f));
  HOLDS(f->x, float, 11.5F, 22.5F, 33.5F, 44.5F);
}

static void a_sort_has_two_outputs_and_an_order(Fixture* f) {
  plait_library* ops;
  plait_kernel *sort, *scatter_add;
  OK(plait_device_ops(f->device, &ops));
  OK(plait_library_kernel(keep(ops), "sort", NULL, 0, &sort));
  OK(plait_library_kernel(ops, "scatter_add", NULL, 0, &scatter_add));
  plait_buffer *values, *indices;
  OK(plait_commands_temporary(f->list, PLAIT_DTYPE_F32, SHAPE(4), 1, &values));
  OK(plait_commands_temporary(f->list, PLAIT_DTYPE_I64, SHAPE(4), 1, &indices));
  const plait_arg axis = {.kind = PLAIT_ARG_INTEGER}, largest_first = {.kind = PLAIT_ARG_INTEGER};
  const plait_arg first[] = {
      {.buffer = f->x}, axis, {.buffer = keep(values)}, {.buffer = keep(indices)}, largest_first};
  const plait_arg second[] = {{.buffer = f->x}, axis, {.buffer = indices}, {.buffer = f->y}};
  OK(plait_commands_dispatch(f->list, keep(sort), NULL, first, 5, NULL));
  OK(plait_commands_dispatch(f->list, keep(scatter_add), NULL, second, 4, NULL));
  OK(run(f));
  HOLDS(f->y, float, 14, 23, 32, 41);
}

static void a_program_takes_new_arguments_grids_and_buffers(Fixture* f) {
  const uint64_t command = record_saxpy(f, f->x, f->y, 1);
  plait_program* program;
  OK(plait_commands_finish(f->list, &program));
  OK(plait_program_submit(keep(program), NULL));
  plait_arg a = {.name = "a", .kind = PLAIT_ARG_REAL, .real = 10};
  OK(plait_program_set(program, command, &a));
  OK(plait_program_set_grid(program, command, &(plait_grid){.rank = 1, .extent = {2}}));
  OK(plait_program_submit(program, NULL));
  HOLDS(f->y, float, 21, 42, 33, 44);

  const plait_buffer* buffers[] = {f->x, f->y, f->x, NULL};
  REFUSED(plait_program_rebind(program, buffers, buffers + 2, 2), "`to[1]` is null");
  OK(plait_program_rebind(program, buffers, buffers + 1, 2));
  plait_submission* submission;
  OK(plait_program_submit(program, &submission));
  OK(plait_submission_wait(keep(submission), FOREVER));
  HOLDS(f->x, float, 211, 422, 3, 4);

  OK(plait_program_set(program, command, &(plait_arg){.name = "x", .buffer = f->x}));
  OK(plait_program_submit(program, NULL));
  HOLDS(f->x, float, 2321, 4642, 3, 4);
  a.name = NULL;
  REFUSED(plait_program_set(program, command, &a), "`arg->name` is null");
  REFUSED(plait_program_set(program, command, &(plait_arg){.name = "x"}), "`arg->buffer` is null");
}

static void compile_options_reach_the_source(Fixture* f) {
  const char* const folder = test_file("c");
  const plait_define defines[] = {{"ON", NULL}, {"AMOUNT", "2.5"}};
  const plait_compile_options options = {.struct_size = sizeof options,
                                         .fast_math = 1,
                                         .include_dirs = &folder,
                                         .include_dir_count = 1,
                                         .defines = defines,
                                         .define_count = COUNT(defines)};
  const char* const source =
      "#include \"kernels.slang\"\n"
      "struct Sums { RWStructuredBuffer<float> y; }\n"
      "ParameterBlock<Sums> sums;\n"
      "[shader(\"compute\")] [numthreads(1, 1, 1)]\n"
      "void add(uniform uint at) { sums.y[at] += ON * AMOUNT * kScale; }";
  plait_library* library;
  plait_kernel* kernel;
  OK(plait_device_compile_with(f->device, source, &options, &library));
  OK(plait_library_kernel(keep(library), "add", NULL, 0, &kernel));
  const plait_grid grid = {.rank = 1, .extent = {1}};
  const plait_arg args[] = {{.name = "sums.y", .buffer = f->y},
                            {.name = "at", .kind = PLAIT_ARG_UNSIGNED, .integer = 2}};
  OK(plait_commands_dispatch(f->list, keep(kernel), &grid, args, COUNT(args), NULL));
  OK(run(f));
  HOLDS(f->y, float, 10, 20, 32.5F, 40);
}

static plait_status add_x_to_y(void* fixture, plait_commands* list) {
  Fixture* f = fixture;
  CHECK(list == f->list);
  record_saxpy(f, f->x, f->y, 1);
  return PLAIT_OK;
}

static plait_status add_and_submit(void* fixture, plait_commands* list) {
  add_x_to_y(fixture, list);
  return plait_commands_submit(list, NULL);
}

static void bodies_repeat_and_depend_on_a_condition(Fixture* f) {
  const int64_t shape[] = {1};
  const uint32_t yes = 1, no = 0;
  plait_buffer* flag;
  uint64_t loop;
  OK(plait_commands_temporary(f->list, PLAIT_DTYPE_U32, shape, 1, &flag));
  OK(plait_commands_fill(f->list, keep(flag), &yes, sizeof yes));
  REFUSED(plait_commands_when(f->list, flag, add_and_submit, f, NULL), "submit cannot be in the");
  REFUSED(plait_commands_when(f->list, flag, NULL, f, NULL), "`body`");
  REFUSED(plait_commands_repeat_while(f->list, flag, -1, add_x_to_y, f, NULL), "at_most is -1");
  OK(plait_commands_repeat_while(f->list, flag, 2, add_x_to_y, f, &loop));
  CHECK(loop == 1);
  OK(plait_commands_when(f->list, flag, add_x_to_y, f, NULL));
  OK(plait_commands_fill(f->list, flag, &no, sizeof no));
  OK(plait_commands_when(f->list, flag, add_x_to_y, f, NULL));

  plait_program* program;
  const plait_arg turns = {.name = "at_most", .kind = PLAIT_ARG_INTEGER, .integer = 6};
  OK(plait_commands_finish(f->list, &program));
  OK(plait_program_submit(keep(program), NULL));
  OK(plait_program_set(program, loop, &turns));
  OK(plait_program_submit(program, NULL));
  HOLDS(f->y, float, 20, 40, 60, 80);
}

static void foreign_code_declares_its_parameters(Fixture* f) {
  // An entry point "run" whose groups have two threads, and which adds 1 to its buffer of floats.
  // clang-format off
  static const uint32_t spirv[] = {
      0x07230203, 0x10300, 0, 20, 0,
      0x20011, 1,                       // Capability Shader
      0x3000e, 0, 1,                    // MemoryModel
      0x5000f, 5, 1, 0x6e7572, 2,       // EntryPoint
      0x60010, 1, 17, 2, 1, 1,          // LocalSize
      0x40047, 2, 11, 29,               // %2 is LocalInvocationIndex
      0x40047, 8, 6, 4,                 // ArrayStride
      0x30047, 9, 2,                    // Block
      0x50048, 9, 0, 35, 0,             // Offset
      0x40047, 3, 34, 1,                // %3 is in set 1
      0x40047, 3, 33, 9,                // and at binding 9
      0x20013, 4, 0x30021, 5, 4,        // void, and its function
      0x30016, 6, 32, 0x40015, 7, 32, 0,  // float and uint
      0x3001d, 8, 6, 0x3001e, 9, 8,     // struct { float[] }
      0x40020, 10, 12, 9, 0x40020, 11, 12, 6, 0x40020, 12, 1, 7,  // Pointers
      0x4002b, 7, 13, 0, 0x4002b, 6, 14, 0x3f800000,              // 0 and 1.0
      0x4003b, 10, 3, 12, 0x4003b, 12, 2, 1,                      // The variables
      0x50036, 4, 1, 0, 5, 0x200f8, 15,
      0x4003d, 7, 16, 2, 0x60041, 11, 17, 3, 13, 16,              // The element's address
      0x4003d, 6, 18, 17, 0x50081, 6, 19, 18, 14, 0x3003e, 17, 19,
      0x100fd, 0x10038};
  // clang-format on
  plait_kernel_desc desc = {
      .struct_size = sizeof desc,
      .spirv = spirv,
      .spirv_size = sizeof spirv,
      .wgsl =
          "@group(1) @binding(9) var<storage, read_write> y: array<f32>;"
          "@compute @workgroup_size(2) fn run(@builtin(local_invocation_index) i: u32) {"
          "  y[i] += 1; }"};
  plait_kernel* kernel;
  if (!equal(f->backend, "vulkan") && !equal(f->backend, "webgpu")) {
    FAILS(plait_device_kernel(f->device, &desc, &kernel), PLAIT_BACKEND_NOT_COMPILED,
          equal(f->backend, "d3d12") ? "runs only Slang" : "can run");
    return;
  }
  plait_kernel_info info = {.struct_size = sizeof info};
  OK(plait_device_kernel(f->device, &desc, &kernel));
  OK(plait_kernel_get_info(keep(kernel), &info));
  CHECK(info.parameter_count == 1 && info.group_size[0] == 2);
  const plait_grid grid = {.rank = 1, .in_groups = 1, .extent = {1}};
  OK(plait_commands_dispatch(f->list, kernel, &grid, &(plait_arg){.buffer = f->y}, 1, NULL));
  OK(run(f));
  HOLDS(f->y, float, 11, 21, 30, 40);

  desc.entry = "absent";
  REFUSED(plait_device_kernel(f->device, &desc, &kernel), "it has 'run'");
  desc.spirv_size -= 1;
  REFUSED(plait_device_kernel(f->device, &desc, &kernel), "4-byte words");
  REFUSED(plait_device_kernel(f->device, NULL, &kernel), "`desc` is null");
}

const Test kComputeTests[] = {TEST(devices_describe_themselves),
                              TEST(a_library_tells_its_signatures),
                              TEST(arguments_go_by_position_and_by_name),
                              TEST(constants_structs_and_marks_reach_the_kernel),
                              TEST(grids_count_groups_or_come_from_the_device),
                              TEST(the_most_arguments_arrive_in_their_places),
                              TEST(a_bundle_loads_from_bytes_that_are_then_dropped),
                              TEST(operations_take_views_and_numbers),
                              TEST(a_sort_has_two_outputs_and_an_order),
                              TEST(a_program_takes_new_arguments_grids_and_buffers),
                              TEST(bodies_repeat_and_depend_on_a_condition),
                              TEST(compile_options_reach_the_source),
                              TEST(foreign_code_declares_its_parameters),
                              {NULL, NULL}};
