# Clang and its runtimes, for the sanitizers, libFuzzer and clang-tidy's headers. It compiles against the main
# environment.
name: onnx-lsp-sanitizers
channels:
  - conda-forge
dependencies:
  - clangxx=22
  - compiler-rt=22
