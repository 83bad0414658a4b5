// It waits in main(), and then goes on from a callback and a task.
#include <plait/plait.h>
#include <stdio.h>
#include <stdlib.h>

static plait_buffer *x, *y;
static plait_commands* list;
static plait_kernel* saxpy;

static void check(plait_status status) {
  if (status == PLAIT_OK) return;
  fprintf(stderr, "%s\n", plait_last_error());
  exit(1);
}

static plait_submission* submit_saxpy(double a) {
  const plait_grid grid = {.rank = 1, .extent = {3}};
  const plait_arg args[] = {{.buffer = x}, {.buffer = y}, {.kind = PLAIT_ARG_REAL, .real = a}};
  plait_submission* submission = NULL;
  check(plait_commands_dispatch(list, saxpy, &grid, args, 3, NULL));
  check(plait_commands_submit(list, &submission));
  return submission;
}

static void print_y(void* when) {
  float found[3];
  check(plait_buffer_read(y, found, sizeof found));
  printf("%s %g %g %g\n", (const char*)when, found[0], found[1], found[2]);
}

static void on_done(void* when, plait_status status, const char* message) {
  if (status != PLAIT_OK) fprintf(stderr, "%s\n", message);
  check(plait_start_task(print_y, when));
}

int main(void) {
  const int64_t count = 3;
  plait_device* device = NULL;
  plait_library* library = NULL;
  check(plait_device_open("auto", NULL, &device));
  check(plait_device_load(device, "saxpy.plait", &library));
  check(plait_library_kernel(library, "saxpy", NULL, 0, &saxpy));
  check(plait_device_buffer(device, PLAIT_DTYPE_F32, &count, 1, NULL, &x));
  check(plait_device_buffer(device, PLAIT_DTYPE_F32, &count, 1, NULL, &y));
  check(plait_buffer_write(x, (float[]){1, 2, 3}, sizeof(float[3])));
  check(plait_device_commands(device, &list));
  check(plait_submission_wait(submit_saxpy(2), -1));
  print_y("main");
  check(plait_submission_then(submit_saxpy(10), on_done, "task", NULL));
  return 0;
}
