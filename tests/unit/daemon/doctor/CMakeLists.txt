add_gtest(doctor_test SOURCES checks_test.cc LIBRARIES doctor)
