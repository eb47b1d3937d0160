#include "onnx_lsp/runtime/inputs/samples.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "onnx_lsp/runtime/inputs/images.h"
#include "onnx_lsp/runtime/inputs/inputs.h"
#include "onnx_lsp/runtime/inputs/sample_files.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// No batch is put together of more rows or files than this, whatever a model declares.
constexpr std::int64_t largest_batch = 65'536;

/// A mask that is added to scores holds minus infinity, and otherwise zeros unless it also holds a bias.
bool is_additive_mask(const GivenArray& array, const Observed& seen) {
  const std::string name = absl::AsciiStrToLower(array.input->name);
  if ((seen.least != 0 || seen.greatest != 0) && !absl::StrContains(name, "mask") &&
      !absl::StrContains(name, "bias"))
    return false;
  const TensorView view = TensorView::of(array.tensor);
  for (std::int64_t at = 0, count = view.count(); at < count; ++at) {
    if (real_at(view.data, view.dtype, at) == HUGE_VAL) return false;
  }
  return true;
}

void require_finite(const GivenArray& array, const std::string& place) {
  if (!is_float(array.tensor.data_type())) return;
  const Observed seen = observe(TensorView::of(array.tensor));
  if (seen.is_finite() || (seen.nans == 0 && is_additive_mask(array, seen))) return;
  throw Error(
      "in {}, the input {} has {}; a sample must be finite, but for the -inf of a mask", place,
      quote(array.input->name),
      seen.nans > 0 ? number_text(seen.nans) + " NaN" : count_of(seen.infinities, "infinite element"));
}

void add_batch_axis(TensorProto& tensor) {
  tensor.add_dims(1);
  std::rotate(tensor.mutable_dims()->begin(), tensor.mutable_dims()->end() - 1, tensor.mutable_dims()->end());
}

/// Whether a tensor has the first axis of one row of a batch.
bool is_one_row(const TensorProto& tensor) { return !tensor.dims().empty() && tensor.dims(0) == 1; }

/// Finds the samples of one model. They are made of items, each of which is a file, a folder or a row of some
/// arrays. A sample is one item, or as many as fill the model's fixed batch.
class SampleReader {
 public:
  SampleReader(const Snapshot& model, const RunRequest& request, Notes& notes)
      : model_(model),
        request_(request),
        notes_(notes),
        path_(request.samples_path),
        files_(request.sample_files ? request.sample_files : std::make_shared<SampleFiles>()),
        lock_(files_->mutex) {
    if (is_absent(path_)) throw Error("there is no file or folder of samples {}", quote(path_.string()));
    if (is_folder(path_)) {
      open_folder(files_->folder(path_));
    } else if (is_image_file(path_)) {
      items_ = {&path_, 1};
    } else if (holds_arrays(path_)) {
      open_archive_rows();
    } else {
      columns_.push_back({&unnamed_input(), &files_->rows(path_), path_});
    }
    count_ = columns_.empty() ? items_.size() : count_rows();
    settle_batch();
  }

  [[nodiscard]] size_t size() const { return (count_ + batch_ - 1) / batch_; }

  /// Names a sample briefly, or with the quoted path of its file.
  [[nodiscard]] std::string name(size_t sample, bool with_path) const {
    const size_t first = sample * batch_;
    return items_name(first, std::min(first + batch_, count_) - 1, with_path);
  }

  Sample read(size_t sample) {
    if (sample >= size()) throw Error("{} has only {}", quote(path_.string()), count_of(size(), "sample"));
    Sample whole{name(sample, true), read_item(sample * batch_, notes_)};
    Notes repeated;
    for (size_t at = 1; at < batch_; ++at) {
      // The last batch is filled up with the first items.
      const size_t item = ((sample * batch_) + at) % count_;
      append_item(whole.arrays, read_item(item, repeated), item);
    }
    return whole;
  }

