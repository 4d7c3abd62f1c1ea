add_gtest(grouping_test SOURCES grouping_test.cc LIBRARIES ledger)
