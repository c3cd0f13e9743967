// Plans a pyramid: the nodes of an image and of its label images, and the passes that fill them.
#include "tools/pyramid/pyramid.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/bytes.h"
#include "format/array_document.h"
#include "format/fill_value.h"
#include "format/json_fields.h"
#include "format/ome.h"
#include "node/create/new_array.h"
#include "node/implied_decoding.h"
#include "node/metadata_io.h"
#include "store/zip/ozx.h"
#include "tools/copy/copier.h"
#include "tools/pyramid/geometry.h"
#include "tools/pyramid/plan_passes.h"

namespace blazarr {
namespace {

int format_of(const PyramidOptions& options, const Location& target) {
  if (options.version != "0.5" && options.version != "0.4")
    throw ArgumentError("version must be '0.5' or '0.4', not '" + options.version + "'");
  if (npy_path(target)) throw ArgumentError("a .npy file holds one array, and no pyramid");
  const int format = options.version == "0.5" ? 3 : 2;
  if (is_ozx(target.store->name())) ozx_format(format);
  check_ancestry(target, format);
  return format;
}

// An image's finest array, and what is kept of its metadata.
struct SourceImage {
  SourceHierarchy array;
  // It has only level 0.
  Image image;
  Json attributes = Json::object();
};

SourceImage open_image(const Location& location, const Group& group) {
  const Json attributes = group.attributes();
  std::optional<Image> image =
      located(*location.store, location.path, [&] { return image_in(attributes); });
  if (!image) {
    throw ArgumentError("this group is no OME-Zarr image: name an array or an image in it",
                        location.store->name(), location.path);
  }
  const Location finest = {location.store, join_path(location.path, image->levels.front().path)};
  open_array(finest);
  image->levels.resize(1);
  image->levels.front().path = "0";
  return {SourceHierarchy({finest}), *std::move(image), attributes};
}

SourceImage open_array_as_image(const CopySource& source, const PyramidOptions& options) {
  SourceHierarchy array(source);
  if (source.view_calls.empty()) {
    const SourceArray stored = array.source_of(array.arrays().front());
    if (const auto decoding =
            implied_decoding(stored.array.metadata(), stored.documents.attributes())) {
      array = SourceHierarchy({source.location, {*decoding}});
    }
  }
  const SourceHierarchy::ArrayEntry& entry = array.arrays().front();
  Image image =
      image_of_array(entry.dimensions, entry.chunks.array->layout().shape.size(), options);
  return {std::move(array), std::move(image)};
}

// Edges by the names of the image's axes, for a label image, which may have fewer.
std::optional<Edges> edges_for(const std::optional<Edges>& edges, const Image& image,
                               const Image& label) {
  if (!edges || edges->lengths.empty() || edges->every_axis) return edges;
  Edges named;
  for (std::size_t i = 0; i < edges->lengths.size(); ++i) {
    const std::string& name = edges->names.empty() ? image.axes[i].name : edges->names[i];
    if (std::ranges::count(label.axes, name, &ImageAxis::name) == 0) continue;
    named.names.push_back(name);
    named.lengths.push_back(edges->lengths[i]);
  }
  return named;
}

// Changes a label image's axes as those of its image were changed.
void follow(const Image& before, const Image& after, Image& label) {
  for (std::size_t axis = 0; axis < label.axes.size(); ++axis) {
    const auto found = std::ranges::find(before.axes, label.axes[axis].name, &ImageAxis::name);
    if (found == before.axes.end()) continue;
    const auto i = found - before.axes.begin();
    const double old_scale = before.levels.front().scale[i];
    const double new_scale = after.levels.front().scale[i];
    double& scale = label.levels.front().scale[axis];
    if (new_scale != old_scale) scale = scale / old_scale * new_scale;
    if (after.axes[i].unit != found->unit) label.axes[axis].unit = after.axes[i].unit;
    label.axes[axis].name = after.axes[i].name;
    label.axes[axis].type = after.axes[i].type;
  }
}

class PyramidPlanner {
 public:
  PyramidPlanner(CopyPlan& plan, Location home, int zarr_format)
      : plan_(plan), home_(std::move(home)), format_(zarr_format) {}

  void run(const CopySource& source, PyramidOptions options) {
    const Location& location = source.location;
    std::optional<Node> node;
    if (!npy_path(location)) node = open(location, {.use_consolidated = false});
    const Group* group = node ? std::get_if<Group>(&*node) : nullptr;
    SourceImage opened =
        group ? open_image(location, *group) : open_array_as_image(source, options);
    const Image before = opened.image;
    apply_options(options, opened.image);
    if (!options.method) {
      const bool is_label = ome_fields(opened.attributes).find("image-label") != nullptr;
      options.method = is_label ? Downsampling::kMode : Downsampling::kMean;
    }
    const Image after = add_image(std::move(opened), home_.path, options);
    if (group && find_node(*location.store, join_path(location.path, "labels")))
      add_labels({location.store, join_path(location.path, "labels")}, before, after, options);
  }

 private:
  void add_group(const std::string& path, const Json& attributes, std::string_view name) {
    plan_.add_node({path, new_group(format_, ome_attributes_for(format_, attributes, name))});
  }

