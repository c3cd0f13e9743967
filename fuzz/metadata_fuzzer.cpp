// Metadata documents. The header is the document's key, and the body its text.
#include "body_mutator.h"

namespace blazarr::fuzz {
namespace {

// Few enough that a hierarchy or an array of many axes stays quick.
constexpr std::size_t kMaxMembers = 4;
constexpr std::size_t kMaxSlicedRank = 4;

void use(const Array& array) {
  succeeds([&] { array.chunks(); });
  succeeds([&] { array.shards(); });
  const std::int64_t edge = array.shape().size() <= kMaxSlicedRank ? 2 : 1;
  const Selection first = on_every_axis(array, {.stop = edge});
  const Selection last = on_every_axis(array, {.start = -1});
  for (const Selection& corner : {first, last}) {
    write_elements(array, corner);
    read_elements(array, corner);
  }
  array.nchunks_initialized();
}

void use(const Group& group) {
  std::vector<Member> members = group.members(std::nullopt);
  members.resize(std::min(members.size(), kMaxMembers));
  for (const Member& member : members) {
    if (member.node && member.kind == NodeKind::kArray) {
      succeeds([&] { use(std::get<Array>(*member.node)); });
    }
  }
}

}  // namespace

void run(std::string_view input) {
  const Parts parts(input);
  const std::shared_ptr<Store> store = memory_store();
  if (parts.header == ".zmetadata" || parts.header == ".zattrs") {
    store->put(".zgroup", R"({"zarr_format": 2})");
  }
  store->put(parts.header, parts.body);
  std::visit(
      [&](const auto& node) {
        const Json document = node.metadata();
        expect(Json::parse(document.dump()) == document, "a document survives printing");
        succeeds([&] { use(node); });
        node.update_attributes([](Json& attributes) { attributes.set("seen", true); });
        expect(succeeds([&] { open(store); }), "a rewritten document opens");
      },
      open(store, {.writable = true}));
}

}  // namespace blazarr::fuzz
