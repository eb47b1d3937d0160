#pragma once

// Describes a run of a model: what is asked of it, and what it finds. Values and nodes are known by their ids
// in the model's index, which is the same in the process that asks and in the one that runs.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace onnx_lsp {

/// The id that stands for no value, or for no node.
constexpr int no_id = -1;

/// What the elements of made-up inputs are like.
enum class Spread : std::uint8_t {
  /// Floats are from 0 to 1, masks hide nothing, and positions count from 0.
  Tame,
  /// Floats have both signs, and masks are padded on the right.
  Signed,
  /// Floats are large, masks are padded on the left, and positions are far from 0.
  Large,
  /// Floats are near 0.
  Small,
  /// Floats are 0.
  Zero,
};

/// The runtime's levels of graph optimisation. `All` is its default.
enum class Optimization : std::uint8_t { None, Basic, Extended, All };
constexpr std::array<std::string_view, 4> optimization_names{"none", "basic", "extended", "all"};
constexpr std::string_view format_as(Optimization level) {
  return optimization_names[static_cast<size_t>(level)];
}

/// A tensor that the user gives for an input or a weight.
struct GivenValue {
  std::string name;
  /// The path of a file, or a literal, which is read in the dtype of the value that it is for.
  std::string source;
  bool is_file = false;
};

/// What the user asks of a run.
struct RunRequest {
  /// Inputs that are given one by one.
  std::vector<GivenValue> inputs;
  /// A file or a folder of inputs, or empty.
  std::string inputs_path;
  /// A file or a folder of many sets of inputs, or empty.
  std::string samples_path;
  /// The position among those of the one set that a single run takes.
  size_t sample = 0;
  /// The sizes of dynamic dimensions, for inputs that are made up. A given input's own sizes come first.
  std::map<std::string, std::int64_t, std::less<>> dims;
  /// The shapes of inputs that are made up, by their names.
  std::map<std::string, std::vector<std::int64_t>> shapes;
  std::uint64_t seed = 0;
  Spread spread = Spread::Tame;
  /// The values that the user has named.
  std::vector<int> chosen;
  /// The folder to write values to, or empty.
  std::string save_folder;
  /// The path of a model or of a `.npz` file to compare with, or empty.
  std::string against;
  /// Two elements agree if they are within `atol + rtol * |expected|` of each other.
  double atol = 1e-5;
  double rtol = 1e-3;
  bool profiles = false;
  Optimization optimization = Optimization::None;
  /// The path of ONNX Runtime's library. If it is empty, the one that comes with the executable is used.
  std::string library;
  /// The execution providers to try before the CPU's.
  std::vector<std::string> providers;
  /// The run is stopped after this many seconds. With 0, it never is.
  double time_limit = 60;
};

/// What a run saw of a value. One in a loop or a function has the totals of all the times that it was made.
struct Observed {
  /// How often the value was made. The other fields mean nothing if this is 0.
  std::int64_t times = 0;
  int dtype = 0;
  /// The shape that the value had the first time.
  std::vector<std::int64_t> shape;
  bool shape_varies = false;
  /// The number of finite elements, which `least`, `greatest` and `sum` are of.
  std::int64_t finite = 0;
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
  double least = 0;
  double greatest = 0;
  double sum = 0;
  /// The first few elements, as they were the first time.
  std::vector<double> first;
  /// How many of a sample of the elements fall in each of a few equal ranges, as they were the first time.
  std::vector<int> histogram;

  [[nodiscard]] bool is_finite() const { return nans == 0 && infinities == 0; }
};

/// How far a value was from its partner in the other model, or from its expected elements.
struct Gap {
  bool is_compared = false;
  /// Whether any element is outside the tolerance, or the two cannot be compared at all.
  bool differs = false;
  double largest = 0;
  /// The sums of the squares of the finite differences, and of the partner's elements beside them.
  double squared_error = 0;
  double squared_expected = 0;
  /// The name of the partner, if it has another.
  std::string partner;
  /// Says why the elements cannot be compared, or is empty.
  std::string mismatch;

  /// Gives the size of the difference as a share of the size of the partner.
  [[nodiscard]] double relative_error() const;
};

/// Something that a run found at a value or at a node. Either may be `no_id`.
struct Finding {
  int value = no_id;
  int node = no_id;
  /// The message is empty if nothing was found.
  std::string message;

  explicit operator bool() const { return !message.empty(); }
};

/// Where an input that the user gave came from.
struct GivenInput {
  int value = no_id;
  bool is_file = false;
  /// The path of the file, or the literal.
  std::string source;
  /// The dtype that the input was given in. It was converted if the model takes another.
  int dtype = 0;
};

/// Where the time of a run without probes went.
struct Profile {
  /// The number of runs that the times are the medians of. It is 0 if there is no profile.
  int runs = 0;
  Optimization optimization = Optimization::None;
  double seconds = 0;
  /// The time of each node, by node id. That of a node with subgraphs includes theirs.
  std::vector<double> node_seconds;
  /// The time of each operator as the runtime ran it, which may be one that it fused.
  std::map<std::string, double> operator_seconds;
  /// How much the nodes' times varied: the sum of their interquartile ranges over the sum of their medians.
  double noise = 0;
};

/// How a run with the runtime's optimiser compares with one without it.
struct OptimizedRun {
  /// Says how they compare. It is empty if the model was not run with the optimiser.
  std::string message;
  /// Whether the optimised run fails, or gives other outputs.
  bool is_faulty = false;
  /// The runtime's names for the passes that must be disabled to cure that, if they were found.
  std::vector<std::string> guilty_passes;
};

/// All that a run has found.
struct RunResults {
  /// The version of ONNX Runtime.
  std::string runtime;
  /// The size that each of the inputs' symbols had.
  std::map<std::string, std::int64_t, std::less<>> sizes;
  /// The inputs that were made up, each with a message that says how.
  std::vector<Finding> made_up;
  std::vector<GivenInput> given;
  /// What was seen of each value, by value id.
  std::vector<Observed> values;
  Finding failure;
  /// Whether the failure is that the run reached its limit on time.
  bool has_timed_out = false;
  Finding first_non_finite;
  /// The values whose real shape or dtype contradicts the inferred one.
  std::vector<Finding> wrong_shapes;
  /// The gap of each value, by value id. The list is empty unless the run was compared with something.
  std::vector<Gap> gaps;
  Finding first_difference;
  bool outputs_differ = false;
  /// The relative error that each node adds to that of its inputs, by node id, if the run was compared.
  std::vector<double> added_errors;
  Profile profile;
  OptimizedRun optimized;
  std::vector<std::string> notes;
};

}  // namespace onnx_lsp
