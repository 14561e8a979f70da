# These tests run the programs of ops that the benchmark also uses.

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/apps/bench/ops/*.cpp)
add_library(program_checks STATIC ${sources} compare_program.cpp)
target_link_libraries(program_checks PUBLIC test_support)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_autograd ${sources})
target_link_libraries(test_autograd PRIVATE program_checks GTest::gtest_main)
gtest_discover_tests(test_autograd DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS autograd)

# For `make random-programs`.
add_executable(check_programs EXCLUDE_FROM_ALL check_programs.cpp)
target_link_libraries(check_programs PRIVATE program_checks)
