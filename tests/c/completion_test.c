#include <stdio.h>
#include <unistd.h>

#include "check.h"

#if defined(_WIN32)
#include <fcntl.h>
#define pipe(ends) _pipe(ends, 4096, _O_BINARY)
#endif

typedef struct Record {
  plait_event* drops;
  int calls;
  plait_status status;
  char message[256];
} Record;

static void drop_record(void* record) { count_drop(((Record*)record)->drops); }

static void note_outcome(void* user, plait_status status, const char* message) {
  Record* record = user;
  ++record->calls;
  record->status = status;
  snprintf(record->message, sizeof record->message, "%s", message);
}

static plait_status double_in_place(void* user, const plait_use* uses, uint64_t count) {
  CHECK(count == 1 && uses[0].access == PLAIT_ACCESS_WRITE);
  ++((Record*)user)->calls;
  plait_release((void*)uses[0].buffer);  // As a careless finaliser would. It is only lent.
  plait_mapping* mapping;
  void* data;
  OK(plait_buffer_map(uses[0].buffer, PLAIT_ACCESS_WRITE, &data, &mapping));
  for (int at = 0; at < 4; ++at) ((float*)data)[at] *= 2;
  plait_release(mapping);
  return PLAIT_OK;
}

static plait_status fail_as_told(void* user, const plait_use* uses, uint64_t count) {
  const Record* record = user;
  CHECK(count == 1 && uses != NULL);
  return record->message[0] != '\0' ? plait_fail(record->status, record->message) : record->status;
}

static void an_event_holds_a_list_and_waits_time_out(Fixture* f) {
  plait_event* event = new_event(f);
  plait_submission* submission;
  Record record = {.drops = new_event(f), .status = -1, .message = "?"};
  OK(plait_commands_wait(f->list, event, 1));
  record_saxpy(f, f->x, f->y, 1);
  OK(plait_commands_signal(f->list, event, 5));
  OK(plait_commands_submit(f->list, &submission));
  OK(plait_submission_then(keep(submission), note_outcome, &record, drop_record));
  FAILS(plait_submission_wait(submission, 0), PLAIT_TIMED_OUT, "not finished");
  FAILS(plait_submission_wait(submission, 1000000), PLAIT_TIMED_OUT, "not finished");
  FAILS(plait_event_wait(event, 5, 1000000), PLAIT_TIMED_OUT, "not reached");
  CHECK(record.calls == 0 && value_of(event) == 0 && value_of(record.drops) == 0);

  OK(plait_event_signal(event, 1));
  OK(plait_event_wait(event, 5, INT64_MAX));
  OK(plait_submission_wait(submission, INT64_MAX));
  CHECK(record.calls == 1 && record.status == PLAIT_OK && equal(record.message, ""));
  CHECK(value_of(event) == 5 && value_of(record.drops) == 1);
  OK(plait_submission_wait(submission, 0));
  OK(plait_submission_then(submission, note_outcome, &record, NULL));
  CHECK(record.calls == 2);
  REFUSED(plait_submission_then(submission, NULL, &record, drop_record), "`done` is null");
  CHECK(value_of(record.drops) == 2);
  HOLDS(f->y, float, 11, 22, 33, 44);
}

static void a_host_step_is_ordered_and_follows_rebinding(Fixture* f) {
  Record record = {.drops = new_event(f)};
  const plait_use use = {.buffer = f->y, .access = PLAIT_ACCESS_WRITE};
  record_saxpy(f, f->x, f->y, 1);
  OK(plait_commands_host(f->list, &use, 1, double_in_place, &record, drop_record));
  record_saxpy(f, f->x, f->y, 1);
  plait_program* program;
  OK(plait_commands_finish(f->list, &program));
  OK(plait_program_submit(program, NULL));
  const plait_buffer* other = zeros(f, PLAIT_DTYPE_F32, 4, PLAIT_MEMORY_DEVICE);
  OK(plait_device_synchronize(f->device));
  OK(plait_program_rebind(program, &use.buffer, &other, 1));
  CHECK(value_of(record.drops) == 0);
  OK(plait_program_submit(program, NULL));
  plait_release(program);
  HOLDS(f->y, float, 23, 46, 69, 92);
  HOLDS(other, float, 3, 6, 9, 12);
  OK(plait_event_wait(record.drops, 1, FOREVER));
  CHECK(record.calls == 2 && value_of(record.drops) == 1);
}

static void a_step_that_never_runs_is_dropped(Fixture* f) {
  plait_event* drops = new_event(f);
  plait_use use = {.buffer = f->y, .access = 3};
  REFUSED(plait_commands_host(f->list, &use, 1, fail_as_told, drops, count_drop),
          "`uses[0].access` is 3");
  REFUSED(plait_commands_host(NULL, NULL, 0, fail_as_told, drops, count_drop), "`commands`");
  REFUSED(plait_commands_host(f->list, NULL, 0, NULL, drops, count_drop), "`step` is null");
  plait_buffer* wide;
  OK(plait_buffer_broadcast(f->y, SHAPE(2, 4), 2, &wide));
  use = (plait_use){.buffer = keep(wide), .access = PLAIT_ACCESS_WRITE};
  REFUSED(plait_commands_host(f->list, &use, 1, fail_as_told, drops, count_drop), "host step");
  CHECK(value_of(drops) == 4);

  plait_commands* list;
  OK(plait_device_commands(f->device, &list));
  OK(plait_commands_host(list, NULL, 0, fail_as_told, drops, count_drop));
  CHECK(value_of(drops) == 4);
  plait_release(list);
  CHECK(value_of(drops) == 5);
}

