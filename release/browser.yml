# The tools that compile the server to WebAssembly.
name: onnx-lsp-browser
channels:
  - conda-forge
dependencies:
  - emscripten=4.0.9
