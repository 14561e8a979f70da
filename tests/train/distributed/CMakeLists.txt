# These tests start distributed_worker under mpirun.

if(NOT TARGET gradus_distributed OR NOT TARGET gradus_support)
  return()
endif()
find_program(MPIRUN mpirun)
if(NOT MPIRUN)
  return()
endif()

add_executable(distributed_worker worker.cpp)
target_link_libraries(distributed_worker PRIVATE gradus::distributed)
target_compile_options(distributed_worker PRIVATE -O0)

add_executable(test_distributed distributed_test.cpp)
add_dependencies(test_distributed distributed_worker)
target_compile_definitions(test_distributed PRIVATE GRADUS_MPIRUN="${MPIRUN}"
                                                    GRADUS_WORKER="$<TARGET_FILE:distributed_worker>")
target_link_libraries(test_distributed PRIVATE test_support gradus_support GTest::gtest_main)
gtest_discover_tests(test_distributed DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
