# The real editors that the tests drive. They need a Node.js of their own, so they have their own environment.
name: onnx-lsp-editors
channels:
  - conda-forge
dependencies:
  - code-server=4.114
