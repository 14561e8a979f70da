#!/bin/bash
# Installs, builds and starts the benchmark's peers, each from a conda-forge environment of its own.
#
#   peer.sh ENVIRONMENTS PEER install | prepare | run FOLDER WORKLOAD
#
# prepare builds what the peer needs and prints its version; its status is 3 if the peer is not installed.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
environments=$(realpath -m "$1") peer=$2 action=$3
shift 3

case $peer in
  jax-*) name=jax package=jax specs=(jax 'jaxlib=*=cpu*' optax) ;;
  mlpack) name=mlpack package=mlpack specs=(mlpack ensmallen armadillo cereal) ;;
  *-openblas)
    name=torch-openblas package=pytorch
    specs=('pytorch=*=cpu_generic*' 'libblas=*=*openblas' 'libopenblas=*=openmp*' numpy)
    ;;
  *) name=torch package=pytorch specs=('pytorch >=2.14 cpu_mkl*' numpy safetensors) ;;
esac
prefix=$environments/$name
program=$environments/built/$peer

# build SOURCE FLAG...
build() {
  local checksum
  checksum=$(cat "$here/$1" "$here/shared.hpp" "$here/../protocol.hpp" | cksum)
  if [ -x "$program" ] && [ "$(cat "$program.checksum" 2>/dev/null)" = "$checksum" ]; then return; fi
  mkdir -p "$environments/built"
  ${CXX:-c++} -std=c++20 -O3 -march=native -DNDEBUG -fopenmp -I "$here/.." -isystem "$prefix/include" "$here/$1" \
    -L "$prefix/lib" -Wl,-rpath,"$prefix/lib" "${@:2}" -o "$program"
  echo "$checksum" >"$program.checksum"
}

if [ "$action" = run ]; then
  unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE  # A peer's BLAS picks its own best kernels.
  if [ "$peer" != pytorch-stock ]; then
    # By default glibc returns large blocks to the system, and every step faults their pages in again.
    export MALLOC_MMAP_THRESHOLD_=$((4 << 30)) MALLOC_TRIM_THRESHOLD_=$((16 << 30)) MALLOC_TOP_PAD_=$((256 << 20))
  fi
  export TORCHINDUCTOR_CACHE_DIR=$environments/built/inductor-$name PYTHONPATH=$here/..
  export JAX_COMPILATION_CACHE_DIR=$environments/built/xla JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0
  case $peer in
    libtorch* | mlpack) exec "$program" "$@" ;;
    jax-*) exec "$prefix/bin/python" "$here/on_jax.py" "$peer" "$@" ;;
    *) exec "$prefix/bin/python" "$here/on_pytorch.py" "$peer" "$@" ;;
  esac
fi

if ! compgen -G "$prefix/conda-meta/$package-[0-9]*" >/dev/null; then
  [ "$action" = install ] || exit 3
  conda=$(type -P micromamba || type -P mamba || type -P conda) || { echo "micromamba, mamba or conda is needed" >&2; exit 1; }
  "$conda" create --yes --prefix "$prefix" --override-channels --channel conda-forge "${specs[@]}" >&2
fi
case $peer in
  libtorch*) build on_libtorch.cpp -ltorch_cpu -lc10 ;;
  mlpack) build on_mlpack.cpp -DARMA_NO_DEBUG -larmadillo ;;
esac
basename "$prefix/conda-meta/$package"-[0-9]*.json .json
