# The tests mirror the source tree, with one program for each top folder: tests/nn/ becomes test_nn.

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

file(GLOB folders RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *)
foreach(folder IN LISTS folders)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    list(APPEND folders_with_own_rules ${folder})
    continue()
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  list(FILTER sources EXCLUDE REGEX /tests/train/distributed/)
  if(sources)
    add_executable(test_${folder} ${sources})
    target_link_libraries(test_${folder} PRIVATE test_support GTest::gtest_main)
    gtest_discover_tests(test_${folder} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ${folder})
  endif()
endforeach()

add_library(test_support INTERFACE)
# The library is optimized; the tests around it build three times as fast without.
target_compile_options(test_support INTERFACE -O0)
target_compile_definitions(test_support INTERFACE GRADUS_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support INTERFACE gradus::xtensor GTest::gmock rapidcheck ZLIB::ZLIB)

foreach(folder IN LISTS folders_with_own_rules ITEMS train/distributed)
  add_subdirectory(${folder})
endforeach()
add_test(NAME old_packages_are_refused COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/old_packages)