 private:
  /// An array that has a row for each item.
  struct Column {
    const Value* input;
    ArrayRows* rows;
    fs::path file;
  };

  [[nodiscard]] bool is_overridden(const Value* input) const {
    return std::ranges::count(request_.inputs, input->name, &GivenValue::name) > 0;
  }

  /// An array that has no name is for the first input that is not given in another way.
  [[nodiscard]] const Value& unnamed_input() const {
    const std::vector<const Value*> required = required_inputs(model_.index());
    if (required.empty()) throw Error("the model takes no input, so it can be given no samples");
    const auto open = std::ranges::find_if(required, [&](const Value* each) { return !is_overridden(each); });
    return open != required.end() ? **open : *required.front();
  }

  void open_archive_rows() {
    ArchiveInputs inputs(model_);
    const std::vector<std::string> names = array_names(path_);
    for (size_t at = 0; at < names.size(); ++at) {
      if (const Value* input = inputs.next(names[at]))
        columns_.push_back({input, &files_->rows(path_, at), path_});
    }
    try {
      inputs.finish(path_, notes_);
    } catch (const Error& error) {
      throw Error("in {}, {}", quote(path_.string()), error.what());
    }
    if (columns_.empty()) throw Error("{} has no array for an input", quote(path_.string()));
  }

  /// Opens the arrays of a folder that has one for each input, under the input's name. Returns false for a
  /// folder whose arrays are each a sample, one of which may have the only input's name by chance.
  bool open_named_arrays(const std::vector<fs::path>& arrays) {
    const Scope& main = model_.index().main();
    constexpr size_t most_beside = 2;
    if (arrays.size() > main.inputs.size() + main.outputs.size() + most_beside) return false;
    for (const Value* input : main.inputs) {
      if (input == nullptr || input->name.find_first_not_of("0123456789") == std::string_view::npos) continue;
      const fs::path stem = fs::path(array_file_name(input->name)).stem();
      const auto file = std::ranges::find(arrays, stem, [](const fs::path& each) { return each.stem(); });
      if (file != arrays.end()) columns_.push_back({input, &files_->rows(*file), *file});
    }
    return !columns_.empty();
  }

  /// Takes the kind of file that the folder has most of, since a file of labels may lie beside the samples.
  void open_folder(const SampleFolder& folder) {
    const std::array kinds{&folder.sets, &folder.archives, &folder.arrays, &folder.images};
    const auto* taken = std::ranges::max(kinds, {}, [](const auto* each) { return each->size(); });
    if (taken->empty())
      throw Error(
          "the folder {} has no samples: no .npz or .npy file, no test_data_set folder, and no PNG or JPEG "
          "image{}",
          quote(path_.string()), folder.others.empty() ? "" : "; it has " + some_names(folder.others));
    std::vector<std::string> skipped;
    for (const auto* kind : kinds) {
      if (kind != taken && !kind->empty()) skipped.push_back(kind->front().filename().string());
    }
    if (!skipped.empty())
      notes_.push_back(fmt::format("the samples are the files like {}, and those like {} were skipped",
                                   quote(taken->front().filename().string()), some_names(skipped)));
    if (taken != &folder.arrays || !open_named_arrays(folder.arrays)) items_ = *taken;
  }

