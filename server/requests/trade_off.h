#pragma once

// Spells what quantising, or a search for the nodes to keep in float, has found.

#include "json.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// Gives a rewrite's changes and its verdict. After a search, the time and the size before and after follow,
/// and what stayed in float and why.
std::string rewrite_text(const Rewritten& rewritten);

/// The command line joins the words of a key with underscores, and the protocol with capitals.
enum class KeyStyle : std::uint8_t { Underscores, Capitals };
Json trade_off_json(const TradeOff& trade_off, KeyStyle style);

}  // namespace onnx_lsp
