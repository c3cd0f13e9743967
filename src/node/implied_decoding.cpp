#include "node/implied_decoding.h"

#include "format/cf_attributes.h"
#include "format/fill_value.h"
#include "node/dimension_names.h"

namespace blazarr {

// In format 2, xarray keeps `_FillValue` as the fill value. But zero is what every other writer
// leaves there, so alone it marks nothing, and it must not hide the attribute.
std::optional<DecodeOptions> implied_decoding(const ArrayMetadata& metadata,
                                              const Json& attributes) {
  if (!is_real(metadata.dtype)) return std::nullopt;
  const bool fill_is_zero = metadata.fill_value == default_element(metadata.dtype);
  const bool fill_masks = metadata.zarr_format == 2 && metadata.fill_value && !fill_is_zero &&
                          attributes.find(kXarrayDimensions) != nullptr;
  if (!fill_masks && cf::packing_in(attributes) == Json::object()) return std::nullopt;
  DecodeOptions options;
  if (fill_is_zero && attributes.find(cf::kFillValue) != nullptr) options.fill_value_masks = false;
  return options;
}

}  // namespace blazarr
