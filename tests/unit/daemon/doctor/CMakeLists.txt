add_gtest(doctor_test SOURCES checks_test.cc dra_checks_test.cc LIBRARIES doctor)
