#pragma once

// Declares what a shape rule works with: the node that it reads and writes, and the exceptions that end it.

#include <fmt/format.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/diagnostic.h"
#include "onnx_lsp/model/index.h"
#include "onnx_lsp/operators/facts.h"
#include "onnx_lsp/operators/formulas/condition.h"

namespace onnx_lsp {

/// Ends a rule that needs something unknown, such as a rank. What the rule has set so far stands.
struct Unknowable : std::exception {};

/// Ends a rule whose answer differs by size or by runtime. libonnx would give one answer, so it is not asked.
struct Undecided : Unknowable {};

/// Ends a rule whose result would have more than `max_rank` axes.
struct PastMaxRank : Unknowable {};

/// Ends a rule that finds that its node cannot run.
struct Fault : std::exception {
  Fault(const Code& code, std::string message, std::vector<int> inputs = {}, std::string_view attribute = {})
      : code(code), message(std::move(message)), inputs(std::move(inputs)), attribute(attribute) {}

  Code code;
  std::string message;
  /// The positions of the inputs that the fault is about.
  std::vector<int> inputs;
  /// The name of the attribute that the fault is about, or empty.
  std::string attribute;
};

/// How a subgraph is run.
enum class Pass : std::uint8_t {
  /// The subgraph runs whenever its node does.
  Taken,
  /// The subgraph may run.
  Possible,
  /// The subgraph never runs, so its shapes need not fit.
  Dead,
  /// The subgraph may run many times, each with its own data.
  Iteration,
  /// The subgraph is an iteration of a loop that may have none.
  PossibleIteration,
  /// The subgraph is an iteration that is inferred only to learn from, so it reports nothing.
  Trial,
};

/// What a rule asks of the run of inference around it.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  /// Infers a subgraph, and gives its outputs.
  virtual std::vector<Facts> run(const Scope& body, std::span<const Facts> inputs, Pass pass) = 0;
  /// Gives what a subgraph declares of one of its inputs.
  virtual Facts declared_input(const Scope& body, size_t position) = 0;
  /// Gives the facts of a tensor, and reads its data from a file if it is small enough to follow.
  virtual Facts constant(const TensorProto& tensor) = 0;
  /// Makes a symbol, named after `stem`, for a size that the node takes from data.
  virtual Dim new_symbol(const Node& node, std::string_view stem, std::int64_t least) = 0;
  /// Whether the node runs whenever the model does.
  [[nodiscard]] virtual bool is_certain() const = 0;
  /// Has the later nodes take it that `dim >= least`.
  virtual void assume(const Dim& dim, std::int64_t least) = 0;
  /// Reports that the node runs only where `formula` is `size`, or is 1 if `or_one` is set.
  virtual void pin(const Node& node, const Dim& formula, std::int64_t size, bool or_one) = 0;
  /// Whether a symbol is taken to be the number of samples.
  virtual bool is_batch(const Dim& symbol) = 0;
  /// Whether the model's outputs still have the fixed sizes that an export at one batch size gave them.
  virtual bool has_traced_outputs() = 0;
  /// Reports that the node runs at any batch size, but keeps the samples apart at one size only. `message`
  /// says how.
  virtual void swallow(const Node& node, std::string message) = 0;
  /// Notes that libonnx infers a shape for an output of the node that contradicts ours.
  virtual void dispute(const Node& node, int output, const Facts& theirs) = 0;
  /// Notes that a limit leaves something about the node's results unknown.
  virtual void reach(const Node& node, Limit limit) = 0;
  /// Whether the run can afford trials of a loop's body that it could do without.
  virtual bool has_time(const Node& loop) = 0;
  /// Whether the run gathers the conditions under which the model runs. A rule must then follow ONNX Runtime
  /// even at the sizes that only it accepts, and need do no work for a condition otherwise.
  [[nodiscard]] virtual bool gathers_conditions() const = 0;
  /// Notes that the node runs only where a condition holds.
  virtual void require(const Node& node, const Condition& condition) = 0;
  /// Gives the facts of a value that has been inferred, for a rule that looks past its node's own inputs.
  virtual const Facts& facts_behind(const Value& value) = 0;
};

