#!/bin/sh
# packages.sh GROUP...: installs the missing packages of those groups on Debian and Ubuntu, and names what is
# missing elsewhere. It refuses versions that are too old before it installs anything.
set -eu

# A group, a Debian package, its lowest version, and the command or header by which other systems show that they have it.
table='
build   g++                     12      c++
build   cmake                   3.22    cmake
build   ninja-build             -       ninja
build   libhwy-dev              1.0.3   hwy/highway.h
build   libopenblas-openmp-dev  0.3.21  openblas_config.h,openblas/openblas_config.h
build   libxtensor-dev          0.24    xtensor/xarray.hpp,xtensor/containers/xarray.hpp
build   libxtensor-blas-dev     0.20    xtensor-blas/xlinalg.hpp
build   nlohmann-json3-dev      3.11    nlohmann/json.hpp
build   zlib1g-dev              -       zlib.h
build   libcli11-dev            2.1     CLI/App.hpp
build   libfmt-dev              9       fmt/core.h
build   gnuplot-nox             -       gnuplot
test    libgtest-dev            -       gtest/gtest.h
test    libgmock-dev            -       gmock/gmock.h
test    librapidcheck-dev       -       rapidcheck.h
data    ca-certificates         -       -
data    cmake                   3.22    cmake
fashion dataset-fashion-mnist   -       -
mpi     libopenmpi-dev          -       mpicxx
mpi     openmpi-bin             -       mpirun
clang   clang-19                -       clang++-19
clang   libomp-19-dev           -       -
clang   libclang-rt-19-dev      -       -
clang   llvm-19                 -       llvm-symbolizer-19
lint    clang-format-19         -       clang-format-19
lint    clang-tidy-19           -       clang-tidy-19
libcxx  clang-22                -       clang++-22
libcxx  googletest              -       -
libcxx  dpkg-dev                -       -
package dpkg-dev                -       -
package file                    -       file
package pkgconf                 -       pkg-config
package git                     -       git
cover   gcovr                   -       gcovr
arm     g++-aarch64-linux-gnu   -       aarch64-linux-gnu-g++
arm     qemu-user               -       qemu-aarch64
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

wanted=$(echo "$table" | while read -r group rest; do case " $* " in *" $group "*) echo "$rest" ;; esac; done)

# Stops if this system's packages, installed or on offer, are too old. It needs no root.
check_versions() {
  uses_apt || return 0
  too_old=$(echo "$wanted" | while read -r package lowest _; do
    [ "$lowest" != - ] || continue
    [ "$package" != g++ ] || [ -z "${CXX:-}" ] || continue
    if is_present "$package" -; then
      version=$(dpkg-query --show --showformat '${Version}' "$package")
    else
      version=$(LC_ALL=C apt-cache policy "$package" | sed -n 's/^ *Candidate: \([0-9].*\)/\1/p')
    fi
    [ -z "$version" ] || dpkg --compare-versions "${version#*:}" ge "$lowest" ||
      echo "  $package is ${version#*:} here, and gradus needs $lowest or later"
  done)
  [ -n "$too_old" ] || return 0
  echo "This system's packages are too old, so nothing was installed:
$too_old
Take them from conda-forge instead, which needs no root:
  micromamba create -f environment.yml && micromamba run -n gradus make run" >&2
  exit 1
}

check_versions
missing=$(echo "$wanted" | while read -r package _ sign; do is_present "$package" "$sign" || printf ' %s' "$package"; done)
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
check_versions # The lists may have been empty.
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
