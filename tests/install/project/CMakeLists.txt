# A user's project, which gets gradus in whichever way is asked for.

cmake_minimum_required(VERSION 3.22)
project(user CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(gradus GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(gradus)
elseif(SOURCE_FOLDER)
  add_subdirectory(${SOURCE_FOLDER} gradus)
else()
  find_package(gradus 0.1 REQUIRED OPTIONAL_COMPONENTS distributed)
endif()

add_executable(fit fit.cpp)
target_link_libraries(fit PRIVATE gradus::gradus)
add_executable(bridge bridge.cpp)
target_link_libraries(bridge PRIVATE gradus::xtensor)
# A shared object can hold the library only if that is position-independent.
add_library(plugin MODULE fit.cpp)
target_link_libraries(plugin PRIVATE gradus::gradus)
if(TARGET gradus::distributed)
  add_executable(ranks ranks.cpp)
  target_link_libraries(ranks PRIVATE gradus::distributed)
endif()
