// A virtual destructor names `operator delete` even where nothing is ever allocated, and the usual
// one brings in the heap. This one frees all the same, but does not ask for `free`: newlib links
// that with `malloc`, which `operator new` asks for.
#include <stdlib.h>

#if defined(__NEWLIB__) && !defined(__PICOLIBC__)
#pragma GCC diagnostic ignored "-Wredundant-decls"
extern "C" [[gnu::weak]] void free(void*);

[[gnu::weak]] void operator delete(void* memory) noexcept {
  void (*volatile release)(void*) = free;
  if (release) release(memory);
}

[[gnu::weak]] void operator delete(void* memory, size_t) noexcept {
  operator delete(memory);
}
#endif
