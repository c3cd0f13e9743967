#include "store/zip/ozx.h"

#include <algorithm>
#include <tuple>

#include "base/ascii.h"
#include "base/bytes.h"
#include "blazarr/errors.h"
#include "blazarr/json.h"

namespace blazarr {
namespace {

constexpr std::string_view kOzxDocument = "zarr.json";

// The version that the root states, or null.
Json ozx_version(const ZipTable::Map& entries) {
  constexpr std::size_t kLongestVersion = 32;
  const auto root = entries.find(kOzxDocument);
  if (root == entries.end()) return {};
  const std::shared_ptr<const Snapshot> stored = open_zip_entry(root->second);
  std::vector<std::byte> text(stored->size());
  read_exactly(*stored, 0, text);
  const Json document = Json::parse(text_of(text));
  const Json* found = &document;
  for (const char* field : {"attributes", "ome", "version"})
    found = found != nullptr ? found->find(field) : nullptr;
  return found != nullptr && found->dump().size() <= kLongestVersion ? *found : Json();
}

}  // namespace

bool is_ozx(std::string_view path) { return lower_case(path).ends_with(".ozx"); }

int ozx_format(std::optional<int> asked) {
  if (asked == 2) throw ArgumentError("a .ozx file holds OME-Zarr 0.5, in format 3: use a .zip");
  return 3;
}

std::vector<ZipTable::Pointer> in_ozx_order(const ZipTable::Map& entries) {
  std::vector<ZipTable::Pointer> documents;
  std::vector<ZipTable::Pointer> others;
  for (const auto& [key, entry] : entries) {
    const bool is_document = std::string_view(key).substr(key.rfind('/') + 1) == kOzxDocument;
    (is_document ? documents : others).push_back(entry);
  }
  std::ranges::sort(documents, {}, [](const ZipTable::Pointer& entry) {
    const std::string_view key = entry->member.key;
    return std::tuple(std::ranges::count(key, '/'), key);
  });
  documents.insert(documents.end(), others.begin(), others.end());
  return documents;
}

std::string ozx_comment(const ZipTable::Map& entries) {
  Json version;
  try {
    version = ozx_version(entries);
  } catch (const MetadataError&) {  // NOLINT(bugprone-empty-catch): a store keeps any bytes
  }
  if (version.is_null()) return {};
  const Json zip = Json::object({{"centralDirectory", Json::object({{"jsonFirst", true}})}});
  return Json::object({{"ome", Json::object({{"version", version}, {"zipFile", zip}})}}).dump();
}

}  // namespace blazarr
