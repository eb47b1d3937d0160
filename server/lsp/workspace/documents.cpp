#include "lsp/workspace/documents.h"

#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Neovim shows a binary as text under the binary's own name, so the file on the disk decides.
bool is_misnamed(const Uri& uri) {
  if (format_of_name(uri.path) != Format::Binary || !is_file(uri.file())) return false;
  Bytes bytes = Bytes::of_file(uri.file());
  return bytes.size() > 0 && !holds_binary(bytes);
}

}  // namespace

SnapshotPtr Views::load(const Uri& uri, const AnalysisOptions& options) {
  const fs::path file = uri.file();
  SnapshotPtr view;
  try {
    Source source = read_source(file);
    // VS Code gives a server no text that is over 50 Mi UTF-16 units.
    source.longest_view = size_t{45} << 20;
    source.is_compact = uri.is_compact();
    view = std::make_shared<Snapshot>(std::move(source), options);
  } catch (const Error& error) {
    view = Snapshot::of_failure(std::make_shared<Text>(fmt::format(
                                    "Cannot show {}: {}.\n", quote(file.filename().string()), error.what())),
                                error.what());
  }
  const std::scoped_lock lock(mutex_);
  return views_[uri] = view;
}

SnapshotPtr Views::find(const Uri& uri, const Text& text, const AnalysisOptions& options) {
  SnapshotPtr view;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = views_.find(uri); found != views_.end()) view = found->second;
  }
  if (!view || view->text().str() != text.str() || view->shared_registry() != options.registry)
    view = load(uri, options);
  return view->text().str() == text.str() ? view : nullptr;
}

void Views::forget(const Uri& uri) {
  const std::scoped_lock lock(mutex_);
  views_.erase(uri);
}

Document::Document(std::string uri, const std::string& language, Workers& workers, Views& views,
                   Publish publish, Announce announce)
    : uri_(std::move(uri)),
      dialect_(language == "onnxir" || format_of_name(Uri(uri_).path) == Format::Display ? Format::Display
                                                                                         : Format::Text),
      host_(language == "python" ? Host::Python
            : language == "cpp"  ? Host::Cpp
                                 : host_of_name(Uri(uri_).path)),
      has_rules_(language == "onnxrules" || is_named_as_rules(Uri(uri_).path)),
      workers_(workers),
      views_(views),
      publish_(std::move(publish)),
      announce_(std::move(announce)),
      strand_(workers.make_strand()) {}

void Document::edit(const std::vector<TextEdit>& edits) {
  if (edits.empty()) return;
  text_ = std::make_shared<Text>(text_->edited(edits));
  for (const TextEdit& edit : edits) edits_.emplace_back(edit.range, edit.text.size());
}

bool Document::Version::is_wanted() {
  if (!has_been_set(is_stale)) return true;
  const std::scoped_lock lock(mutex);
  return std::ranges::any_of(requests, [](const auto& is_answered) { return !*is_answered; });
}

void Document::commit(std::int64_t version, const Bindings& bindings) {
  version_ = version;
  if (newest_) newest_->is_stale = true;
  auto last = std::exchange(newest_, std::make_shared<Version>(version, text_, bindings));
  workers_.post(strand_, [self = shared_from_this(), version = newest_, last = std::move(last),
                          edits = std::exchange(edits_, {})] {
    // Every request about the last version has had its turn, so only those that still run hold its snapshot.
    if (last) last->snapshot = nullptr;
    for (const auto& [range, length] : edits) self->change_.add(range, length);
    self->snapshot_of(*version);
    self->published_ = version;
    self->publish(version);
    self->outdated_ = nullptr;
  });
}

void Document::publish(const std::shared_ptr<Version>& version) {
  if (!version || !version->snapshot || version->is_stale) return;
  publish_(*this, {version->number, version->snapshot, version->project,
                   [version] { return has_been_set(version->is_stale); }});
}