  /// A scalar serves every sample, and each other array must have as many rows as the first.
  size_t count_rows() {
    if (!std::ranges::all_of(columns_, [&](const Column& each) { return is_overridden(each.input); }))
      std::erase_if(columns_, [&](const Column& each) { return is_overridden(each.input); });
    std::ranges::stable_partition(columns_, [](const Column& each) { return !each.rows->shape().empty(); });
    const Column& first = columns_.front();
    const std::int64_t count = first.rows->shape().empty() ? 1 : first.rows->shape().front();
    for (const Column& each : columns_) {
      const std::vector<std::int64_t>& shape = each.rows->shape();
      const Facts& facts = fed_facts(model_, *each.input);
      if (facts.shape && shape.size() != facts.shape->size() && shape.size() != facts.shape->size() + 1)
        throw Error(
            "in {}, the input {} must be {}, and the array has the shape [{}]; its first axis should "
            "count the samples",
            quote(each.file.string()), quote(each.input->name), describe(facts), fmt::join(shape, ", "));
      if (!shape.empty() && shape.front() != count)
        throw Error(
            "in {}, the first axis of each array should count the samples, but {} has {} and {} has {}",
            quote(path_.string()), quote(first.input->name), count_of(count, "row"), quote(each.input->name),
            shape.front());
      // Rows without elements take no room, so a small file could claim any number of them.
      if (std::ranges::count(shape, 0) > 0 && (count == 0 || columns_.size() == 1 || count > largest_batch))
        throw Error("{} has no samples: the array for {} has the shape [{}]", quote(each.file.string()),
                    quote(each.input->name), fmt::join(shape, ", "));
    }
    return count;
  }

  /// Gives the size of an input's first axis if that is fixed, and else 1.
  [[nodiscard]] std::int64_t fixed_batch(const Value& input) const {
    const auto& shape = model_.facts(input).innermost().shape;
    const std::int64_t size = shape && !shape->empty() ? shape->front().integer().value_or(1) : 1;
    return size > largest_batch ? 1 : std::max<std::int64_t>(size, 1);
  }

  void settle_batch() {
    const auto is_batched = [&](const Value* each) { return fixed_batch(*each) > 1; };
    if (std::ranges::none_of(required_inputs(model_.index()), is_batched)) return;
    Notes repeated;
    for (const GivenArray& each : read_item(0, repeated)) {
      if (is_one_row(each.tensor)) batch_ = std::max<size_t>(batch_, fixed_batch(*each.input));
    }
    if (count_ % batch_ != 0)
      notes_.push_back(
          fmt::format("the model takes batches of {}, and the last is filled up with the first {}", batch_,
                      columns_.empty() ? "files" : "rows"));
  }

  [[nodiscard]] std::string items_name(size_t first, size_t last, bool with_path) const {
    const auto file_name = [&](const fs::path& file) {
      if (with_path) return quote(file.string());
      return printable(file == path_ ? (file.has_filename() ? file : file.parent_path()).filename().string()
                                     : file.lexically_relative(path_).generic_string());
    };
    if (columns_.empty())
      return file_name(items_[first]) + (first == last ? "" : " to " + file_name(items_[last]));
    return fmt::format(
        "{} of {}", first == last ? fmt::format("row {}", first) : fmt::format("rows {} to {}", first, last),
        file_name(columns_.size() == 1 ? columns_.front().file : path_));
  }

  GivenArray read_image_for(const Value& input, const fs::path& file, Notes& notes) const {
    const ImageSettings& settings = request_.images;
    const Facts& facts = fed_facts(model_, input);
    if (is_float(facts.dtype) && settings.pixel_max == 0 && settings.mean.empty() &&
        settings.deviation.empty())
      throw Error(Remedy::NormalizeImages,
                  "the samples are images, and the model does not say how their pixels are normalised");
    if (!is_float(facts.dtype) && (!settings.mean.empty() || !settings.deviation.empty()))
      notes.push_back(
          fmt::format("the input {} takes bytes, so the images were not normalised", quote(input.name)));
    try {
      return {&input, read_image(file, facts, settings), file};
    } catch (const Error& error) {
      throw Error("cannot read {} for the input {}: {}", quote(file.string()), quote(input.name),
                  error.what());
    }
  }

