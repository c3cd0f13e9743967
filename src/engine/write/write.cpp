#include "engine/write/write.h"

#include "engine/device.h"
#include "engine/write/planned_edit.h"
#include "runtime/durability.h"
#include "runtime/parallel.h"

namespace blazarr {

void write(const StoredArray& array, const Plan& plan, WriteSource values,
           const WriteOptions& options) {
  if (plan.object_count() == 0) return;
  array.freshness().check(&plan);
  write_unchecked(array, plan, values, options);
  // If the array was replaced or shrunk meanwhile, no reader may ever see the values.
  array.freshness().check_if_free(plan);
}

void write_unchecked(const StoredArray& array, const Plan& plan, WriteSource values,
                     const WriteOptions& options) {
  if (values.device != kHost) return device::write_array(array, plan, values, options);
  const std::optional<bool> durable = DurabilityScope::current();
  parallel_for(plan.object_count(), commit_loop(array), [&](std::int64_t begin, std::int64_t end) {
    const DurabilityScope durability(durable);
    for (std::int64_t i = begin; i < end; ++i) {
      checkpoint();
      const Plan::Object object = plan.object(i);
      commit(array, object.position(), PlannedEdit(array, object, values, options));
    }
  });
}

}  // namespace blazarr
