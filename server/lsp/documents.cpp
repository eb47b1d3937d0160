#include "lsp/documents.h"

#include "onnx_lsp/model/spelling.h"

namespace onnx_lsp {
namespace fs = std::filesystem;

SnapshotPtr Views::load(const fs::path& file, const Bindings& bindings, const ShouldStop& should_stop) {
  SnapshotPtr view;
  try {
    view = std::make_shared<Snapshot>(read_source(file), bindings, should_stop);
  } catch (const Error& error) {
    view = Snapshot::of_failure(std::make_shared<Text>(fmt::format(
                                    "Cannot show {}: {}.\n", quote(file.filename().string()), error.what())),
                                error.what());
  }
  const std::scoped_lock lock(mutex_);
  return views_[file] = view;
}

SnapshotPtr Views::find(const fs::path& file, const Text& text, const Bindings& bindings,
                        const ShouldStop& should_stop) {
  SnapshotPtr view;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = views_.find(file); found != views_.end()) view = found->second;
  }
  if (!view || view->text().str() != text.str()) view = load(file, bindings, should_stop);
  return view->text().str() == text.str() ? view : nullptr;
}

void Views::forget(const fs::path& file) {
  const std::scoped_lock lock(mutex_);
  views_.erase(file);
}

Document::Document(std::string uri, const std::string& language, Workers& workers, Views& views,
                   Publish publish)
    : uri_(std::move(uri)),
      dialect_(language == "onnxir" || format_of_name(Uri(uri_).path) == Format::Display ? Format::Display
                                                                                         : Format::Text),
      workers_(workers),
      views_(views),
      publish_(std::move(publish)),
      strand_(workers.make_strand()) {}

void Document::edit(const TextEdit& edit) {
  std::string content;
  content.reserve(text_->size() + edit.text.size());
  ((content += text_->slice({0, edit.range.begin})) += edit.text) +=
      text_->slice({edit.range.end, text_->size()});
  text_ = std::make_shared<Text>(std::move(content));
  edits_.emplace_back(edit.range, edit.text.size());
}

void Document::commit(std::int64_t version, const Bindings& bindings) {
  if (newest_) newest_->is_stale = true;
  newest_ = std::make_shared<Version>(version, text_, bindings);
  workers_.post(strand_, [self = shared_from_this(), version = newest_, edits = std::exchange(edits_, {})] {
    for (const auto& [range, length] : edits) self->tree_.edit(range, length);
    const auto is_unwanted = [&] { return version->is_stale && version->requests == 0; };
    const SnapshotPtr snapshot = is_unwanted() ? nullptr : self->snapshot_of(*version, is_unwanted);
    if (snapshot && !version->is_stale) self->publish_(*self, version->number, *snapshot);
  });
}

void Document::close(std::function<void()> then) {
  newest_->is_stale = true;
  workers_.post(strand_, std::move(then));
}

void Document::with_snapshot(std::shared_ptr<const std::atomic<bool>> is_answered,
                             std::function<void(SnapshotPtr)> use) {
  ++newest_->requests;
  workers_.post(strand_, [self = shared_from_this(), version = newest_, is_answered = std::move(is_answered),
                          use = std::move(use)] {
    SnapshotPtr snapshot =
        *is_answered ? nullptr : self->snapshot_of(*version, [&] { return is_answered->load(); });
    // Off the strand, so that a slow request does not hold up the next edit.
    if (snapshot) self->workers_.post([use, snapshot = std::move(snapshot)] { use(snapshot); });
  });
}

SnapshotPtr Document::snapshot_of(Version& version, const ShouldStop& should_stop) {
  try {
    if (!version.snapshot) version.snapshot = build(version, should_stop);
  } catch (const Cancelled&) {
    return nullptr;
  } catch (const std::exception& error) {
    tree_.clear();
    version.snapshot = Snapshot::of_failure(version.text, error.what());
  }
  return version.snapshot;
}

SnapshotPtr Document::build(const Version& version, const ShouldStop& should_stop) {
  const Uri uri(uri_);
  if (uri.is_view()) {
    if (SnapshotPtr view = views_.find(uri.file(), *version.text, version.bindings, should_stop)) return view;
  }
  if (is_binary(std::string_view(version.text->str()).substr(0, 64))) {
    throw Error(
        "this is a binary model, opened as text; to read it, run `onnx-lsp convert` on it, or use an editor "
        "plugin that opens its view");
  }
  Source source = parse_source(version.text, dialect_, tree_, should_stop);
  source.model.folder = uri.file().parent_path();
  return std::make_shared<Snapshot>(std::move(source), version.bindings, should_stop);
}

}  // namespace onnx_lsp
