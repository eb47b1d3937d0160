#pragma once

// Declares the commands and their options. Each command returns its exit code, and throws `Error` if it
// cannot run.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "requests/arguments.h"

namespace onnx_lsp {

/// A command's exit code: 0 if all is well, 1 if it found errors or differences, and 2 if it could not run.
enum class Exit : std::uint8_t { Fine, Faults, CouldNotRun };

/// The arguments of a command that analyses one model.
struct ModelArguments {
  std::string file;
  /// Where the base of a text is, if it has moved.
  std::string base;
  /// The sizes to give to dynamic dimensions, each as `NAME=N`.
  Strings dims;
  /// The values to give to inputs, each as `INPUT=VALUE`.
  Strings settings;
};

struct CheckOptions {
  std::string base;
  Strings files;
  bool json = false;
  bool hints = false;
  Strings targets;
  /// The library and the providers of the runtime that is asked.
  RunRequest runtime;
  bool checks_weights = false;
  bool is_strict = false;
  bool fixes = false;
  Strings ignored_codes;
  /// The sizes to give to dynamic dimensions, each as `NAME=N`.
  Strings sizes;
  std::string format = "text";
};
Exit run_check(const CheckOptions& options);
Exit run_targets(bool as_json);

struct InspectOptions : ModelArguments {
  Strings values;
  bool json = false;
  bool constant_as_initializer = false;
  bool statistics = false;
  /// The folder to write the named weights to, or empty.
  std::string save_folder;
};
Exit run_inspect(const InspectOptions& options);

struct FindOptions : ModelArguments {
  std::string pattern;
  bool json = false;
};
Exit run_find(const FindOptions& options);

struct FormatOptions {
  Strings files;
  bool check = false;
};
Exit run_format(const FormatOptions& options);

struct ConvertOptions {
  std::string file;
  std::string output;
  std::string to;
  std::string base;
  bool inline_weights = false;
  bool brief = false;
};
Exit run_convert(const ConvertOptions& options);

struct ExtractOptions {
  std::string base;
  std::string file;
  Strings inputs;
  Strings outputs;
  std::string output;
  bool anonymizes = false;
};
Exit run_extract(const ExtractOptions& options);

struct DiffOptions {
  std::string base;
  std::string before;
  std::string after;
  std::optional<double> tolerance;
  bool is_of_interfaces = false;
  bool json = false;
};
Exit run_diff(const DiffOptions& options);

struct SummaryOptions : ModelArguments {
  Strings targets;
  bool json = false;
  int depth = 4;
};
Exit run_summary(const SummaryOptions& options);

struct GraphOptions : ModelArguments {
  std::string format = "dot";
  Strings open;
  std::string around;
  bool all = false;
  bool details = false;
};
Exit run_graph(const GraphOptions& options);

struct RunOptions : ModelArguments {
  Strings values;
  bool json = false;
  RunArguments run;
};
Exit run_and_report(const RunOptions& options);

struct RewriteOptions : ModelArguments {
  std::string output;
  bool json = false;
  RewriteArguments rewrite;
};
Exit run_rewrite(const RewriteOptions& options);

struct JoinOptions {
  Strings files;
  std::string output;
  Strings connections;
  Strings settings;
  bool json = false;
  /// How the result is verified and written.
  RewriteArguments result;
};
Exit run_join(const JoinOptions& options);
/// Prints the text of a ready-made step, or with no name lists them.
Exit run_steps(const std::string& name);

struct ReduceOptions : ModelArguments {
  std::string output;
  std::optional<std::string> command;
  Strings targets;
  bool anonymizes = false;
  bool json = false;
  RunArguments run;
};
Exit run_reduce(const ReduceOptions& options);

}  // namespace onnx_lsp
