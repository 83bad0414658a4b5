// What each thread has its own of, and that must be freed when the thread ends.
#pragma once

#include <cstdint>
#include <memory>
#include <new>

namespace plait {

/// One pointer for each thread, null at first. Unlike a thread_local object, it may still be used
/// by what runs during exit. It is never given back, so keep it in a static.
class ThreadSlot {
 public:
  /// When a thread ends, `destroy` is given its pointer, unless that is null.
  explicit ThreadSlot(void (*destroy)(void*)) noexcept;

  void* get() const noexcept;
  bool set(void* pointer) const noexcept;  ///< False if there is no memory.

 private:
  std::uintptr_t key_ = 0;
  bool is_made_ = false;
};

/// This thread's T for the use that `Tag` names. It stands in for a thread_local with a destructor,
/// whose memory MinGW's GCC may free before it has run that.
template <class T, class Tag = T>
T& thread_own() {
#if defined(__MINGW32__)
  static const ThreadSlot slot([](void* own) { delete static_cast<T*>(own); });
  if (void* const own = slot.get()) return *static_cast<T*>(own);
  auto made = std::make_unique<T>();
  if (!slot.set(made.get())) throw std::bad_alloc();
  return *made.release();
#else
  thread_local T own;
  return own;
#endif
}

}  // namespace plait
