// Binds to the symbol versions that glibc 2.17 has. Since 2.34 these have newer default versions.
#pragma once

#include <dlfcn.h>

#if defined(__x86_64__)
#define LIMITER_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define LIMITER_GLIBC "GLIBC_2.17"
#else
#error "The limiter has jump stubs for x86-64 and arm64 only."
#endif

asm(".symver dladdr, dladdr@" LIMITER_GLIBC);
asm(".symver dlclose, dlclose@" LIMITER_GLIBC);
asm(".symver dlopen, dlopen@" LIMITER_GLIBC);
asm(".symver dlvsym, dlvsym@" LIMITER_GLIBC);
