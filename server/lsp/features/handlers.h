#pragma once

// Lists the requests that are answered from a snapshot. Each family of them has a file of its own.

#include <string_view>
#include <vector>

#include "lsp/protocol/protocol.h"
#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

/// How one kind of request about a document is answered.
struct Handler {
  std::string_view method;
  Json (*answer)(const Request& request);
  /// The key in the server's capabilities that tells a client of this request, or null if it needs none.
  const char* capability = nullptr;
  /// The value that the capability has.
  Json options = true;
  /// Where the request is answered: in a model alone, also in a log with several dumps, or also in the string
  /// literals of Python and C++.
  enum Reach : std::uint8_t { InModels, InDumps, InLiterals } reach = InModels;
};

std::vector<Handler> reading_handlers();
std::vector<Handler> editing_handlers();
std::vector<Handler> exploring_handlers();

std::vector<Handler> overview_handlers();
std::vector<Handler> pattern_handlers();
std::vector<Handler> run_handlers();
std::vector<Handler> all_handlers();

struct Completions;
Json completions_json(const Request& request, const Completions& found);

/// Tells a client which of the handlers the server has, in the forms that this client takes.
Json server_capabilities(const std::vector<Handler>& handlers, const Client& client);

/// Answers a request with its handler. In a file that holds several models, it asks those that the request is
/// about, and joins their lists.
Json answer(const Handler& handler, const Request& request);

}  // namespace onnx_lsp
