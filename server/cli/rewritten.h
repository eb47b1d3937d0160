#pragma once

// Declares what `rewrite` and `join` share: how they write a result and report it.

#include "cli/terminal.h"
#include "onnx_lsp/transform/convert.h"

namespace onnx_lsp {

/// Throws `Error` unless the output is a file that can hold a model.
Conversion conversion_of(const std::string& output, const RewriteArguments& arguments);

/// Writes what `make` gives, and prints its report, or the refusal that it throws. `file` heads the messages.
Exit report_rewrite(const std::string& file, bool as_json, Conversion& conversion,
                    const std::function<Rewritten()>& make);

}  // namespace onnx_lsp
