// For a source whose every snprintf only joins strings. The real one brings in floating-point
// formatting, and with that soft doubles and malloc.
#include <stdio.h>

#include <cstdio>

template <typename... Strings>
static int selbuild_join(char* buffer, size_t size, const char*, Strings... strings) {
  const char* const all[] = {strings...};
  size_t length = 0;
  for (const char* text : all) {
    for (; *text; ++text, ++length) {
      if (length + 1 < size) buffer[length] = *text;
    }
  }
  if (size) buffer[length < size ? length : size - 1] = '\0';
  return static_cast<int>(length);
}

#undef snprintf
#define snprintf selbuild_join
