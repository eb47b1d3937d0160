#pragma once

// Reads the file of a project's settings, which the commands and the language server share. docs/deploying.md
// has its keys.

#include <set>

#include "project/targets.h"

namespace onnx_lsp {

constexpr std::string_view project_file_name = "onnx-lsp.json";

/// The settings of the models in one folder and below it. They name no program or library, since a project
/// may come from anyone.
struct Project {
  /// The file of the settings. It is empty for a model that is in no project.
  fs::path file;
  /// Why the file cannot be used, or empty. The settings are then the defaults.
  std::string fault;
  std::vector<std::string> target_names;
  Targets targets;
  bool checks_weights = false;
  bool is_strict = false;
  std::set<std::string, std::less<>> ignored_codes;
  Bindings bindings;
  /// The tolerance of `diff`.
  double tolerance = 0;
  /// The files and folders that a check of a folder leaves out.
  std::vector<fs::path> excluded;
  /// The texts that declare the project's own operators.
  std::vector<fs::path> operator_files;
  /// The texts of the rules that each model is checked against, and those rules.
  std::vector<fs::path> rule_files;
  RuleList rules;
  std::shared_ptr<const Registry> registry = Registry::built_in();

  /// Gives the options to analyse a model with. `chosen` sizes outrank the project's.
  [[nodiscard]] AnalysisOptions options(Bindings chosen) const;
};

/// Gives the project of a model, whose file is the nearest one in the model's folder or above it. A project
/// is read again only when one of its files has changed. Any thread may call this.
std::shared_ptr<const Project> project_of(const fs::path& model);
/// Gives the project of a model as `project_of` does. Throws `Error` if the project has a fault.
std::shared_ptr<const Project> sound_project_of(const fs::path& model);
/// Whether a change to a file may change a project that has been read.
bool is_project_file(const fs::path& file);

/// Adds a text to the first file of operators of a model's project, and gives that file. A model that has no
/// project gets one in the folder `root`.
fs::path add_declaration(const fs::path& model, const fs::path& root, std::string_view text);

/// Throws `Error`, with the code that may be meant, unless some diagnostic has this one.
void require_code(std::string_view name);

}  // namespace onnx_lsp
