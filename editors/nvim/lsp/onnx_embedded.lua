-- For ONNX text in string literals. It offers nothing that the language's own server should do.
return {
  cmd = { require("onnx").executable(), "--stdio" },
  filetypes = { "python", "cpp" },
  init_options = { embedded = true },
  root_dir = function(buffer, start)
    if table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n"):find("%)%s*=>%s*%(") then
      start()
    end
  end,
}
