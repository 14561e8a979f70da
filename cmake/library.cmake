# The library (gradus::gradus) and its xtensor bridge (gradus::xtensor).

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_package(xtensor REQUIRED)
find_package(xtensor-blas REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
set(BLA_VENDOR OpenBLAS)
find_package(BLAS REQUIRED)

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

# xtensor 0.24 crashes under the template matching that C++17 introduced; each compiler has its own switch.
set(gradus_xtensor_flags
    $<$<CXX_COMPILER_ID:GNU>:-fno-new-ttp-matching>
    "$<$<CXX_COMPILER_ID:Clang>:-fno-relaxed-template-template-args;-Wno-deprecated>")
if(xtensor_VERSION VERSION_GREATER_EQUAL 0.26)
  set(gradus_xtensor_flags "")
endif()

add_library(gradus ${sources})
add_library(gradus::gradus ALIAS gradus)
set_target_properties(gradus PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(gradus PUBLIC cxx_std_20)
target_include_directories(gradus PUBLIC $<BUILD_INTERFACE:${gradus_links}>)
# The kernels say where they fuse a multiply and an add, so that the bits don't depend on the optimizer's mood.
target_compile_options(gradus PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math
                                      -fno-semantic-interposition ${gradus_xtensor_flags})
target_link_libraries(gradus PRIVATE OpenMP::OpenMP_CXX Threads::Threads hwy::hwy BLAS::BLAS ZLIB::ZLIB
                      $<BUILD_INTERFACE:xtensor> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

add_library(gradus_xtensor INTERFACE)
add_library(gradus::xtensor ALIAS gradus_xtensor)
target_compile_options(gradus_xtensor INTERFACE ${gradus_xtensor_flags})
target_link_libraries(gradus_xtensor INTERFACE gradus xtensor BLAS::BLAS)
