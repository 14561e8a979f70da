# bench times the workloads on gradus (bench_workloads) and on the peers, which peers/peer.sh builds and starts.

add_library(gradus_workloads STATIC workloads.cpp)
target_link_libraries(gradus_workloads PUBLIC gradus)

add_executable(bench_workloads on_gradus.cpp)
target_link_libraries(bench_workloads PRIVATE gradus_workloads gradus_support)

add_executable(bench bench.cpp contest.cpp summary.cpp systems.cpp)
target_link_libraries(bench PRIVATE gradus_workloads gradus_support)
target_compile_options(bench PRIVATE -O0)
target_compile_definitions(bench PRIVATE GRADUS_PEER_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/peers/peer.sh")
add_dependencies(bench bench_workloads)

add_executable(bench_cores cores.cpp cores_names.cpp)
target_link_libraries(bench_cores PRIVATE gradus_workloads gradus_support ${CMAKE_DL_LIBS})
target_compile_options(bench_cores PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(bench_resources EXCLUDE_FROM_ALL resources.cpp)
target_link_libraries(bench_resources PRIVATE gradus_support)
target_compile_options(bench_resources PRIVATE $<$<CONFIG:Release>:-O1>)

if(TARGET gradus_distributed)
  add_executable(bench_scaling scaling.cpp)
  target_link_libraries(bench_scaling PRIVATE gradus_support gradus::distributed)
endif()
