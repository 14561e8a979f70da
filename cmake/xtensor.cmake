# gradus::xtensor, for code that includes <gradus/xtensor.hpp>. The installed package reads this file too, so that
# the flags suit the user's compiler and xtensor.

# xtensor 0.24 crashes under the template matching that C++17 introduced; each compiler has its own switch.
# Clang 20 and later have none, and rely on lib/core/xtensor_headers.hpp.
set(gradus_xtensor_flags "")
if(xtensor_VERSION VERSION_LESS 0.26)
  set(gradus_xtensor_flags
      $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-new-ttp-matching>
      "$<$<AND:$<COMPILE_LANG_AND_ID:CXX,Clang>,$<VERSION_LESS:$<CXX_COMPILER_VERSION>,20>>:-fno-relaxed-template-template-args;-Wno-deprecated>")
endif()

if(NOT TARGET gradus::xtensor)
  find_library(GRADUS_OPENBLAS openblas REQUIRED)
  add_library(gradus::xtensor INTERFACE IMPORTED GLOBAL)
  target_compile_options(gradus::xtensor INTERFACE ${gradus_xtensor_flags})
  target_link_libraries(gradus::xtensor INTERFACE gradus::gradus xtensor ${GRADUS_OPENBLAS})
endif()
