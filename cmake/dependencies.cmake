# What the library links. The installed package reads this file too, when the library is static.

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)

# Found by name, because a host project's BLAS::BLAS may be another vendor's.
find_library(GRADUS_OPENBLAS openblas REQUIRED)
if(NOT TARGET gradus::openblas)
  add_library(gradus::openblas UNKNOWN IMPORTED)
  set_target_properties(gradus::openblas PROPERTIES IMPORTED_LOCATION ${GRADUS_OPENBLAS})
endif()
