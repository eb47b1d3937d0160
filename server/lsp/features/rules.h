#pragma once

// Declares the requests about rules: those in a text of them, and the search of a model by a pattern.

#include "lsp/features/handlers.h"

namespace onnx_lsp {

/// Answers a request about a text of rules. It gives null to one that only a model can answer.
Json answer_in_rules(std::string_view method, const Request& request);
/// Gives each rule of a text a lens for each of some models that it matches, or else one that says so.
Json rule_lenses(const Request& rules, std::span<const Request> models);

/// Gives the pattern of the selected nodes, which is empty if there is none.
std::string pattern_of_selection(const Request& request);
/// Searches a model for the request's pattern, and words what it has found for a message.
std::string found_message(const Request& request);

}  // namespace onnx_lsp
