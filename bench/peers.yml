# The tools that only the benchmark needs. `./dev bench` creates this environment.
name: onnx-lsp-peers
channels:
  - conda-forge
dependencies:
  - python=3.11
  - onnxslim
  - onnxruntime
  - onnxscript
  - pytorch-cpu
  - transformers