static void a_discarded_list_is_empty_and_ready_for_more(Fixture* f) {
  record_saxpy(f, f->x, f->y, 2);
  OK(plait_commands_discard(f->list));
  record_saxpy(f, f->x, f->y, 1);
  OK(run(f));
  HOLDS(f->y, float, 11, 22, 33, 44);
  REFUSED(plait_commands_discard(NULL), "`commands`");
}

// How many bytes go to standard error when a list with a command is released.
static long said_on_release(Fixture* f, int after_a_failure) {
  plait_commands* list;
  OK(plait_device_commands(f->device, &list));
  OK(plait_commands_copy(list, f->x, f->y));
  if (after_a_failure) REFUSED(plait_commands_copy(list, NULL, f->y), "`from`");
  int ends[2];
  char text[256];
  const int before = dup(STDERR_FILENO);
  CHECK(before >= 0 && pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
  plait_release(list);
  CHECK(dup2(before, STDERR_FILENO) >= 0 && close(before) == 0 && close(ends[1]) == 0);
  const long said = read(ends[0], text, sizeof text);
  CHECK(close(ends[0]) == 0);
  return said;
}

static void a_list_that_is_released_unsubmitted_warns_unless_a_call_failed(Fixture* f) {
  CHECK(said_on_release(f, 0) > 0);
  CHECK(said_on_release(f, 1) == 0);
}

static void a_failed_step_reaches_all_who_depend_on_it(Fixture* f) {
  Record told[] = {{.status = PLAIT_IO, .message = "the link is down"},
                   {.status = PLAIT_OUT_OF_BOUNDS},
                   {.status = -5}};
  const plait_status statuses[] = {PLAIT_IO, PLAIT_OUT_OF_BOUNDS, PLAIT_EXECUTION_FAILED};
  const char* words[] = {"the link is down", "returned 14 (out_of_bounds)", "returned -5"};
  const plait_use use = {.buffer = f->y, .access = PLAIT_ACCESS_WRITE};
  for (size_t at = 0; at < COUNT(told); ++at) {
    plait_event* event = new_event(f);
    plait_submission* submission;
    Record record = {0};
    float values[4] = {0};
    OK(plait_commands_host(f->list, &use, 1, fail_as_told, &told[at], NULL));
    OK(plait_commands_signal(f->list, event, 1));
    OK(plait_commands_submit(f->list, &submission));
    OK(plait_submission_then(keep(submission), note_outcome, &record, NULL));
    FAILS(plait_submission_wait(submission, FOREVER), statuses[at], words[at]);
    CHECK(record.calls == 1 && record.status == statuses[at]);
    CHECK(equal(record.message, plait_last_error()));
    FAILS(plait_event_wait(event, 1, FOREVER), statuses[at], words[at]);
    FAILS(plait_buffer_read(f->y, values, sizeof values), statuses[at], words[at]);
    OK(plait_buffer_write(f->y, values, sizeof values));
  }
}

static void work_outlives_every_handle(Fixture* f) {
  Fixture own = {0};
  plait_event* gate = new_event(f);
  OK(plait_device_open(f->backend, NULL, &own.device));
  OK(plait_device_load(own.device, test_file("c/kernels.slang"), &own.library));
  OK(plait_library_kernel(own.library, "saxpy", NULL, 0, &own.saxpy));
  OK(plait_device_buffer(own.device, PLAIT_DTYPE_F32, SHAPE(4), 1, NULL, &own.x));
  OK(plait_device_commands(own.device, &own.list));
  OK(plait_commands_wait(own.list, gate, 1));
  OK(plait_commands_copy(own.list, f->x, own.x));
  record_saxpy(&own, own.x, own.x, 2);
  OK(plait_commands_copy(own.list, own.x, f->y));
  plait_release(own.device);
  plait_release(own.library);
  plait_release(own.saxpy);
  plait_release(own.x);
  OK(plait_commands_submit(own.list, NULL));
  plait_release(own.list);
  OK(plait_event_signal(gate, 1));
  HOLDS(f->y, float, 3, 6, 9, 12);
}

const Test kCompletionTests[] = {
    TEST(an_event_holds_a_list_and_waits_time_out),
    TEST(a_host_step_is_ordered_and_follows_rebinding),
    TEST(a_step_that_never_runs_is_dropped),
    TEST(a_discarded_list_is_empty_and_ready_for_more),
    TEST(a_list_that_is_released_unsubmitted_warns_unless_a_call_failed),
    TEST(a_failed_step_reaches_all_who_depend_on_it),
    TEST(work_outlives_every_handle),
    {NULL, NULL}};
