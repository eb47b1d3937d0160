#pragma once

// Describes a run of a model: what is asked of it, and what it finds. Values and nodes are known by their ids
// in the model's index, which is the same in the process that asks and in the one that runs.

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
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

/// How an image is brought to the size of an input: by stretching it, or with its proportions kept.
enum class ImageFit : std::uint8_t { Stretch, Crop, Pad };
constexpr std::array<std::string_view, 3> image_fit_names{"stretch", "crop", "pad"};

/// How the images among the samples become tensors.
struct ImageSettings {
  /// The height and the width. It is empty for those of the input, or else of each image.
  std::vector<std::int64_t> size;
  ImageFit fit = ImageFit::Stretch;
  /// An element is `(pixel / 255 * pixel_max - mean) / deviation`. `pixel_max` is 0 if it is not stated, and
  /// then counts as 1. Each list is empty, or has one number, or has one for each of the input's channels.
  double pixel_max = 0;
  std::vector<double> mean;
  std::vector<double> deviation;
  bool is_bgr = false;
};

class SampleFiles;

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
  /// The copies of a request share this, so that a folder is listed and an archive is unpacked only once. If
  /// it is null, that is done for each sample. `share_sample_files` sets it.
  std::shared_ptr<SampleFiles> sample_files;
  ImageSettings images;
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
  /// The number of threads that an operator may use, or 0 for the runtime's own choice.
  int threads = 0;
  Optimization optimization = Optimization::None;
  /// The path of ONNX Runtime's library. If it is empty, the one that comes with the executable is used.
  std::string library;
  /// The execution providers to try before the CPU's.
  std::vector<std::string> providers;
  /// The run is stopped after this many seconds. With 0, it never is.
  double time_limit = 60;

  /// Gives the same request with none of the user's inputs or samples, so that all inputs are made up.
  [[nodiscard]] RunRequest without_inputs() const {
    RunRequest other = *this;
    other.inputs.clear();
    other.inputs_path.clear();
    other.samples_path.clear();
    return other;
  }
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

/// How well one output agrees with what is expected of it, over many samples.
struct OutputAgreement {
  std::string name;
  /// The number of samples in which the output was compared. The other fields mean nothing if this is 0.
  size_t samples = 0;
  /// The root mean square over the samples of the relative error of the floats.
  double relative_error = 0;
  /// The mean share of the integers, booleans and strings that are not equal, if the output has any.
  std::optional<double> unequal_share;
  /// The mean cosine similarity of the floats, if the output has any.
  std::optional<double> cosine;
  /// How many top classes or tokens were picked, and how many of those agree. A sample has one for each row,
  /// token or pixel. Both are 0 unless the output scores classes.
  std::int64_t top_count = 0;
  std::int64_t top_agreed = 0;
  /// The number of samples in which the output has another type, shape or finiteness than is expected. These
  /// count for none of the figures above.
  size_t mismatches = 0;
  std::string worst_sample;
  /// The relative error or the unequal share of the worst sample. It is infinite for a mismatch.
  double worst_error = 0;
  /// Says how the output differs in the worst sample, as in `has a relative error of 0.3`.
  std::string worst_text;
};

/// What the runs on all the samples found. The values of the results are those of one of them.
struct SampledRuns {
  /// The number of samples. It is 0 if the request names none.
  size_t count = 0;
  /// The number that were run, which is less if one failed.
  size_t done = 0;
  /// The sample that the values are of: the first with a fault, or else the worst, or else the first.
  size_t shown = 0;
  std::string shown_name;
  /// Whether that sample makes a model fail, or gives an output that is not finite.
  bool is_shown_faulty = false;
  /// The number of samples in which an output is outside the tolerance.
  size_t differing = 0;
  /// The list is empty unless the model was compared with another.
  std::vector<OutputAgreement> outputs;
};

/// What one quantised node costs the outputs. Each figure is a relative error of theirs.
struct QuantizedCost {
  int node = no_id;
  /// The error when only this node is quantised.
  double alone = 0;
  /// The error when all are quantised but this node and those that rank higher.
  double left = 0;
};

/// Which nodes of a quantised model are to blame for its error.
struct Blame {
  /// The number of quantised nodes.
  size_t candidates = 0;
  /// The number of samples that each trial was run on.
  size_t samples = 0;
  /// The relative error of the outputs with no node restored.
  double error = 0;
  /// The nodes whose restoring gains most, the best first. The list is empty if nothing was measured.
  std::vector<QuantizedCost> nodes;
};

/// How long a run of one model takes, in seconds.
struct RunTimes {
  double median = 0;
  /// The first and the third quartile.
  double low = 0;
  double high = 0;
};

/// The times of two models that ran in turn.
struct Race {
  /// The number of timed runs of each. It is 0 if they were not timed.
  size_t runs = 0;
  RunTimes own;
  RunTimes other;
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
  /// The relative error that each node adds to that of its inputs, by node id, if the run was compared. With
  /// a blame, it is what each brings to the outputs.
  std::vector<double> added_errors;
  SampledRuns samples;
  Blame blame;
  Profile profile;
  Race race;
  OptimizedRun optimized;
  std::vector<std::string> notes;
};

}  // namespace onnx_lsp