using Integers = std::vector<std::int64_t>;

/// One node as a shape rule sees it. The node has passed its operator's signature.
class NodeFacts {
 public:
  using Inputs = absl::InlinedVector<const Facts*, 4>;
  using Attributes = absl::InlinedVector<std::pair<std::string_view, const AttributeProto*>, 4>;

  const Node& node;
  const onnx::OpSchema& schema;
  Evaluator& evaluator;
  /// The facts of each input. An entry is null for an input that is omitted.
  Inputs inputs;
  /// The node's attributes by name, with references to a function's attributes resolved.
  Attributes attributes;
  std::vector<Facts> outputs;

  /// Gives the opset that brought this version of the operator.
  [[nodiscard]] int version() const;
  [[nodiscard]] std::string_view op() const { return node.proto->op_type(); }
  [[nodiscard]] int input_count() const { return static_cast<int>(inputs.size()); }
  [[nodiscard]] int output_count() const { return static_cast<int>(outputs.size()); }

  // These methods read the inputs. Each one that may throw `Unknowable` says so.

  [[nodiscard]] bool has(int input) const { return input < input_count() && inputs[input] != nullptr; }
  /// Whether an input is known to have no elements, which is how some exporters leave an optional one out.
  [[nodiscard]] bool is_empty(int input) const;
  /// Gives the facts of an input. Nothing is known of one that is omitted.
  [[nodiscard]] const Facts& input(int input) const;
  /// Gives the shape of an input. Throws `Unknowable` if its rank is unknown.
  [[nodiscard]] const Dims& shape(int input) const;
  /// Gives the shape of an input, and throws `Fault` unless its rank is from `least` to `most`. An unknown
  /// rank is taken to be `least` if that is all it can be, and otherwise throws `Unknowable`.
  [[nodiscard]] Dims shape(int input, int least, int most = INT_MAX) const;
  /// Gives the rank of an input. Throws `Unknowable` if it is unknown.
  [[nodiscard]] int rank(int input) const { return static_cast<int>(shape(input).size()); }
  /// Gives the size of an input's axis, which may count from the end. It is unknown if the rank is, or if the
  /// input has no such axis.
  [[nodiscard]] Dim dim(int input, int axis) const;
  /// Gives an input's elements as a flat list of integers, any of which may be unknown. Throws `Unknowable`
  /// if their number is unknown or large.
  [[nodiscard]] Dims contents(int input) const;
  /// Gives an input's elements as a flat list of floats. Throws `Unknowable` if their number is unknown or
  /// large.
  [[nodiscard]] Reals reals(int input) const;
  /// Gives the one element of an input. It is unknown if the input has any other number of them.
  [[nodiscard]] Dim scalar(int input) const;
  /// Gives an input's elements as plain integers. Throws `Unknowable` unless each is a number.
  [[nodiscard]] Integers integers(int input) const;

  // These methods read the attributes. Each falls back on the schema's default.

  [[nodiscard]] const AttributeProto* attribute(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t otherwise = 0) const;
  [[nodiscard]] std::string_view text(std::string_view name) const;
  [[nodiscard]] Integers integers(std::string_view name) const;
  /// Gives a list attribute, and throws `Fault` unless it has `count` integers that are each at least
  /// `least`. If the attribute is not given, each is `otherwise`.
  [[nodiscard]] Integers integers(std::string_view name, size_t count, std::int64_t otherwise,
                                  std::int64_t least) const;
  /// Gives an integer attribute, and throws `Fault` unless it is positive and fits in an `int`.
  [[nodiscard]] std::int64_t positive(std::string_view name, std::int64_t otherwise = 1) const;
  /// Gives a list that is an attribute in old opsets and an input in new ones. Returns nothing if the node
  /// has neither.
  [[nodiscard]] std::optional<Dims> list(std::string_view name, int input) const;
  /// Gives the subgraph in an attribute. Throws `Unknowable` if there is none.
  [[nodiscard]] const Scope& body(std::string_view name) const;

