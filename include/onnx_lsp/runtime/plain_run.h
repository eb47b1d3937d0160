#pragma once

// Describes a plain run: one of a model's file as its users load it, without probes. Inputs and outputs pass
// through files of tensors.

#include "onnx_lsp/runtime/inputs/inputs.h"
#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

/// One session of the runtime, and the runs to make in it.
struct PlainRun {
  /// The path of the binary.
  std::string model;
  Optimization optimization = Optimization::None;
  /// The runtime's names for the passes of its optimiser that are not to run.
  std::vector<std::string> disabled_passes;
  /// A file of tensors for each run. With none, the model is only loaded.
  std::vector<std::string> inputs;
  /// The scratch folder that the outputs go to.
  std::string folder;
  /// Whether the results are to name the passes that the optimiser runs.
  bool lists_passes = false;
  /// Whether the session has one thread, so that its times can be compared with another's.
  bool is_timed = false;
};

/// What came of one run. It has either a failure or outputs.
struct PlainOutcome {
  /// The runtime's own message, or how it crashed.
  std::string failure;
  /// The file of the outputs.
  std::string outputs;
  /// What the run took, without reading and writing its tensors. It is 0 in a browser, whose times would say
  /// little of where the model will run.
  double seconds = 0;
};

struct PlainResults {
  /// The version of ONNX Runtime.
  std::string runtime;
  /// Says why the model did not load, or is empty.
  std::string load_failure;
  /// Says that time or memory ran out, which is no fault of the model, or is empty.
  std::string limit;
  /// There is an outcome for each file of inputs, unless the model did not load or a limit was reached.
  std::vector<PlainOutcome> outcomes;
  std::vector<std::string> passes;
};

/// Makes plain runs in another process. It throws `Error` if the runtime cannot be started.
using RunPlain = std::function<PlainResults(const PlainRun& run)>;

/// The tensors of one run's inputs or outputs. An output that is no tensor is several, whose `doc_string`
/// says which part of it each is.
using Tensors = std::vector<TensorProto>;

// These throw `Error` if the file cannot be written or read.
void write_tensors(const fs::path& file, const Tensors& tensors);
Tensors read_tensors(const fs::path& file);

/// Gives the tensors of some feeds, each with the name of its input.
Tensors named_tensors(Feeds feeds);

/// A model that is written as a binary in a scratch folder, as a save would write it.
class StagedModel {
 public:
  StagedModel(const Model& model, Placing placing, const ShouldStop& should_stop);
  [[nodiscard]] std::string path() const { return (folder_.path() / "model.onnx").string(); }

 private:
  const ScratchFolder folder_;
};

/// Finds the node that a message of the runtime's is about, or null if it names none.
const Node* node_blamed_by(const Index& index, std::string_view message);

}  // namespace onnx_lsp
