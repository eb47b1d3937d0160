vim.filetype.add({ extension = { onnxtxt = "onnxtxt", onnxtext = "onnxtxt", onnxir = "onnxir" } })
vim.lsp.enable({ "onnx", "onnx_embedded" })

local group = vim.api.nvim_create_augroup("onnx", {})
for event, action in pairs({ BufReadCmd = "read", BufWriteCmd = "write" }) do
  vim.api.nvim_create_autocmd(event, {
    group = group,
    pattern = "*.onnx",
    callback = function(details)
      require("onnx")[action](details.buf, details.match)
    end,
  })
end

vim.api.nvim_create_autocmd("FileType", {
  group = group,
  pattern = { "onnxtxt", "onnxir" },
  callback = function(details)
    vim.bo[details.buf].commentstring = "# %s"
    -- The parsers are built with the server, and a checkout has none. The server still colours the names.
    if vim.treesitter.language.add(details.match) then
      vim.treesitter.start(details.buf)
    end
  end,
})