  // These methods state requirements. Each throws `Fault` if its requirement can be shown never to hold.

  /// Requires an axis to be in range, and counts it from 0. The given one may count from the end.
  [[nodiscard]] int axis(std::int64_t axis, int rank, std::string_view attribute = "axis") const;
  /// Requires each axis of a list to be in range, and counts it from 0. Throws `Unknowable` unless each is a
  /// number.
  [[nodiscard]] std::vector<int> axes(const Dims& axes, int rank) const;
  /// Requires two sizes, of the inputs `first` and `second`, to be equal, and gives the simpler form. `what`
  /// names the size in the message.
  Dim agree(const Dim& a, const Dim& b, int first, int second, std::string_view what) const;
  /// Requires two shapes, of the inputs `first` and `second`, to broadcast, and gives the result.
  [[nodiscard]] Dims broadcast(const Dims& a, const Dims& b, int first = 0, int second = 1) const;
  /// Records that the node runs only where `dim` is at least `least`. Later formulas are simpler for knowing
  /// it.
  void assume(const Dim& dim, std::int64_t least) const;
  /// Records that the node runs only where a condition holds, for the list of a model's valid sizes.
  void require(const Condition& condition) const { evaluator.require(node, condition); }
  /// Records that the node runs only where a condition holds, or where one of its inputs is empty.
  void require_unless_empty(Condition condition) const;
  /// Lists the sizes of the inputs that may be 0. An input whose rank is not known adds an unknown.
  [[nodiscard]] Dims possible_zeros() const;
  /// Names an input and its shape for a message, as in `'x' [n, 3]`.
  [[nodiscard]] std::string mention(int input) const;

  /// Throws a `Fault` for shapes that do not fit. `about` has the positions of the inputs that are at fault.
  template <class... Args>
  [[noreturn]] void fail(std::vector<int> about, fmt::format_string<Args...> format, Args&&... args) const {
    throw Fault(codes::shape_mismatch, fmt::format(format, std::forward<Args>(args)...), std::move(about));
  }
  /// Throws a `Fault` for an attribute whose value is wrong.
  template <class... Args>
  [[noreturn]] void reject(std::string_view attribute, fmt::format_string<Args...> format,
                           Args&&... args) const {
    throw Fault(codes::attribute_value, fmt::format(format, std::forward<Args>(args)...), {}, attribute);
  }

  // These methods set the outputs. Setting an output that the node does not have does nothing.

  void set(int output, Facts facts);
  void set_dtype(int output, int dtype);
  void set_shape(int output, Dims shape);
  /// Gives an output the shape of an input, if the input's rank is known.
  void copy_shape(int output, int input);
  /// Sets an output's integer elements. Its shape must be set first, and they are dropped unless they fill
  /// it.
  void set_contents(int output, Dims contents);
  /// Sets an output's float elements. Its shape must be set first, and they are dropped unless they fill it.
  void set_reals(int output, Reals reals);
  /// Makes a symbol, named after `stem`, for a size that depends on data.
  [[nodiscard]] Dim new_symbol(std::string_view stem, std::int64_t least = 0) const {
    return evaluator.new_symbol(node, stem, least);
  }
};

/// Counts the elements of a shape, if each size is a number and the tensor is small enough to follow.
std::optional<std::int64_t> small_count(const Dims& shape);
/// Makes a shape of which only the rank is known. Throws `PastMaxRank` past `max_rank`.
Dims unknown_dims(std::int64_t rank, const Node* cause = nullptr);

}  // namespace onnx_lsp
