# The OpenVINO that its table is made from and tested against.
name: onnx-lsp-openvino
channels:
  - conda-forge
dependencies:
  - libopenvino=2026.4.0
  - libopenvino-intel-cpu-plugin
  - libopenvino-onnx-frontend
