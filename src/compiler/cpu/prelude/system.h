// What a kernel takes from the system's C library. No header of that is needed.
//
// Text is flushed at once, as a GPU's is when its list ends. Behind a pipe, such as a notebook's,
// it would otherwise show only at exit.
extern "C" int fflush(void*);

#if !defined(_WIN32)

#define PLAIT_EXPORT __attribute__((visibility("default")))

extern "C" void* aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__);
extern "C" void free(void*);
extern "C" int printf(const char*, ...);
#if defined(__APPLE__)
extern "C" void* __stdoutp;
#define printf(...) (printf(__VA_ARGS__), fflush(__stdoutp))
#else
extern "C" void* stdout;
#define printf(...) (printf(__VA_ARGS__), fflush(stdout))
#endif

#else

// A kernel is linked with ucrtbase.dll alone, so what a compiler's own libraries would add is here.
#define PLAIT_EXPORT __attribute__((dllexport))

extern "C" {

void* _aligned_malloc(__SIZE_TYPE__ bytes, __SIZE_TYPE__ alignment);
void _aligned_free(void*);
void* __acrt_iob_func(unsigned stream);
int __stdio_common_vfprintf(u64 options, void* file, const char* format, void* locale,
                            __builtin_va_list values);

int DllMainCRTStartup(void*, unsigned, void*) { return 1; }

// Compilers call these in place of a sine with a cosine, and of a power of two. Each `volatile`
// keeps them from doing so here.
void sincos(f64 x, f64* sine, f64* cosine) {
  const volatile f64 same = x;
  *sine = __builtin_sin(x);
  *cosine = __builtin_cos(same);
}
void sincosf(f32 x, f32* sine, f32* cosine) {
  const volatile f32 same = x;
  *sine = __builtin_sinf(x);
  *cosine = __builtin_cosf(same);
}
f32 ldexpf(f32 x, int exponent) {
  const volatile f64 wide = x;
  return f32(__builtin_ldexp(wide, exponent));
}
}

// The stack grows a page at a time, so a function with a large frame first has this touch the RAX
// bytes below it. It keeps every register.
__asm__(R"(
  .text
  .globl ___chkstk_ms
___chkstk_ms:
  push %rcx
  push %rax
  lea 24(%rsp), %rcx
  jmp 2f
1:
  sub $4096, %rcx
  sub $4096, %rax
  test %eax, (%rcx)
2:
  cmp $4096, %rax
  ja 1b
  sub %rax, %rcx
  test %eax, (%rcx)
  pop %rax
  pop %rcx
  ret
)");

inline void plait_print(const char* format, ...) {
  void* const output = __acrt_iob_func(1);
  __builtin_va_list values;
  __builtin_va_start(values, format);
  __stdio_common_vfprintf(0, output, format, nullptr, values);
  __builtin_va_end(values);
  fflush(output);
}

#define printf plait_print
#define aligned_alloc(alignment, bytes) _aligned_malloc(bytes, alignment)
#define free _aligned_free

#endif
