#pragma once

// Describes a client and its requests, and converts between the engine's offsets and the protocol's
// positions.

#include <string>

#include <set>
#include "json.h"
#include "onnx_lsp/runtime/record.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// What the client said that it can show, and its settings.
struct Client {
  /// Describes a client from the parameters of `initialize`.
  static Client of(const Json& params);
  /// Takes the settings from the `onnx` section of the client's configuration.
  void configure(const Json& settings);

  /// Whether the client shows Markdown in hovers.
  bool markdown_hovers = false;
  bool markdown_completions = false;
  bool markdown_signatures = false;
  bool definition_links = false;
  /// Whether the client takes a code action that holds its edit, and not only a command.
  bool action_literals = false;
  /// Whether the client takes a parameter's label as a range of the signature's label.
  bool label_offsets = false;
  bool prepares_renames = false;
  /// Whether the client takes the kinds of symbol that came after the protocol's first version.
  bool newer_symbol_kinds = false;
  /// Whether the client takes the kinds of completion that came after the protocol's first version.
  bool newer_completion_kinds = false;
  bool gives_settings = false;
  bool registers_settings = false;
  bool refreshes_lenses = false;
  bool nested_symbols = false;
  bool snippets = false;
  bool refreshes_hints = false;
  bool shows_progress = false;
  bool watches_files = false;
  bool shows_documents = false;
  /// Whether the client takes an edit that names the version of the text which it is for.
  bool takes_versioned_edits = false;
  /// Whether the client has commands of its own for the code lenses to run, such as `onnx.summary`.
  bool has_commands = false;
  /// Whether the client sends files of Python or C++, whose own servers do the rest.
  bool is_for_hosts = false;
  std::vector<fs::path> workspace;

  Bindings bindings;
  /// The targets that models are checked against, beside those of their projects.
  std::vector<std::string> target_names;
  std::set<std::string, std::less<>> ignored_codes;
  /// The most items that an outline has, or 0 for no limit.
  size_t outline_limit = 0;
  bool type_hints = true;
  bool input_hints = true;
  bool range_hints = true;
  /// The runtime's library, its providers and the limit on time, which each run starts from.
  RunRequest run_settings;
};

/// A request about one document, and the snapshot of the version that it was made on.
struct Request {
  const Snapshot& snapshot;
  const std::string& uri;
  const Json& params;
  const Client& client;
  ShouldStop should_stop;
  /// The text of the file around the snapshot, if the snapshot is of a string literal. Otherwise it is null.
  const Text* host = nullptr;
  /// Where the snapshot's text starts in `host`.
  TextOffset start = 0;
  /// The document's last run, or null if it has had none.
  const LastRun* run = nullptr;
  /// The faults that the target, the project's rules and the weights show, once they have been found.
  /// Otherwise it is null.
  const std::vector<Diagnostic>* late_faults = nullptr;

  [[nodiscard]] const Text& document() const { return host != nullptr ? *host : snapshot.text(); }

  [[nodiscard]] TextOffset offset(const Json& position) const;
  [[nodiscard]] TextOffset cursor() const { return offset(params.at("position")); }
  /// Gives the `range` of the request's parameters, as offsets.
  [[nodiscard]] TextRange selection() const;
  [[nodiscard]] Json position(TextOffset offset) const;
  [[nodiscard]] Json range(TextRange range) const;
  [[nodiscard]] Json location(TextRange where) const { return {{"uri", uri}, {"range", range(where)}}; }
  [[nodiscard]] Json diagnostic(const Diagnostic& diagnostic) const;
};

/// The command that applies its one argument, a workspace edit.
constexpr const char* apply_edit_command = "onnx.applyEdit";
/// The command that runs a document's model, and the one that drops the results again.
constexpr const char* run_command = "onnx.run";
constexpr const char* forget_run_command = "onnx.forgetRun";
/// The command that rewrites a document's model.
constexpr const char* rewrite_command = "onnx.rewrite";
/// The command that searches a document's model for a pattern.
constexpr const char* find_command = "onnx.find";
/// The command that adds a declaration to a project's own operators.
constexpr const char* declare_command = "onnx.declareOperator";

/// The types of `window/showMessage`.
constexpr int warning_message = 2;
constexpr int info_message = 3;

/// Wraps Markdown for the protocol: as it is, or as plain text for a client that shows none.
Json markup(std::string markdown, bool shows_markdown);

TextRange read_range(const Text& text, const Json& range);
/// Gives the file that a URI names. Throws `Error` if it names none on the server's machine.
fs::path file_of(const Json& uri);

}  // namespace onnx_lsp
