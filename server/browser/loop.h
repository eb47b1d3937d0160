#pragma once

// The loop of the one thread that a browser gives the server. It reads messages and runs the workers' tasks.

#include <functional>

namespace onnx_lsp {

/// Sets the function that hands on all the messages that are waiting.
void set_reader(std::function<void()> read_messages);

/// Reads messages and runs other tasks until `is_done` says to stop. A task calls this where it would wait on
/// a thread of its own, so that the server goes on answering.
void work_until(const std::function<bool()>& is_done);

}  // namespace onnx_lsp
