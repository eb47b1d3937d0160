#pragma once

// Asks a command of the user's whether a model has a fault.

#include "onnx_lsp/rewrite/reducing/reduce.h"

namespace onnx_lsp {

/// The command's words are parted by spaces outside quotes. It gets the path of a binary in the place of
/// `{}`, or else as its last word, and no shell sees it. The function throws `Error` if it cannot be started.
FindSymptom failure_of_command(const std::string& command, double time_limit);

bool fails_on_any_model(const FindSymptom& command);

}  // namespace onnx_lsp
