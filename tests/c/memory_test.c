#include "check.h"

static void views_share_their_buffer(Fixture* f) {
  plait_buffer *square, *turned, *column, *wide, *reversed, *bits;
  OK(plait_buffer_reshape(f->x, SHAPE(2, 2), 2, &square));
  OK(plait_buffer_transpose(keep(square), SHAPE(1, 0), 2, &turned));
  HOLDS(keep(turned), float, 1, 3, 2, 4);
  OK(plait_buffer_subview(square, SHAPE(0, 1), SHAPE(2, 1), 2, &column));
  OK(plait_buffer_broadcast(keep(column), SHAPE(2, 3), 2, &wide));
  HOLDS(keep(wide), float, 2, 2, 2, 4, 4, 4);
  OK(plait_buffer_view(f->x, SHAPE(4), SHAPE(-1), 1, 3, &reversed));
  HOLDS(keep(reversed), float, 4, 3, 2, 1);
  OK(plait_buffer_reinterpret(slice(f->x, 1, 1), PLAIT_DTYPE_U16, &bits));
  HOLDS(keep(bits), uint16_t, 0, 0x4000);

  plait_buffer_info info = {.struct_size = sizeof info};
  OK(plait_buffer_get_info(wide, &info));
  CHECK(info.dtype == PLAIT_DTYPE_F32 && info.element_bytes == 4 && info.count == 6);
  CHECK(info.rank == 2 && info.shape[0] == 2 && info.shape[1] == 3 && info.shape[2] == 0);
  CHECK(!info.read_only);
  CHECK(!info.dense && info.strides[0] == 2 && info.strides[1] == 0 && info.offset == 1);

  OK(plait_commands_fill(f->list, column, &(float){7}, 4));
  OK(plait_commands_copy(f->list, reversed, f->y));
  OK(run(f));
  HOLDS(f->y, float, 7, 3, 7, 1);
}

static void every_type_has_its_size(Fixture* f) {
  const uint64_t sizes[] = {
      [PLAIT_DTYPE_OPAQUE] = 1, [PLAIT_DTYPE_BOOL] = 1, [PLAIT_DTYPE_I8] = 1,
      [PLAIT_DTYPE_U8] = 1,     [PLAIT_DTYPE_I16] = 2,  [PLAIT_DTYPE_U16] = 2,
      [PLAIT_DTYPE_I32] = 4,    [PLAIT_DTYPE_U32] = 4,  [PLAIT_DTYPE_I64] = 8,
      [PLAIT_DTYPE_U64] = 8,    [PLAIT_DTYPE_F16] = 2,  [PLAIT_DTYPE_BF16] = 2,
      [PLAIT_DTYPE_F32] = 4,    [PLAIT_DTYPE_F64] = 8};
  for (plait_dtype dtype = 0; dtype < (plait_dtype)COUNT(sizes); ++dtype) {
    plait_buffer* file;
    plait_buffer_info info = {.struct_size = sizeof info};
    OK(plait_device_map_file(f->device, test_file("c/kernels.slang"), dtype, 3, 1, &file));
    OK(plait_buffer_get_info(keep(file), &info));
    CHECK(info.dtype == dtype && info.element_bytes == sizes[dtype] && info.count == 1);
    CHECK(info.read_only && info.dense);
    CHECK(holds(file, "ort plait", sizes[dtype]));
  }
}

static void a_mapped_file_is_read_only(Fixture* f) {
  const char* path = test_file("c/kernels.slang");
  plait_buffer* file;
  OK(plait_device_map_file(f->device, path, PLAIT_DTYPE_U8, 7, -1, &file));
  CHECK(holds(slice(keep(file), 0, 5), "plait", 5));
  FAILS(plait_commands_fill(f->list, file, "x", 1), PLAIT_READ_ONLY, "kernels.slang");
  REFUSED(plait_device_map_file(f->device, path, PLAIT_DTYPE_U8, 0, -2, &file), "`count` is -2");
  FAILS(plait_device_map_file(f->device, test_file("c/absent"), PLAIT_DTYPE_U8, 0, -1, &file),
        PLAIT_IO, "absent");
}

static void a_mapping_keeps_work_out_until_it_is_released(Fixture* f) {
  plait_buffer* shared = zeros(f, PLAIT_DTYPE_F32, 4, PLAIT_MEMORY_SHARED);
  plait_mapping* mapping;
  void* data;
  OK(plait_buffer_map(shared, PLAIT_ACCESS_WRITE, &data, &mapping));
  ((float*)data)[2] = 100;
  record_saxpy(f, f->x, shared, 2);
  FAILS(plait_commands_submit(f->list, NULL), PLAIT_BUFFER_IN_USE, "mapping");
  plait_release(mapping);
  OK(run(f));

  plait_buffer *scalar, *gaps;
  OK(plait_buffer_reshape(slice(shared, 2, 1), NULL, 0, &scalar));
  OK(plait_buffer_map(keep(scalar), PLAIT_ACCESS_READ, &data, &mapping));
  CHECK(*(const float*)data == 106);
  keep(mapping);
  OK(plait_buffer_view(shared, SHAPE(2), SHAPE(2), 1, 0, &gaps));
  REFUSED(plait_buffer_map(keep(gaps), PLAIT_ACCESS_READ, &data, &mapping), "must be dense");
  CHECK(data == NULL && mapping == NULL);
  REFUSED(plait_buffer_map(f->x, PLAIT_ACCESS_READ, &data, &mapping), "is device memory");
  REFUSED(plait_buffer_map(shared, PLAIT_ACCESS_ACCUMULATE, &data, &mapping), "`access` is 2");
}

