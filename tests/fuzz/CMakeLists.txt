# libfuzzer.cpp is built by fuzz.mk, with Clang.
add_executable(test_fuzz mutation_test.cpp readers.cpp)
target_link_libraries(test_fuzz PRIVATE test_support GTest::gtest_main)
gtest_discover_tests(test_fuzz DISCOVERY_MODE PRE_TEST)
