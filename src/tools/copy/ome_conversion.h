// Keeps OME-Zarr valid in a copy to the other format, by turning version 0.4 into 0.5 or back.
#pragma once

#include <map>

#include "blazarr/image.h"
#include "tools/scan/hierarchy.h"

namespace blazarr {

// It changes nothing unless `nodes` hold an image or a plate that is going to another format.
class OmeConversion {
 public:
  OmeConversion(const Store& store, std::span<const ScannedNode> nodes,
                std::optional<int> zarr_format);

  Json group_attributes(const ScannedNode& group) const;
  // Gives the copy of a level what its version asks of an array.
  void adapt_array(const ScannedNode& array, Json& document) const;

 private:
  int zarr_format_;
  bool is_ome_ = false;
  // The names of the axes of each level, by its path.
  std::map<std::string, Json::Array> levels_;
};

}  // namespace blazarr
