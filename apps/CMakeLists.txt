# The gradus command, the examples and the benchmarks. Programs are built into bin/.

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(gradus_support STATIC ${sources})
target_link_libraries(gradus_support PUBLIC gradus fmt::fmt CLI11::CLI11)
# Reading options needs no speed, and takes three times as long to build with it.
set_source_files_properties(support/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(GLOB sources CONFIGURE_DEPENDS experiments/*.cpp)
add_library(gradus_experiments STATIC ${sources})
target_link_libraries(gradus_experiments PUBLIC gradus_support)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(gradus_command ${sources})
set_target_properties(gradus_command PROPERTIES OUTPUT_NAME gradus)
set_source_files_properties(command/main.cpp PROPERTIES COMPILE_DEFINITIONS GRADUS_VERSION="${PROJECT_VERSION}")
target_link_libraries(gradus_command PRIVATE gradus_experiments OpenMP::OpenMP_CXX)

# The time goes into the library's kernels; the code around them gains nothing from more than this.
foreach(target gradus_support gradus_experiments gradus_command)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  gradus_group_sources(${target})
endforeach()

add_custom_target(examples)
file(GLOB sources CONFIGURE_DEPENDS examples/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE gradus_support gradus::xtensor $<TARGET_NAME_IF_EXISTS:gradus::distributed>)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  add_dependencies(examples ${name})
endforeach()

# The benchmark replaces malloc to count its calls, and so do the sanitizers.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_subdirectory(bench)
endif()
