add_gtest(cdi_test
  SOURCES spec_directory_test.cc unread_specs_test.cc
  LIBRARIES cdi)