void Document::publish_again() {
  workers_.post(strand_, [self = shared_from_this()] { self->publish(self->published_.lock()); });
}

void Document::close(std::function<void()> then) {
  newest_->is_stale = true;
  workers_.post(strand_, [self = shared_from_this(), version = newest_, then = std::move(then)] {
    then();
    version->snapshot = nullptr;
    self->forget_earlier_versions();
    return_free_memory();
  });
}

void Document::with_snapshot(std::shared_ptr<const std::atomic<bool>> is_answered,
                             std::function<void(SnapshotPtr)> use) {
  {
    const std::scoped_lock lock(newest_->mutex);
    std::erase_if(newest_->requests, [](const auto& each) { return each->load(); });
    newest_->requests.push_back(is_answered);
  }
  workers_.post(strand_, [self = shared_from_this(), version = newest_, is_answered = std::move(is_answered),
                          use = std::move(use)] {
    SnapshotPtr snapshot = *is_answered ? nullptr : self->snapshot_of(*version);
    // The request runs off the strand, so that a slow one does not hold up the next edit.
    if (snapshot) self->workers_.post([use, snapshot = std::move(snapshot)] { use(snapshot); });
  });
}

void Document::forget_earlier_versions() {
  kept_ = {};
  memo_ = {};
  last_built_ = outdated_ = nullptr;
}

SnapshotPtr Document::snapshot_of(Version& version) {
  if (version.snapshot || !version.is_wanted()) return version.snapshot;
  if (!version.project) version.project = project_of(Uri(uri_).file());
  try {
    version.snapshot = build(version, [&] { return !version.is_wanted(); });
  } catch (const Cancelled&) {
    return nullptr;
  } catch (const std::exception& error) {
    forget_earlier_versions();
    version.snapshot = Snapshot::of_failure(version.text, error.what());
  }
  outdated_ = std::exchange(last_built_, version.snapshot);
  change_ = {};
  return version.snapshot;
}

SnapshotPtr Document::build(const Version& version, const ShouldStop& should_stop) {
  if (has_rules_) return Snapshot::of_rules(version.text);
  const Uri uri(uri_);
  AnalysisOptions options = version.project->options(version.bindings);
  options.should_stop = should_stop;
  if (std::exchange(registry_, options.registry) != options.registry) memo_ = {};
  if (uri.is_view()) {
    if (SnapshotPtr view = views_.find(uri, *version.text, options)) return view;
    if (uri.is_compact()) throw Error("this compact view is of another version of the model; open it again");
  }
  AnalysisOptions with_memo = options;
  with_memo.memo = &memo_;
  const bool has_wrong_name = is_misnamed(uri);
  if (!uri.is_view() && !has_wrong_name) {
    if (SnapshotPtr revised = revise(last_built_, version.text, change_, with_memo, kept_)) return revised;
  }
  // An editor that shows a binary as text may have replaced its control characters.
  constexpr size_t head_size = 4096;
  constexpr size_t short_head_size = 64;
  const std::string_view head = std::string_view(version.text->str()).substr(0, head_size);
  if (is_binary(head.substr(0, short_head_size)) ||
      (format_of_name(uri.path) == Format::Binary && (is_binary(head) || !detect_format(head)))) {
    throw Error(
        "this is a binary model, opened as text; to read it, run `onnx-lsp convert` on it, or use an editor "
        "plugin that opens its view");
  }
  if (host_) return analyse_host(version.text, *host_, options);
  constexpr TextOffset slow_text = 1 << 20;
  const auto work = std::exchange(is_new_, false) && version.text->size() > slow_text ? announce_() : nullptr;
  Source source = parse_source(version.text, dialect_, {.should_stop = should_stop, .kept = &kept_});
  uri.place(source.model);
  source.is_misnamed = has_wrong_name;
  return analyse_dumps(std::move(source), with_memo);
}

}  // namespace onnx_lsp
