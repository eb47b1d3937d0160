vim.filetype.add({ extension = { onnxtxt = "onnxtxt", onnxtext = "onnxtxt", onnxir = "onnxir", onnxrules = "onnxrules" } })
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

vim.api.nvim_create_user_command("OnnxMerge", function(given)
  local path = given.args == "" and vim.api.nvim_buf_get_name(0) or vim.fn.fnamemodify(given.args, ":p")
  require("onnx").merge(vim.api.nvim_get_current_buf(), path, given.bang)
end, { bang = true, nargs = "?", complete = "file", desc = "Keep the edits to a model that has changed or moved" })

vim.api.nvim_create_autocmd("FileType", {
  group = group,
  pattern = { "onnxtxt", "onnxir", "onnxrules" },
  callback = function(details)
    vim.bo[details.buf].commentstring = "# %s"
    -- The parsers are built with the server, and a checkout has none. The server still colours the names.
    if vim.treesitter.language.add(details.match) then
      vim.treesitter.start(details.buf)
    end
  end,
})
