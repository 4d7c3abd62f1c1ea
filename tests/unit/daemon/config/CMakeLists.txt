add_gtest(config_test SOURCES config_test.cc reloader_test.cc LIBRARIES config)
