# The build's dependencies from conda-forge, in place of Debian's:
#   micromamba create -f environment.yml && micromamba activate gradus && make run
name: gradus
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - make
  - libhwy
  - openblas
  - libopenblas=*=*openmp*
  - xtensor
  - xtensor-blas
  - nlohmann_json
  - zlib
  - cli11
  - fmt
  - gnuplot
  - gtest
  - gmock
  - rapidcheck
