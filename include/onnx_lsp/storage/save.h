#pragma once

// Writes a model as a binary, so that no failure loses a weight.

#include <set>
#include "onnx_lsp/model/model.h"
#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/file.h"

namespace onnx_lsp {

/// The means by which long work is stopped, and reports the share of it that is done, from 0 to 1.
struct Progress {
  ShouldStop should_stop;
  std::function<void(double)> report;
};

/// Writes a binary model, streaming each embedded weight from the file that holds it.
/// Throws `Error` if a weight is missing or has changed, or if the model is too large for one file.
void write_binary(const Model& model, const Sink& sink);

/// Where a save puts the weights.
enum class Placing : std::uint8_t {
  /// Each weight stays embedded or external, unless the file would then be over 2 GB.
  AsTheyAre,
  /// External data goes into the file, unless that would then be over 2 GB.
  Inside,
  /// Each weight that loaders can read from external data goes there.
  Outside,
};

/// Writes a binary model to a file, with the external data that it uses beside it. On any failure both stay
/// as they were. If the file is the base of the model's text, that text still means what it did.
void save_binary(Model model, const fs::path& target, Placing placing, Notes& notes,
                 const Progress& progress = {});

/// Lists the external data files that a model names.
std::set<std::string> external_files(const Model& model);

}  // namespace onnx_lsp
