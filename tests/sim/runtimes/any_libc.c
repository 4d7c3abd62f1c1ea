// A HIP runtime of one call or, with -DPROGRAM, a program that prints how many MiB it gets from it.
// Plain C, so that a test can build both against musl or an old glibc.

#include <stddef.h>
#include <stdio.h>

int hipMalloc(void** address, size_t bytes);

#ifdef PROGRAM
int main(void) {
  int count = 0;
  for (void* address; count < 2048 && hipMalloc(&address, 1 << 20) == 0;) ++count;
  printf("%d\n", count);
  return 0;
}
#else
int hipMalloc(void** address, size_t bytes) {
  static size_t end;
  *address = (void*)(end += bytes);
  return 0;
}
#endif
