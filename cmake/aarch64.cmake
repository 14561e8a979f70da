# A toolchain file for Debian's cross-compiler, with the AArch64 libraries unpacked in $SYSROOT.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

set(libraries $ENV{SYSROOT}/usr/lib/aarch64-linux-gnu)
set(run_path ${libraries}:${libraries}/openblas-openmp:$ENV{SYSROOT}/lib/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH $ENV{SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_LIBRARY_PATH /usr/lib/aarch64-linux-gnu/openblas-openmp)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${run_path})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=${run_path}
                                  -E GCONV_PATH=${libraries}/gconv)