  std::vector<GivenArray> read_file(const fs::path& file, Notes& notes) const {
    std::vector<GivenArray> arrays;
    if (is_image_file(file) && !is_folder(file)) return {read_image_for(unnamed_input(), file, notes)};
    if (!is_folder(file) && absl::EqualsIgnoreCase(file.extension().string(), ".npy")) {
      arrays.push_back({&unnamed_input(), read_array(file), file});
      return arrays;
    }
    try {
      arrays = read_input_files(model_, file, notes);
    } catch (const Error& error) {
      if (absl::StrContains(error.what(), file.filename().string())) throw;
      throw Error("in {}, {}", quote(file.string()), error.what());
    }
    if (arrays.empty() && !is_folder(file)) throw Error("{} has no array for an input", quote(file.string()));
    return arrays;
  }

  std::vector<GivenArray> read_item(size_t item, Notes& notes) const {
    std::vector<GivenArray> arrays =
        columns_.empty() ? read_file(items_[item], notes) : std::vector<GivenArray>();
    for (const Column& each : columns_)
      arrays.push_back({each.input, each.rows->row(each.rows->shape().empty() ? 0 : item), each.file});
    std::erase_if(arrays, [&](const GivenArray& each) { return is_overridden(each.input); });
    for (GivenArray& each : arrays) {
      require_finite(each, items_name(item, item, true));
      const auto& shape = model_.facts(*each.input).innermost().shape;
      if (shape ? std::ssize(*shape) == each.tensor.dims_size() + 1 : !columns_.empty())
        add_batch_axis(each.tensor);
    }
    return arrays;
  }

  /// Adds an item to a batch. An array that has no batch axis is taken from the batch's first item.
  void append_item(std::vector<GivenArray>& batch, const std::vector<GivenArray>& arrays, size_t item) const {
    for (GivenArray& whole : batch) {
      const auto next = std::ranges::find(arrays, whole.input, &GivenArray::input);
      const auto& shape = model_.facts(*whole.input).innermost().shape;
      if (whole.tensor.dims().empty() || (shape && !shape->empty() && shape->front().integer() &&
                                          std::cmp_not_equal(*shape->front().integer(), batch_)))
        continue;
      if (next == arrays.end())
        throw Error("{} has no array for the input {}", items_name(item, item, true),
                    quote(whole.input->name));
      const TensorProto& row = next->tensor;
      if (!is_one_row(row) || row.data_type() != whole.tensor.data_type() ||
          !std::ranges::equal(dims_of(row).subspan(1), dims_of(whole.tensor).subspan(1)))
        throw Error("in {}, the input {} is {}, which cannot join {} in a batch of {}",
                    items_name(item, item, true), quote(whole.input->name), array_type(row),
                    array_type(whole.tensor), batch_);
      whole.tensor.set_dims(0, whole.tensor.dims(0) + 1);
      whole.tensor.mutable_string_data()->MergeFrom(row.string_data());
      if (row.has_raw_data()) *whole.tensor.mutable_raw_data() += row.raw_data();
    }
  }

  const Snapshot& model_;
  const RunRequest& request_;
  Notes& notes_;
  const fs::path path_;
  const std::shared_ptr<SampleFiles> files_;
  const std::scoped_lock<std::mutex> lock_;
  /// One of these two is empty.
  std::span<const fs::path> items_;
  std::vector<Column> columns_;
  /// The number of items in all, and in one sample.
  size_t count_ = 0;
  size_t batch_ = 1;
};

}  // namespace

std::vector<std::string> sample_names(const Snapshot& model, const RunRequest& request) {
  if (request.samples_path.empty()) return {};
  Notes ignored;
  const SampleReader reader(model, request, ignored);
  std::vector<std::string> names(reader.size());
  for (size_t at = 0; at < names.size(); ++at) names[at] = reader.name(at, false);
  return names;
}

void share_sample_files(RunRequest& request) {
  request.sample_files = request.samples_path.empty() ? nullptr : std::make_shared<SampleFiles>();
}

Sample read_sample(const Snapshot& model, const RunRequest& request, Notes& notes) {
  return SampleReader(model, request, notes).read(request.sample);
}

}  // namespace onnx_lsp