  void add_labels(const Location& folder, const Image& before, const Image& after,
                  const PyramidOptions& given) {
    const Json attributes = open_group(folder).attributes();
    const Json* names = ome_fields(attributes).find("labels");
    if (names == nullptr || names->if_array() == nullptr) return;
    const std::string path = join_path(home_.path, "labels");
    add_group(path, attributes, "labels");
    for (const Json& listed : *names->if_array()) {
      const std::string name = located(*folder.store, folder.path, [&] {
        return Location(folder.store, as_string(listed, "the name of a label image")).path;
      });
      for (std::size_t end = name.find('/'); end != std::string::npos;
           end = name.find('/', end + 1))
        add_folder(join_path(path, name.substr(0, end)));
      if (is_planned(join_path(path, name))) continue;
      const Location location = {folder.store, join_path(folder.path, name)};
      SourceImage label = open_image(location, open_group(location));
      follow(before, after, label.image);
      PyramidOptions options = given;
      options.method = Downsampling::kMode;
      options.levels = static_cast<int>(after.levels.size());
      options.chunks = edges_for(given.chunks, after, label.image);
      options.shards = edges_for(given.shards, after, label.image);
      located(*location.store, location.path,
              [&] { add_image(std::move(label), join_path(path, name), options); });
    }
  }

  bool is_planned(const std::string& path) const {
    return std::ranges::count(plan_.nodes(), path, &TargetNode::path) > 0;
  }

  void add_folder(const std::string& path) {
    if (!is_planned(path)) add_group(path, Json::object(), "");
  }

  Image add_image(SourceImage source, const std::string& path, const PyramidOptions& options) {
    const Downsampling method = options.method.value_or(Downsampling::kMean);
    const SourceArray finest = source.array.source_of(source.array.arrays().front());
    const DataType dtype = finest.array.dtype().with_byte_order(std::endian::native);
    Image& image = source.image;
    check_image(image, finest.array.layout().shape);
    [[maybe_unused]] const Downsampler checked(dtype, method);
    const std::vector<LevelLayout> layouts =
        add_levels(image, finest.array.layout().shape, dtype.size(), options);
    add_group(path, with_multiscale(source.attributes, image, method), "image");

    ArrayOptions array = level_options(finest, image, options);
    std::vector<PassLevel> levels;
    Shape span(image.axes.size(), 1);
    for (const LevelLayout& layout : layouts) {
      array.shape = layout.shape;
      array.chunks = layout.chunks;
      array.shards = layout.shards;
      for (std::size_t axis = 0; axis < span.size(); ++axis) {
        if (span[axis] < layouts.front().shape[axis]) span[axis] *= layout.factors[axis];
      }
      levels.push_back(
          {add_array(join_path(path, std::to_string(levels.size())), array), layout.factors, span});
    }
    const SourceChunks chunks = plan_.add_source(std::move(source.array)).arrays().front().chunks;
    const Location scratch = {home_.store, join_path(path, ".blazarr-copy-")};
    plan_passes({chunks, std::move(levels), image.axes, method, scratch}, plan_);
    return image;
  }

  static Json with_multiscale(Json attributes, const Image& image, Downsampling method) {
    attributes = ome_attributes_for(2, std::move(attributes), "image");
    const Json* old = attributes.find("multiscales");
    const Json* name = old != nullptr ? old->if_array()->front().find("name") : nullptr;
    Json multiscale = multiscale_to_json(image);
    multiscale.set("name", name != nullptr ? *name : "image");
    multiscale.set("type", name_of(method));
    multiscale.set("metadata", Json::object({{"method", "blazarr.pyramid"}}));
    attributes.set("multiscales", Json::array({std::move(multiscale)}));
    return attributes;
  }

  ArrayOptions level_options(const SourceArray& source, const Image& image,
                             const PyramidOptions& options) const {
    const Converter* view = source.array.converter();
    ArrayOptions array = {
        .dtype = source.array.dtype().with_byte_order(std::endian::native),
        .compressors = options.compressors,
        .attributes = view != nullptr ? view->attributes() : source.documents.attributes()};
    array.attributes.erase("_ARRAY_DIMENSIONS");
    if (const std::optional<std::string> fill = fill_of(source.array))
      array.fill_value = element_to_json(*fill, source.array.dtype(), format_);
    if (format_ == 3) {
      array.dimension_names = names_of(image.axes);
    } else {
      array.chunk_key_encoding = key_encoding_to_json({.separator = '/'});
    }
    return array;
  }

  std::shared_ptr<const StoredArray> add_array(const std::string& path, const ArrayOptions& array) {
    return located(*home_.store, path, [&] {
      const Json document = new_array_document(array, format_);
      plan_.add_node({path, new_node(format_, NodeKind::kArray, document, array.attributes)});
      return std::make_shared<StoredArray>(home_.store, path,
                                           parse_array_metadata(document, format_));
    });
  }

  CopyPlan& plan_;
  Location home_;
  int format_;
};

}  // namespace

CopyJob make_job(const CopySource& source, const Location& target, const PyramidOptions& options) {
  const int format = format_of(options, target);
  const auto fill_plan = [=](CopyPlan& plan, const UnfinishedCopy& destination) {
    PyramidPlanner(plan, destination.home(), format).run(source, options);
  };
  return {source.location, target,           options.overwrite, options.resume,
          options.memory,  options.progress, fill_plan};
}

void pyramid(const Location& source, const Location& target, const PyramidOptions& options) {
  Copier::copy(make_job({source}, target, options), {});
}

void pyramid(const Array& source, const Location& target, const PyramidOptions& options) {
  Copier::copy(make_job(CopySource::of(source), target, options), {});
}

}  // namespace blazarr