static void empty_buffers_need_no_pointers(Fixture* f) {
  plait_buffer* empty = zeros(f, PLAIT_DTYPE_F32, 0, PLAIT_MEMORY_SHARED);
  plait_mapping* mapping;
  void* data;
  OK(plait_buffer_write(empty, NULL, 0));
  OK(plait_buffer_read(empty, NULL, 0));
  OK(plait_commands_upload(f->list, NULL, 0, empty));
  OK(run(f));
  OK(plait_buffer_map(empty, PLAIT_ACCESS_WRITE, &data, &mapping));
  keep(mapping);
}

static void an_import_is_dropped_once_whether_or_not_it_succeeds(Fixture* f) {
  plait_event* drops = new_event(f);
  plait_buffer* imported;
  REFUSED(plait_device_import(f->device, NULL, PLAIT_ACCESS_WRITE, PLAIT_DTYPE_F32, SHAPE(4), 1,
                              drops, count_drop, NULL),
          "`buffer` is null");
  CHECK(value_of(drops) == 1);

  uint32_t interop;
  float host[4] = {0};
  void* native = host;
  OK(plait_device_supports(f->device, "native_interop", &interop));
  CHECK(plait_buffer_native(f->y, &native) == (interop ? PLAIT_OK : PLAIT_UNSUPPORTED));
  const plait_status status =
      plait_device_import(f->device, native, PLAIT_ACCESS_WRITE, PLAIT_DTYPE_F32, SHAPE(4), 1,
                          drops, count_drop, &imported);
  if (interop) {
    OK(status);
    record_saxpy(f, f->x, imported, 1);
    plait_release(imported);
    CHECK(value_of(drops) == 1);
    OK(run(f));
    OK(plait_device_import(f->device, native, PLAIT_ACCESS_READ, PLAIT_DTYPE_F32, SHAPE(4), 1, NULL,
                           NULL, &imported));
    HOLDS(keep(imported), float, 11, 22, 33, 44);
    FAILS(plait_buffer_write(imported, host, sizeof host), PLAIT_READ_ONLY, "read-only");
  } else {
    FAILS(status, PLAIT_UNSUPPORTED, "native_interop");
  }
  OK(plait_event_wait(drops, 2, FOREVER));
  CHECK(value_of(drops) == 2);
}

static void limits_hold_and_are_reported(Fixture* f) {
  plait_memory_stats before = {.struct_size = sizeof before};
  plait_memory_stats stats = before;
  OK(plait_device_memory(f->device, &before));
  CHECK(before.active == 512 && before.peak >= 512 && before.system_allocations > 0);
  OK(plait_device_set_memory_limit(f->device, 1 << 23));
  OK(plait_device_set_cache_limit(f->device, 1 << 22));
  plait_buffer* buffer;
  FAILS(plait_device_buffer(f->device, PLAIT_DTYPE_U8, SHAPE(1 << 24), 1, NULL, &buffer),
        PLAIT_OUT_OF_MEMORY, "limit");
  OK(plait_device_buffer(f->device, PLAIT_DTYPE_U8, SHAPE(1 << 20), 1, NULL, &buffer));
  plait_release(buffer);
  OK(plait_device_synchronize(f->device));
  OK(plait_device_memory(f->device, &stats));
  CHECK(stats.limit == 1 << 23 && stats.cache_limit == 1 << 22 && stats.cached >= 1 << 20);
  const uint64_t cached = stats.cached;
  OK(plait_device_trim(f->device));
  OK(plait_device_memory(f->device, &stats));
  CHECK(stats.cached < cached);
  OK(plait_device_set_memory_limit(f->device, before.limit));
  OK(plait_device_set_cache_limit(f->device, before.cache_limit));
}

static void options_reach_the_device_and_the_buffer(Fixture* f) {
  plait_device_options options = {.struct_size = sizeof options, .capabilities = "warp9"};
  plait_device* device;
  REFUSED(plait_device_open(f->backend, &options, &device), "warp9");
  options = (plait_device_options){.struct_size = sizeof options, .checked = 1};
  OK(plait_device_open(f->backend, &options, &device));
  const plait_buffer_options raw = {.struct_size = sizeof raw, .label = "raw", .unzeroed = 1};
  plait_buffer* buffer;
  OK(plait_device_buffer(device, PLAIT_DTYPE_F32, SHAPE(4), 1, &raw, &buffer));
  plait_release(device);                         // The buffer holds it.
  HOLDS(keep(buffer), int32_t, -1, -1, -1, -1);  // What checked mode leaves in unzeroed memory.

  const plait_arg args[] = {{.buffer = buffer}, {.buffer = f->y}, {.kind = PLAIT_ARG_REAL}};
  FAILS(plait_commands_dispatch(f->list, f->saxpy, &(plait_grid){.rank = 1}, args, 3, NULL),
        PLAIT_WRONG_DEVICE, "'raw'");
}

const Test kMemoryTests[] = {TEST(views_share_their_buffer),
                             TEST(every_type_has_its_size),
                             TEST(a_mapped_file_is_read_only),
                             TEST(a_mapping_keeps_work_out_until_it_is_released),
                             TEST(empty_buffers_need_no_pointers),
                             TEST(an_import_is_dropped_once_whether_or_not_it_succeeds),
                             TEST(limits_hold_and_are_reported),
                             TEST(options_reach_the_device_and_the_buffer),
                             {NULL, NULL}};
