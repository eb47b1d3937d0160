return {
  cmd = { require("onnx").executable(), "--stdio" },
  filetypes = { "onnxtxt", "onnxir", "onnxrules" },
}
