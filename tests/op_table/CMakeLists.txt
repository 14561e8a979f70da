# The table of every op, the tests that run it, and the wide benchmark that times it.

add_library(op_table STATIC op_table.cpp program.cpp compare_program.cpp)
target_link_libraries(op_table PUBLIC test_support)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_op_table ${sources})
target_link_libraries(test_op_table PRIVATE op_table GTest::gtest_main)
gtest_discover_tests(test_op_table DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS op_table)

# For `make random-programs`.
add_executable(check_programs EXCLUDE_FROM_ALL check_programs.cpp)
target_link_libraries(check_programs PRIVATE op_table)

# For `make bench-wide`, which needs the table optimized.
if(TARGET gradus_support)
  add_executable(time_programs EXCLUDE_FROM_ALL op_table.cpp program.cpp benchmark/time_programs.cpp benchmark/tasks.cpp)
  target_link_libraries(time_programs PRIVATE gradus_support)
  target_compile_options(time_programs PRIVATE $<$<CONFIG:Release>:-O1>)
endif()
