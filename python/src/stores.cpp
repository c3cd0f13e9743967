// `_core.Store`, the functions that make one, and `_core.Location`, which is a path in one.
#include <atomic>

#include "module.h"

namespace blazarr::python {
namespace {

using StepFields = std::tuple<Address::Step::Kind, Name, Name>;

// A zip store that remembers whether anything was written, and so whether it differs from its file.
class WatchedStore final : public Store {
 public:
  explicit WatchedStore(std::shared_ptr<Store> store) : store_(std::move(store)) {}

  bool was_written() const { return was_written_; }

  std::string name() const override { return store_->name(); }
  bool read_only() const override { return store_->read_only(); }
  std::shared_ptr<const Snapshot> open(std::string_view key) override { return store_->open(key); }
  std::optional<std::uint64_t> peek_version(std::string_view key) override {
    return store_->peek_version(key);
  }
  FolderListing list_folder(std::string_view folder) override {
    return store_->list_folder(folder);
  }
  void close() override { store_->close(); }

  std::unique_ptr<Transaction> begin(std::string_view key) override {
    was_written_ = true;
    return store_->begin(key);
  }

 private:
  std::shared_ptr<Store> store_;
  std::atomic<bool> was_written_ = false;
};

bool was_written(const StoreHandle& handle) {
  const auto* watched = dynamic_cast<const WatchedStore*>(handle.store.get());
  return watched != nullptr && watched->was_written();
}

nb::dict contents(const StoreHandle& handle) {
  Store& store = *handle.store;
  std::vector<std::pair<Name, std::string>> entries;
  without_gil([&] {
    std::vector<std::string> keys;
    store.list("", [&](std::string_view key) { keys.emplace_back(key); });
    for (const std::string& key : keys) {
      if (auto value = store.get(key)) entries.emplace_back(Name{key}, *std::move(value));
    }
  });
  nb::dict result;
  for (const auto& [key, value] : entries) result[nb::cast(key)] = to_bytes(value);
  return result;
}

// The keys and the folders that are directly in `folder`.
nb::tuple list_folder(const StoreHandle& handle, const Name& folder) {
  const FolderListing listing = without_gil([&] { return handle.store->list_folder(folder.text); });
  return nb::make_tuple(to_names(listing.keys), to_names(listing.folders));
}

void put(const StoreHandle& handle, const Name& key, const nb::bytes& value) {
  const std::string_view bytes = view_of(value);
  without_gil([&] { handle.store->put(key.text, bytes); });
}

}  // namespace

void bind_stores(nb::module_& module) {
  nb::class_<Location>(module, "Location").def("inside_top_folder", [](const Location& place) {
    return Name{without_gil([&] { return binding::inside_top_folder(place); })};
  });
  nb::class_<StoreHandle>(module, "Store")
      .def("at", [](const StoreHandle& self,
                    const Name& path) { return Location(self.store, path.text); })
      .def("contents", &contents)
      .def("list_folder", &list_folder)
      .def("was_written", &was_written)
      .def("put", &put)
      .def("close", [](const StoreHandle& handle) { without_gil([&] { handle.store->close(); }); });

  // The names are those of `ZipStore`'s modes.
  nb::enum_<ZipMode>(module, "ZipMode")
      .value("r", ZipMode::kRead)
      .value("a", ZipMode::kAppend)
      .value("w", ZipMode::kOverwrite)
      .value("x", ZipMode::kCreate);

  nb::enum_<Address::Kind>(module, "AddressKind")
      .value("FOLDER", Address::Kind::kFolder)
      .value("ZIP", Address::Kind::kZip)
      .value("MEMORY", Address::Kind::kMemory)
      .value("HTTP", Address::Kind::kHttp)
      .value("S3", Address::Kind::kS3)
      .value("GOOGLE", Address::Kind::kGoogle)
      .value("AZURE", Address::Kind::kAzure);
  nb::enum_<Address::Step::Kind>(module, "StepKind")
      .value("ZIP", Address::Step::Kind::kZip)
      .value("ICECHUNK", Address::Step::Kind::kIcechunk)
      .value("REFERENCES", Address::Step::Kind::kReferences);

  nb::class_<Address>(module, "Address")
      .def("__init__",
           [](Address* self, Address::Kind kind, const Name& place, const Name& inside,
              const std::vector<StepFields>& steps) {
             new (self) Address{kind, place.text, inside.text};
             for (const auto& [step, version, path] : steps)
               self->steps.push_back({step, version.text, path.text});
           })
      .def_ro("kind", &Address::kind)
      .def_ro("zarr_format", &Address::zarr_format)
      .def_prop_ro("place", [](const Address& self) { return Name{self.place}; })
      .def_prop_ro("inside", [](const Address& self) { return Name{self.inside}; })
      .def_prop_ro("steps", [](const Address& self) {
        std::vector<StepFields> steps;
        steps.reserve(self.steps.size());
        for (const Address::Step& step : self.steps)
          steps.emplace_back(step.kind, Name{step.version}, Name{step.inside});
        return steps;
      });
  module.def("parse_address", [](const std::filesystem::path& text) {
    return without_gil([&] { return Address::parse(text.native()); });
  });
  module.def("local_path", [](const std::filesystem::path& text) {
    const std::string path = binding::local_path(text.native());
    return Name{path.empty() ? "/" : path};
  });
  module.def("local_store",
             [](const std::filesystem::path& root) { return StoreHandle{local_store(root)}; });
  module.def("memory_store", [] { return StoreHandle{memory_store()}; });
  module.def("zip_store", [](const std::filesystem::path& file, ZipMode mode) {
    const std::shared_ptr<Store> store = without_gil([&] { return zip_store(file, mode); });
    return StoreHandle{mode == ZipMode::kRead ? store : std::make_shared<WatchedStore>(store)};
  });
}

}  // namespace blazarr::python
