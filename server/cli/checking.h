#pragma once

// Declares the parts of the command `check`.

#include <set>

#include "cli/terminal.h"
#include "onnx_lsp/editing/fixes/fixes.h"

namespace onnx_lsp {

/// Lists the files that some arguments name. A folder stands for the models in it and below it, in the order
/// of their paths. One that cannot be listed stands for itself. Throws `Error` for a folder that has no
/// model.
Strings find_models(const Strings& paths);
/// Throws `Error`, with the cause, if a path is that of a folder which cannot be listed.
void require_listable(const std::string& path);

/// The binaries that some texts take their weights from, by their canonical paths.
using Bases = std::set<fs::path>;
/// Finds the bases of the texts among some files, and of any text that has a binary's own name but for its
/// ending.
Bases find_bases(const Strings& files);
/// Makes the safe fixes in a model's file, and gives their titles. With none, the file is not written. Nor is
/// one of `bases`, whose text could then no longer be saved.
Strings fix_file(const std::string& file, const Snapshot& snapshot, const FindFaults& find_faults,
                 const Bases& bases, Notes& notes);

// A finding is a diagnostic as `diagnostic_json` spells it. One in a binary has no line that a code host
// could show, and says so with `"has_lines": false`.

/// Spells a finding as a command that GitHub Actions shows as an annotation.
std::string github_command(const Json& finding);
/// Spells findings as a log in SARIF 2.1.0.
Json sarif_log(const Json& findings);

}  // namespace onnx_lsp
