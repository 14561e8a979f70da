# gradus::distributed, built where MPI is found.

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "MPI was not found, so gradus::distributed is left out")
  return()
endif()

add_library(gradus_distributed data_parallel.cpp job.cpp)
add_library(gradus::distributed ALIAS gradus_distributed)
set_target_properties(gradus_distributed PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(gradus_distributed INTERFACE GRADUS_DISTRIBUTED)
target_compile_options(gradus_distributed PRIVATE -fno-fast-math)
target_link_libraries(gradus_distributed PUBLIC gradus PRIVATE MPI::MPI_CXX)
