# What the library links. The installed package reads this file too, when the library is static.

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(hwy 1.0.3 QUIET)
if(NOT hwy_FOUND)
  message(FATAL_ERROR "gradus needs Highway 1.0.3 or later (found: ${hwy_CONSIDERED_VERSIONS}). Debian 12 and Ubuntu 24.04 "
                      "have it as libhwy-dev; on older systems use conda-forge's libhwy, as gradus's environment.yml does.")
endif()
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)

# Found by name, because a host project's BLAS::BLAS may be another vendor's.
find_library(GRADUS_OPENBLAS openblas REQUIRED)
if(NOT TARGET gradus::openblas)
  add_library(gradus::openblas UNKNOWN IMPORTED)
  set_target_properties(gradus::openblas PROPERTIES IMPORTED_LOCATION ${GRADUS_OPENBLAS})
endif()
