// A library for SharedLibrary's tests to load.
extern "C" int Answer() { return 42; }
