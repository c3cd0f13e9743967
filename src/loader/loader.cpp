// A loader's position, and the state that saves it.
#include "blazarr/loader.h"

#include <fmt/format.h>

#include "base/handles.h"
#include "blazarr/errors.h"
#include "format/json_fields.h"
#include "loader/batch_queue.h"
#include "loader/random.h"

namespace blazarr {
namespace {

// It changes with the order of the samples.
constexpr int kStateVersion = 1;

struct Position {
  std::int64_t epoch = 0;
  std::int64_t batch = 0;
  // Whether a loop has begun here. The next then begins the following epoch.
  bool is_begun = false;
};

std::int64_t count_in(const Json& state, std::string_view name, std::int64_t most) {
  const Json* found = state.find(name);
  const std::int64_t count = found != nullptr ? found->to_int().value_or(-1) : -1;
  if (count < 0 || count > most)
    throw ArgumentError(fmt::format("the state has no valid {}", name));
  return count;
}

}  // namespace

class Loader::State {
 public:
  State(const std::vector<LoaderItem>& items, const LoaderOptions& options)
      : dataset_(items, options),
        tiling_(dataset_),
        size_(loader::RankShare(dataset_).batch_count()) {}

  const loader::Tiling& tiling() const { return tiling_; }
  std::int64_t size() const { return size_; }

  // All that the order depends on, but the rank.
  Json description() const {
    const LoaderOptions& options = dataset_.options;
    return Json::object({{"version", kStateVersion},
                         {"batch_size", options.batch_size},
                         {"window", shape_to_json(options.window)},
                         {"stride", shape_to_json(dataset_.stride)},
                         {"samples", options.samples ? Json(*options.samples) : Json()},
                         {"shuffle", options.shuffle},
                         {"buffer", options.buffer},
                         {"seed", options.seed},
                         {"world_size", options.world_size},
                         {"drop_last", options.drop_last},
                         {"layout", fmt::format("{:016x}", tiling_.fingerprint())}});
  }

  Position position() const {
    const LeafLock lock(this);
    return position_;
  }

  // Sets the position to `change(position)`, and returns that with a ticket for `advance`.
  template <class Change>
  std::pair<Position, std::uint64_t> move(const Change& change) {
    const LeafLock lock(this);
    position_ = change(position_);
    return {position_, ++moves_};
  }

  // Only the latest loop moves the position.
  void advance(std::uint64_t ticket, const Position& position) {
    const LeafLock lock(this);
    if (ticket == moves_) position_ = position;
  }

 private:
  loader::Dataset dataset_;
  loader::Tiling tiling_;
  std::int64_t size_;
  // `LeafLock(this)` guards these two.
  Position position_;
  std::uint64_t moves_ = 0;
};

class LoaderEpoch::State {
 public:
  State(std::shared_ptr<Loader::State> owner, std::int64_t part, std::int64_t parts)
      : loader_(std::move(owner)) {
    std::tie(position_, ticket_) = loader_->move([](const Position& now) {
      return now.is_begun ? Position{now.epoch + 1, 0, true} : Position{now.epoch, now.batch, true};
    });
    const std::int64_t left = loader_->size() - position_.batch;
    end_ = position_.batch + loader::share_of(left, part + 1, parts);
    position_.batch += loader::share_of(left, part, parts);
    if (position_.batch == end_) return;
    queue_.emplace(std::shared_ptr<const loader::Tiling>(loader_, &loader_->tiling()),
                   position_.epoch, position_.batch, end_);
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;
  // A loop that is left after its last batch has nothing more to resume.
  ~State() {
    if (position_.batch == end_) loader_->advance(ticket_, {.epoch = position_.epoch + 1});
  }

  std::optional<LoaderBatch> next() {
    if (!queue_ || position_.batch == end_) {
      loader_->advance(ticket_, {.epoch = position_.epoch + 1});
      return std::nullopt;
    }
    LoaderBatch batch = queue_->take();
    ++position_.batch;
    loader_->advance(ticket_, position_);
    return batch;
  }

 private:
  std::shared_ptr<Loader::State> loader_;
  Position position_;
  std::uint64_t ticket_ = 0;
  std::int64_t end_ = 0;
  std::optional<loader::BatchQueue> queue_;
};

std::optional<LoaderBatch> LoaderEpoch::next() { return state_->next(); }

Loader::Loader(const std::vector<LoaderItem>& items, const LoaderOptions& options)
    : state_(std::make_shared<State>(items, options)) {}

std::int64_t Loader::size() const { return state_->size(); }

LoaderEpoch Loader::next_epoch(std::int64_t part, std::int64_t parts) const {
  if (part < 0 || part >= parts)
    throw ArgumentError(fmt::format("there is no part {} of {}", part, parts));
  return make_handle<LoaderEpoch>(state_, part, parts);
}

void Loader::set_epoch(std::int64_t epoch) const {
  if (epoch < 0 || epoch > INT64_MAX / 2)
    throw ArgumentError(fmt::format("there is no epoch {}", epoch));
  state_->move([&](const Position& now) {
    return now.epoch == epoch && !now.is_begun ? now : Position{.epoch = epoch};
  });
}

Json Loader::state() const {
  const Position position = state_->position();
  Json state = state_->description();
  state.set("epoch", position.epoch);
  state.set("batch", position.batch);
  return state;
}

void Loader::load_state(const Json& state) const {
  const Json description = state_->description();
  for (const auto& [name, own] : *description.if_object()) {
    const Json* saved = state.find(name);
    if (saved == nullptr)
      throw ArgumentError(fmt::format("this is not a loader's state: it has no {}", name));
    if (*saved == own) continue;
    if (name == "layout")
      throw ArgumentError("the state is of other data: the arrays' shapes, chunks or types differ");
    throw ArgumentError(fmt::format("the state was saved with {} {:.80}, and this loader has {}",
                                    name, saved->dump_ascii(), own.dump()));
  }
  const Position position = {.epoch = count_in(state, "epoch", INT64_MAX / 2),
                             .batch = count_in(state, "batch", size())};
  state_->move([&](const Position& /*now*/) { return position; });
}

}  // namespace blazarr
