# Both need onnx-lsp on PATH.
- id: onnx-check
  name: onnx-lsp check
  entry: onnx-lsp check
  language: system
  files: \.(onnx|onnxtxt|onnxtext|onnxir)$
- id: onnx-fmt
  name: onnx-lsp fmt
  entry: onnx-lsp fmt
  language: system
  files: \.(onnxtxt|onnxtext)$
