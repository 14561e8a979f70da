# The apps' tests run the built programs, as users do.

if(NOT GRADUS_BUILD_APPS)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_apps ${sources} ${PROJECT_SOURCE_DIR}/apps/bench/contest.cpp ${PROJECT_SOURCE_DIR}/apps/bench/summary.cpp)
target_link_libraries(test_apps PRIVATE test_support gradus_experiments GTest::gtest_main)
target_compile_definitions(test_apps PRIVATE GRADUS_PROGRAM_DIR="${PROJECT_BINARY_DIR}/bin" GRADUS_CMAKE="${CMAKE_COMMAND}")
if(NOT TARGET bench)
  target_compile_definitions(test_apps PRIVATE GRADUS_NO_BENCH)
endif()
gtest_discover_tests(test_apps DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS apps)
