add_gtest(grouping_test
  SOURCES grouping_test.cc ${PROJECT_SOURCE_DIR}/daemon/ledger/grouping.cc LIBRARIES hal)
