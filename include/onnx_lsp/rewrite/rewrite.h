#pragma once

// Rewrites a model so that it computes what it did, or refuses to.

#include <set>

#include "onnx_lsp/deploy/table.h"
#include "onnx_lsp/editing/outcome.h"
#include "onnx_lsp/rewrite/trade_off.h"
#include "onnx_lsp/rules/rule.h"
#include "onnx_lsp/runtime/plain_run.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Whether a result is run beside its original.
enum class Verifying : std::uint8_t {
  /// Where no run is possible, the result says so.
  IfPossible,
  /// Where no run is possible, the rewrite is refused.
  Required,
  Off,
};

/// The shape that an input is to have. A number fixes a size, a symbol frees it, and an unknown leaves it.
struct NewShape {
  std::string input;
  Dims sizes;
};

enum class Quantization : std::uint8_t { None, Int8, Int4 };

using StepNames = std::set<std::string, std::less<>>;

using NamePairs = std::vector<std::pair<std::string, std::string>>;

/// Changes to what a model's callers see. Each names a value as the original does.
struct InterfaceEdits {
  /// The new names of values and of dimensions.
  NamePairs names;
  /// The outputs in their order, or none to keep them. Those in `exposed` follow.
  std::vector<std::string> outputs;
  std::vector<std::string> exposed;
  /// The new dtypes of inputs, and their new layouts, each as `NHWC` or as `NCHW:NHWC`.
  NamePairs dtypes;
  NamePairs layouts;
  /// An entry without a value is removed.
  NamePairs metadata;
  bool strips_metadata = false;

  bool operator==(const InterfaceEdits&) const = default;
};

/// What the user asks of a rewrite.
struct RewriteRequest {
  InterfaceEdits interface;
  /// Whether the verified result then gets random weights, and loses its names.
  bool anonymizes = false;
  bool inlines_functions = false;
  /// The weights to replace.
  std::vector<GivenValue> weights;
  /// The inputs to turn into constants.
  std::vector<GivenValue> settings;
  /// The sizes to fix, by their symbols.
  Bindings dims;
  std::vector<NewShape> shapes;
  /// Whether the inputs that have a default become constants.
  bool freezes_defaults = false;
  /// The user's rules. Each of `required_rules` must replace something.
  RuleList required_rules;
  RuleList rules;
  /// The names of the rules, and of the steps of simplifying and fusing, that are not to be applied.
  StepNames skipped;
  bool simplifies = false;
  /// Fusing simplifies too.
  bool fuses = false;
  /// Whether the result may have the operators that only ONNX Runtime takes.
  bool is_for_runtime = false;
  /// The targets to repair the model for.
  TargetTables targets;
  /// If there are any, only the nodes of these operators are repaired.
  std::vector<std::string> repaired_operators;
  /// The opset of the default domain to go to, or 0 to stay.
  int opset = 0;
  /// The dtype that the floats are to have, which is float16, bfloat16 or float32, or else none to stay.
  int float_dtype = TensorProto::UNDEFINED;
  /// Whether the inputs and outputs get that dtype too.
  bool converts_interface = false;
  Quantization quantization = Quantization::None;
  /// The names of the nodes, modules and operators that are to stay in float32.
  std::vector<std::string> kept_float;
  bool writes_shapes = false;
  /// Where the weights of the result will be written.
  Placing placing = Placing::AsTheyAre;
  Verifying verifying = Verifying::IfPossible;
  /// The relative error that an output may have, if it is not the default for this kind of rewrite.
  std::optional<double> max_error;
  /// If there are any, the large inputs of verification are this many times as large as usual, a set for
  /// each.
  std::vector<double> large_scales;
  /// If there are any, verification makes up one set of inputs, whose elements are these numbers in turn.
  std::vector<double> only_numbers;
  /// The runtime to use, and any sample inputs.
  RunRequest run;

  /// Whether float32 is to become float16 or bfloat16.
  [[nodiscard]] bool halves() const {
    return float_dtype == TensorProto::FLOAT16 || float_dtype == TensorProto::BFLOAT16;
  }
  [[nodiscard]] bool quantizes() const { return quantization != Quantization::None; }
};

/// What is known of a result from running it.
struct Verification {
  /// Whether every output was compared with the original's, and agrees.
  bool is_verified = false;
  /// Says what was run and compared, and what was not and why, with a line for each sentence.
  std::string text;
  /// The largest difference between two elements, and the largest relative error, of the outputs that were
  /// compared. There are none if no output was.
  std::optional<double> largest_difference;
  std::optional<double> relative_error;
  /// How each output agrees over the user's samples, or over the inputs that judge a quantised model.
  std::vector<OutputAgreement> outputs;
};

struct Rewritten {
  Model model;
  Changes changes;
  Notes notes;
  /// The numbers of nodes before and after, without Constant nodes.
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  /// How many weights a simplified result lists as inputs, which freezing the defaults would make constants.
  size_t weights_as_inputs = 0;
  /// Says what the targets still do not take. The notes say it too.
  std::vector<std::string> unrepaired;
  Verification verdict;
  /// Is set if the model was quantised, or some nodes had to be searched for.
  std::optional<TradeOff> trade_off;
};

/// Runs a model in another process, beside `other` if that is not null.
using RunModel =
    std::function<RunResults(const Snapshot& snapshot, const RunRequest& request, const Model* other)>;

/// What a rewrite needs of the program around it.
struct RewriteHost {
  /// Both of these are empty if the model is not trusted, and then none of its nodes is run.
  RunModel run;
  RunPlain run_plain;
  Progress progress;
};

/// Makes the changes that a request asks for. Throws `Refusal`, or `Error` if the request makes no sense.
Rewritten rewrite(Model model, const RewriteRequest& request, const RewriteHost& host);

/// Counts a model's nodes, without Constant nodes.
size_t count_nodes(const Index& index);
std::vector<std::string> output_names(const GraphProto& graph);

/// Gives inputs a value each. An input stays one, with that value as its default. Throws `Error` if there is
/// no such input, or the value does not fit it.
void set_defaults(Model& model, const std::vector<GivenValue>& settings);

/// Says what the weights that are listed as inputs cost. Each front adds how to freeze them.
std::string weights_as_inputs_note(const Rewritten& rewritten);

/// Says what a rewrite changed, with a line for each kind of change, and then gives its verdict.
std::string changes_text(const Rewritten& rewritten);

}  // namespace onnx_lsp
