// What the limiter is linked against in place of libdl; nothing loads it. Since glibc 2.34 these
// functions are in libc, and a loader before 2.30 refuses a program that expects them there.

extern "C" {
void dladdr() {}
void dlclose() {}
void dlopen() {}
void dlvsym() {}
}
