add_gtest(cdi_test SOURCES unread_specs_test.cc LIBRARIES cdi)
