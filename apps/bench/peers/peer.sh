#!/bin/bash
# peer.sh ENVIRONMENTS PEER install | prepare | run FOLDER WORKLOAD
# prepare builds what the peer needs and prints its version; its status is 3 if the peer is not installed.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
environments=$(realpath -m "$1") peer=$2 action=$3
shift 3

case $peer in
  pytorch | torch.compile | libtorch) name=torch package=pytorch-cpu specs=('pytorch-cpu>=2.14' numpy safetensors) ;;
  jax-*) name=jax package=jax specs=(jax 'jaxlib=*=cpu*' optax) ;;
  mlpack) name=mlpack package=mlpack specs=(mlpack ensmallen armadillo cereal) ;;
esac
prefix=$environments/$name
program=$environments/built/$peer

# build SOURCE FLAG...
build() {
  if [ "$program" -nt "$here/$1" ] && [ "$program" -nt "$here/shared.hpp" ] && [ "$program" -nt "$here/../protocol.hpp" ]; then return; fi
  mkdir -p "$environments/built"
  ${CXX:-c++} -std=c++20 -O3 -march=native -DNDEBUG -fopenmp -I "$here/.." -isystem "$prefix/include" "$here/$1" \
    -L "$prefix/lib" -Wl,-rpath,"$prefix/lib" "${@:2}" -o "$program"
}

if [ "$action" = run ]; then
  unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE  # A peer's BLAS picks its own best kernels.
  export TORCHINDUCTOR_CACHE_DIR=$environments/built/inductor PYTHONPATH=$here/..
  case $peer in
    pytorch | torch.compile) exec "$prefix/bin/python" "$here/on_pytorch.py" "$peer" "$@" ;;
    jax-*) exec "$prefix/bin/python" "$here/on_jax.py" "$peer" "$@" ;;
    *) exec "$program" "$@" ;;
  esac
fi

if ! compgen -G "$prefix/conda-meta/$package-[0-9]*" >/dev/null; then
  [ "$action" = install ] || exit 3
  conda=$(type -P micromamba || type -P mamba || type -P conda) || { echo "micromamba, mamba or conda is needed" >&2; exit 1; }
  "$conda" create --yes --prefix "$prefix" --override-channels --channel conda-forge "${specs[@]}" >&2
fi
case $peer in
  libtorch) build on_libtorch.cpp -ltorch_cpu -lc10 ;;
  mlpack) build on_mlpack.cpp -DARMA_NO_DEBUG -larmadillo ;;
esac
basename "$prefix/conda-meta/$package"-[0-9]*.json .json
