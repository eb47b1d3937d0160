-- A binary model as a buffer of ONNX text. The server reads and writes the file.
local M = {}

-- On Windows, a buffer's name and an autocommand's path may have different slashes.
local function is_named(buffer, path)
  return vim.fs.normalize(path) == vim.fs.normalize(vim.api.nvim_buf_get_name(buffer))
end

--- The one that was installed with this plugin, or else the one on PATH.
---@return string
function M.executable()
  local own = vim.fs.normalize(debug.getinfo(1, "S").source:sub(2) .. "/../../../../../../bin/onnx-lsp")
  return vim.fn.executable(own) == 1 and own or "onnx-lsp"
end

--- Waits for the answer. CTRL-C cancels the request.
---@param method string
---@param params table
---@return table? result, vim.lsp.Client? client
local function request(method, params)
  local client = vim.lsp.get_client_by_id(vim.lsp.start(vim.lsp.config.onnx, { attach = false }) or -1)
  local is_ready = client and vim.wait(10000, function()
    return client.initialized
  end)
  local reply = is_ready and client:request_sync(method, params, 3600 * 1000, 0)
  if reply and not reply.err then
    return reply.result, client
  end
  local cause = reply and reply.err.message or is_ready and "cancelled" or "it did not start; is it on PATH?"
  if reply and reply.err.data then
    cause = cause .. " (:OnnxMerge, or :OnnxMerge NEW_PATH)"
  end
  vim.api.nvim_echo({ { "onnx-lsp: " .. cause } }, true, { err = true })
end

---@param buffer integer
---@param path string
function M.read(buffer, path)
  local options = vim.bo[buffer]
  options.buftype = "acwrite"
  local result, client = request("onnx/text", { uri = vim.uri_from_fname(path) })
  if not (result and client) then
    return
  end
  -- Loading is no step to undo.
  local levels = options.undolevels
  options.undolevels = -1
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(result.text, "\n", { trimempty = true }))
  options.undolevels = levels
  options.modified = false
  options.filetype = "onnxtxt"
  vim.lsp.buf_attach_client(buffer, client.id)
end

---@param buffer integer
---@return string
local function text_of(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), "\n") .. "\n"
end

--- Makes the buffer fit its model, which has changed or has moved to `path`, and keeps the edits.
---@param buffer integer
---@param path string
---@param unsaved_only boolean whether to leave out the edits that were saved
function M.merge(buffer, path, unsaved_only)
  local result =
    request("onnx/merge", { uri = vim.uri_from_fname(path), text = text_of(buffer), unsavedOnly = unsaved_only })
  if not result then
    return
  end
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split(result.text, "\n", { trimempty = true }))
  if not is_named(buffer, path) then
    vim.api.nvim_buf_set_name(buffer, path)
  end
  if result.conflicts > 0 then
    vim.notify("You and the new model changed the same thing; it is marked with <<<<<<<", vim.log.levels.WARN)
  elseif result.errors[1] then
    vim.notify("With your edits, the new model has an error: " .. result.errors[1].message, vim.log.levels.WARN)
  end
end

---@param buffer integer
---@param path string
function M.write(buffer, path)
  local result = request("onnx/save", {
    uri = vim.uri_from_fname(path),
    textDocument = { uri = vim.uri_from_bufnr(buffer) },
    text = text_of(buffer),
  })
  for _, warning in ipairs(result and result.warnings or {}) do
    vim.notify("Saved, but " .. warning, vim.log.levels.WARN)
  end
  if result and is_named(buffer, path) then
    vim.bo[buffer].modified = false
    -- After :saveas, the text must name the new model as its base, so that a save notices changes to it.
    if not result.isBase then
      M.read(buffer, path)
    end
  end
end

return M
