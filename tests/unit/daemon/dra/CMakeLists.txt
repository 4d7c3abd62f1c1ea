add_gtest(dra_test
  SOURCES claim_preparer_test.cc container_claims_test.cc pool_publisher_test.cc
  LIBRARIES dra ledger_rig)
