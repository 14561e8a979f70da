# The library (gradus::gradus) and its xtensor bridge (gradus::xtensor).

include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
find_package(xtensor REQUIRED)
find_package(xtensor-blas REQUIRED)
find_package(nlohmann_json REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/xtensor.cmake)

# Headers sit beside their sources; these links make them <gradus/...> in the tree too.
set(gradus_folders lib autograd nn optim data train)
set(gradus_links ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${gradus_links}/gradus)
foreach(entry IN LISTS gradus_folders ITEMS apps tests include/gradus.hpp include/xtensor.hpp)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${gradus_links}/gradus/${name} SYMBOLIC)
endforeach()

list(TRANSFORM gradus_folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
list(FILTER sources EXCLUDE REGEX "/train/distributed/")

add_library(gradus ${sources})
add_library(gradus::gradus ALIAS gradus)
set_target_properties(gradus PROPERTIES POSITION_INDEPENDENT_CODE ON VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
gradus_group_sources(gradus)
target_compile_features(gradus PUBLIC cxx_std_20)
target_include_directories(gradus PUBLIC $<BUILD_INTERFACE:${gradus_links}>)
# The kernels say where they fuse a multiply and an add, so that the bits don't depend on the optimizer's mood.
target_compile_options(gradus PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
                                      -fno-semantic-interposition ${gradus_xtensor_flags})
# For the ops on tiny tensors: copying neighbouring fields as one vector stalls on those that were just written, and
# aligned functions depend less on where the linker puts them.
target_compile_options(gradus PRIVATE -fno-tree-slp-vectorize -falign-functions=64)
target_link_libraries(gradus PRIVATE OpenMP::OpenMP_CXX Threads::Threads hwy::hwy gradus::openblas ZLIB::ZLIB Iconv::Iconv
                      $<BUILD_INTERFACE:xtensor> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# A host project's -ffast-math would make a shared library switch denormals off for every program that loads it.
target_link_options(gradus PRIVATE -fno-fast-math)
# A host project that sets no build type still gets fast kernels.
if(NOT PROJECT_IS_TOP_LEVEL)
  target_compile_options(gradus BEFORE PRIVATE "$<$<CONFIG:>:-O3;-DNDEBUG>")
endif()

add_subdirectory(train/distributed)
