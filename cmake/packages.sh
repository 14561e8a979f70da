#!/bin/sh
# packages.sh GROUP...: installs the missing packages of those groups on Debian and Ubuntu, and names what is
# missing elsewhere.
set -eu

# A group, a Debian package, and the command or header by which other systems show that they have it.
table='
build   g++                     c++
build   cmake                   cmake
build   ninja-build             ninja
build   libhwy-dev              hwy/highway.h
build   libopenblas-openmp-dev  openblas_config.h,openblas/openblas_config.h
build   libxtensor-dev          xtensor/xarray.hpp,xtensor/containers/xarray.hpp
build   libxtensor-blas-dev     xtensor-blas/xlinalg.hpp
build   nlohmann-json3-dev      nlohmann/json.hpp
build   zlib1g-dev              zlib.h
build   libcli11-dev            CLI/App.hpp
build   libfmt-dev              fmt/core.h
build   gnuplot-nox             gnuplot
test    libgtest-dev            gtest/gtest.h
test    libgmock-dev            gmock/gmock.h
test    librapidcheck-dev       rapidcheck.h
data    ca-certificates         -
data    cmake                   cmake
fashion dataset-fashion-mnist   -
mpi     libopenmpi-dev          mpicxx
mpi     openmpi-bin             mpirun
clang   clang-19                clang++-19
clang   libomp-19-dev           -
clang   libclang-rt-19-dev      -
clang   llvm-19                 llvm-symbolizer-19
lint    clang-format-19         clang-format-19
lint    clang-tidy-19           clang-tidy-19
package dpkg-dev                -
package file                    file
package pkgconf                 pkg-config
package git                     git
cover   gcovr                   gcovr
arm     g++-aarch64-linux-gnu   aarch64-linux-gnu-g++
arm     qemu-user               qemu-aarch64
'

# Inside the environment of environment.yml, the libraries come from there.
uses_apt() { command -v apt-get >/dev/null && [ ! -d "${CONDA_PREFIX:-/nowhere}/include/xtensor" ]; }

is_present() {
  if uses_apt; then
    # Any flavour of gnuplot will do, and Debian's flavours exclude one another.
    [ "$2" = gnuplot ] && command -v gnuplot >/dev/null && return
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
    return
  fi
  for sign in $(echo "$2" | tr , ' '); do
    case $sign in
      -) return ;;
      *.h | *.hpp)
        printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$sign" |
          ${CXX:-c++} ${CPPFLAGS:-} -E -x c++ - >/dev/null 2>&1 && return ;;
      c++) command -v "${CXX:-c++}" >/dev/null && return ;;
      *) command -v "$sign" >/dev/null && return ;;
    esac
  done
  return 1
}

missing=$(echo "$table" | while read -r group package sign; do
  case " $* " in *" $group "*) is_present "$package" "$sign" || printf ' %s' "$package" ;; esac
done)
[ -n "$missing" ] || exit 0

if ! uses_apt; then
  echo "Missing, by their Debian names:$missing" >&2
  echo "Install your system's equivalents, or use environment.yml (see docs/install.md)." >&2
  exit 1
fi
as_root=
if [ "$(id -u)" != 0 ]; then
  command -v sudo >/dev/null || { echo "As root, run: apt-get install$missing" >&2; exit 1; }
  as_root=sudo
fi
echo "Installing:$missing"
$as_root apt-get update -qq || echo "Going on with the package lists as they are." >&2
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
