// Runs every test on each of PLAIT_TEST_DEVICES, or else on every device there is.
#define _POSIX_C_SOURCE 200809L

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "check.h"

static void* kept[64];
static size_t kept_count;

void check(const char* file, int line, const char* what, int passed) {
  if (passed) return;
  fprintf(stderr, "%s:%d: %s\n", file, line, what);
  _Exit(1);
}

void check_status(const char* file, int line, plait_status status, plait_status expected,
                  const char* words) {
  if (status == expected && (words == NULL || strstr(plait_last_error(), words) != NULL)) return;
  fprintf(stderr, "expected %s (%s), but got %s (%s)\n", plait_status_name(expected),
          words != NULL ? words : "", plait_status_name(status), plait_last_error());
  check(file, line, "wrong status or message", 0);
}

int holds(const plait_buffer* buffer, const void* expected, size_t size) {
  char found[256];
  CHECK(size <= sizeof found);
  OK(plait_buffer_read(buffer, found, size));
  return memcmp(found, expected, size) == 0;
}

int equal(const char* a, const char* b) { return strcmp(a, b) == 0; }

void* keep(void* handle) {
  CHECK(handle != NULL && kept_count < COUNT(kept));
  return kept[kept_count++] = handle;
}

plait_buffer* zeros(const Fixture* f, plait_dtype dtype, int64_t count, int32_t memory) {
  const plait_buffer_options options = {.struct_size = sizeof options, .memory = memory};
  plait_buffer* buffer;
  OK(plait_device_buffer(f->device, dtype, &count, 1, &options, &buffer));
  return keep(buffer);
}

plait_buffer* slice(const plait_buffer* buffer, uint64_t first, uint64_t count) {
  plait_buffer* view;
  OK(plait_buffer_slice(buffer, first, count, &view));
  return keep(view);
}

plait_event* new_event(const Fixture* f) {
  plait_event* event;
  OK(plait_device_event(f->device, &event));
  return keep(event);
}

uint64_t record_saxpy(const Fixture* f, const plait_buffer* x, const plait_buffer* y, double a) {
  const plait_grid grid = {.rank = 1, .extent = {4}};
  const plait_arg args[] = {{.buffer = x}, {.buffer = y}, {.kind = PLAIT_ARG_REAL, .real = a}};
  uint64_t index;
  OK(plait_commands_dispatch(f->list, f->saxpy, &grid, args, COUNT(args), &index));
  return index;
}

plait_status run(const Fixture* f) {
  plait_submission* submission;
  OK(plait_commands_submit(f->list, &submission));
  return plait_submission_wait(keep(submission), FOREVER);
}

const char* test_file(const char* name) {
  static char path[4096];
  const char* root = getenv("PLAIT_SOURCE_DIR");
  snprintf(path, sizeof path, "%s/tests/%s", root != NULL ? root : ".", name);
  return path;
}

uint64_t value_of(const plait_event* event) {
  uint64_t value;
  OK(plait_event_value(event, &value));
  return value;
}

void count_drop(void* event) { OK(plait_event_signal(event, value_of(event) + 1)); }

static uint64_t active_bytes(const plait_device* device) {
  plait_memory_stats stats = {.struct_size = sizeof stats};
  OK(plait_device_memory(device, &stats));
  return stats.active;
}

static void run_test(const Test* test, Fixture f) {
  fprintf(stderr, "[ RUN ] %s/%s\n", test->name, f.backend);
  OK(plait_device_commands(f.device, &f.list));
  keep(f.list);
  f.x = zeros(&f, PLAIT_DTYPE_F32, 4, PLAIT_MEMORY_DEVICE);
  f.y = zeros(&f, PLAIT_DTYPE_F32, 4, PLAIT_MEMORY_DEVICE);
  OK(plait_buffer_write(f.x, (float[]){1, 2, 3, 4}, 16));
  OK(plait_buffer_write(f.y, (float[]){10, 20, 30, 40}, 16));
  test->run(&f);
  OK(plait_device_synchronize(f.device));
  while (kept_count != 0) plait_release(kept[--kept_count]);
  // Another device's list may let go of this one's buffers a moment after it has finished with
  // them.
  for (int tries = 0; active_bytes(f.device) != 0; ++tries) {
    CHECK(tries < 60000);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  }
}

// A name that ends in '?' may be absent.
static int run_tests(const char* name) {
  const Test* const suites[] = {kComputeTests, kMemoryTests, kCompletionTests, kMisuseTests};
  char backend[64];
  snprintf(backend, sizeof backend, "%.*s", (int)strcspn(name, "?"), name);
  Fixture f = {.backend = backend};
  const plait_status opened = plait_device_open(backend, NULL, &f.device);
  if (opened != PLAIT_OK && strchr(name, '?') != NULL) return 0;
  OK(opened);
  OK(plait_device_load(f.device, test_file("c/kernels.slang"), &f.library));
  OK(plait_library_kernel(f.library, "saxpy", NULL, 0, &f.saxpy));
  int count = 0;
  for (size_t suite = 0; suite < COUNT(suites); ++suite) {
    for (const Test* test = suites[suite]; test->name != NULL; ++test, ++count) run_test(test, f);
  }
  plait_release(f.device);
  plait_release(f.library);
  plait_release(f.saxpy);
  return count;
}

// A garbage collector's finalisers may run this late, after the thread's own storage has gone.
static void fail_at_exit(void) { REFUSED(plait_device_trim(NULL), "`device` is null"); }

int main(void) {
  CHECK(equal(plait_last_error(), ""));
  CHECK(atexit(fail_at_exit) == 0);
  int count = 0;
  const char* listed = getenv("PLAIT_TEST_DEVICES");
  if (listed != NULL) {
    char names[256];
    char* rest;
    snprintf(names, sizeof names, "%s", listed);
    for (char* name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
      count += run_tests(name);
    }
  } else {
    plait_device_list* devices;
    uint64_t device_count;
    OK(plait_devices(&device_count, &devices));
    for (uint64_t index = 0; index < device_count; ++index) {
      plait_device_info info = {.struct_size = sizeof info};
      OK(plait_device_list_get(devices, index, &info));
      count += run_tests(info.backend);
    }
    plait_release(devices);
  }
  printf("Ran %d tests\n", count);
  return 0;
}
