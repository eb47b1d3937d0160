# Everything that builds and tests onnx-lsp. `./dev` creates it, and again when this file changes.
name: onnx-lsp
channels:
  - conda-forge
dependencies:
  # Build
  - cmake=4
  - ninja=1
  - ccache=4
  - gxx=15
  - sysroot_linux-64=2.28
  - pkg-config
  - patchelf
  - tree-sitter-cli=0.26
  - nodejs=22
  # Libraries
  - libonnx=1.22
  - libprotobuf=7.35
  - libabseil
  - zlib
  - libtree-sitter=0.26
  - asio=1.36
  - nlohmann_json=3.12
  - cli11=2
  - fmt=12
  - xxhash=0.8
  - libzip=1
  - libpng=1.6
  - libjpeg-turbo=3
  - utfcpp=4
  - reproc-cpp=14
  # The runner is built with the headers of the first, and ships the newer library of the second.
  - onnxruntime-cpp=1.24=*cpu
  - onnxruntime=1.26=*cpu
  - gtest=1
  # Lint
  - clang-tools=22
  - ruff=0.16
  - mypy=2.3
  # Test oracles
  - python=3.11
  - onnx=1.22
  - onnx-ir=0.1.12
  - sympy=1
  - pytest=9
  - pytest-xdist=3
