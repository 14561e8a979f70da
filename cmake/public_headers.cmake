# Sets public_headers to the headers that users get: those that the docs name, and all that these include.
# `cmake -DPRINT=ON -P cmake/public_headers.cmake` lists them.

cmake_policy(VERSION 3.22)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH source_root)
set(unread include/gradus.hpp include/xtensor.hpp lib/file.hpp train/distributed/distributed.hpp)
set(public_headers "")
while(unread)
  list(POP_FRONT unread header)
  if(NOT header IN_LIST public_headers)
    list(APPEND public_headers ${header})
    file(STRINGS ${source_root}/${header} included REGEX "^#include <gradus/[a-z]+/")
    list(TRANSFORM included REPLACE "^#include <gradus/([^>]*)>.*" "\\1")
    list(APPEND unread ${included})
  endif()
endwhile()

if(PRINT)
  execute_process(COMMAND printf "%s\n" ${public_headers})
endif()
