#pragma once

// Helps with writing a text of rules.

#include "onnx_lsp/ide/edit/completion.h"
#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/rules/rule.h"

namespace onnx_lsp {

/// Explains the operator, argument, function or definition under the cursor.
std::optional<Hover> hover_in_rules(const RuleSet& rules, TextOffset cursor);
Completions complete_in_rules(const RuleSet& rules, TextOffset cursor);
/// Finds where the text defines the name that is under the cursor.
std::optional<TextRange> definition_in_rules(const RuleSet& rules, TextOffset cursor);

}  // namespace onnx_lsp
