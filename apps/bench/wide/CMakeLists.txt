# `make bench-wide` and `make bench-resources`.

file(GLOB sources CONFIGURE_DEPENDS ../ops/*.cpp)
add_executable(time_programs EXCLUDE_FROM_ALL ${sources} time_programs.cpp tasks.cpp)
add_executable(bench_resources EXCLUDE_FROM_ALL resources.cpp)
foreach(target time_programs bench_resources)
  target_link_libraries(${target} PRIVATE gradus_support)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
