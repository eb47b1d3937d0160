#pragma once

// Declares what the commands share: how they open a model, and how they write to the terminal.

#include <string>
#include <string_view>

#include "cli/commands.h"
#include "json.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Keeps a snapshot until the process ends, which is quicker than taking it apart.
const Snapshot* keep_snapshot(std::shared_ptr<const Snapshot> snapshot);
/// Analyses a source, and keeps the snapshot until the process ends.
const Snapshot* keep_snapshot(Source source);
/// Reads the arguments of `--dim`.
Bindings parse_bindings(const Strings& dims);
/// Reads and analyses the model that a command names. Throws `Error` if it has no dimension that is to be
/// bound.
const Snapshot* open_snapshot(const ModelArguments& arguments);

/// Words the end of a message that there is no value called `name`. It gives the name that may be meant, or
/// the values that a search for it finds.
std::string values_like(const Snapshot& snapshot, const std::string& name);

/// Finds the values that have these names, in any scope, or with no names all values. Throws `Error` if one
/// has none.
std::vector<const Value*> values_named(const Snapshot& snapshot, const Strings& names);

/// In `--outputs y model.onnx`, a list has taken the file as its last word. This gives it back, if no file is
/// named, and returns whether one is then.
bool find_file_among(std::string& file, std::initializer_list<Strings*> lists);
/// Names the flags of a remedy, as the end of a message.
std::string_view flags_for(Remedy remedy);

/// Wraps a line that a formula has made too wide for a terminal. Any other line stays whole, for tools that
/// read lines.
std::string fitted(std::string_view line);
void write_output(std::string_view text);
/// Spells the line `file: severity: message`.
std::string message_text(const std::string& file, Severity severity, std::string_view message);
/// Prints the line of `message_text` on standard error.
void print_message(const std::string& file, Severity severity, std::string_view message);

/// Lists the diagnostics that are at least as severe as `least`, in the order of the text.
std::vector<const Diagnostic*> sorted_diagnostics(const Snapshot& snapshot, Severity least);
/// Gives a symbol that is spelt `sizes['name']`, which is valid Python whatever the name is.
Dim python_symbol(const Dim& symbol);

Json node_json(const Node& node);
Json diagnostic_json(const std::string& file, const Snapshot& snapshot, const Diagnostic& diagnostic);
/// Spells a diagnostic for a terminal, with its line of text and the places that explain it.
std::string diagnostic_text(const std::string& file, const Snapshot& snapshot, const Diagnostic& diagnostic);
/// Prints the diagnostics that are at least as severe as `least` on standard error, each with its line of
/// text. Returns `Exit::Faults` if any is an error.
Exit print_diagnostics(const std::string& file, const Snapshot& snapshot, Severity least);
/// Prints a source's syntax errors, and says whether it has any.
bool print_syntax_errors(const std::string& file, const Source& source);

}  // namespace onnx_lsp
