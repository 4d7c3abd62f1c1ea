add_gtest(base_test SOURCES loop_test.cc printable_test.cc LIBRARIES base)
