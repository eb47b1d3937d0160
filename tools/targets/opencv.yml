# The OpenCV that its table is made from and tested against.
name: onnx-lsp-opencv
channels:
  - conda-forge
dependencies:
  - python=3.11
  - py-opencv=5.0.0
