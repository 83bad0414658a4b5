// What the tests of the C API share. A failed check ends the program.
#ifndef PLAIT_TESTS_C_CHECK_H_
#define PLAIT_TESTS_C_CHECK_H_

#include <plait/plait.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition) check(__FILE__, __LINE__, #condition, (condition))
#define OK(call) check_status(__FILE__, __LINE__, (call), PLAIT_OK, NULL)
#define FAILS(call, status, words) check_status(__FILE__, __LINE__, (call), status, words)
#define REFUSED(call, words) FAILS(call, PLAIT_INVALID_ARGUMENT, words)
/// Reads a buffer, and compares it with the elements that follow their type.
#define HOLDS(buffer, type, ...) \
  CHECK(holds(buffer, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))
#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})
#define FOREVER (-1)

void check(const char* file, int line, const char* what, int passed);
void check_status(const char* file, int line, plait_status status, plait_status expected,
                  const char* words);
int holds(const plait_buffer* buffer, const void* expected, size_t size);
int equal(const char* a, const char* b);

/// Made anew for each test. `x` holds 1, 2, 3, 4 and `y` 10, 20, 30, 40, as f32.
typedef struct Fixture {
  const char* backend;
  plait_device* device;
  plait_library* library;  ///< Of kernels.slang.
  plait_kernel* saxpy;
  plait_buffer *x, *y;
  plait_commands* list;
} Fixture;

typedef struct Test {
  const char* name;
  void (*run)(Fixture* f);
} Test;
#define TEST(name) {#name, name}

// Each ends in a null name.
extern const Test kCompletionTests[], kComputeTests[], kMemoryTests[], kMisuseTests[];

/// Releases the handle when the test ends.
void* keep(void* handle);
// These keep what they return.
plait_buffer* zeros(const Fixture* f, plait_dtype dtype, int64_t count, int32_t memory);
plait_buffer* slice(const plait_buffer* buffer, uint64_t first, uint64_t count);
plait_event* new_event(const Fixture* f);

/// Records y += a * x.
uint64_t record_saxpy(const Fixture* f, const plait_buffer* x, const plait_buffer* y, double a);
/// Submits the fixture's list, and waits for it.
plait_status run(const Fixture* f);
/// A file of tests/. The next call replaces the text.
const char* test_file(const char* name);

/// A plait_drop_fn that adds 1 to a plait_event, for which a test can then wait.
void count_drop(void* event);
uint64_t value_of(const plait_event* event);

#endif  // PLAIT_TESTS_C_CHECK_H_
