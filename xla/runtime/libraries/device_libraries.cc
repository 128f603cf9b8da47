#include "xla/runtime/libraries/device_libraries.h"

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "xla/base/status.h"
#include "xla/runtime/libraries/reference/reference.h"

namespace kiln::libraries {
namespace {

// One library on one device. Neither it nor its handles are ever destroyed, as devices are not.
template <typename Api>
class DeviceLibrary {
 public:
  static DeviceLibrary& Of(Device& device) {
    static std::mutex mutex;
    static absl::NoDestructor<std::map<Device*, DeviceLibrary>> libraries;
    const std::lock_guard lock(mutex);
    return (*libraries)[&device];
  }

  absl::StatusOr<std::shared_ptr<Plan>> PlanFor(Device& device, const auto& problem,
                                                int64_t workspace_limit) {
    const std::lock_guard lock(mutex_);
    KILN_RETURN_IF_ERROR(Open(device));
    std::pair key(ToText(problem), workspace_limit);
    if (const auto found = plans_.find(key); found != plans_.end()) {
      if (std::shared_ptr<Plan> plan = found->second.lock()) return plan;
    }
    KILN_ASSIGN_OR_RETURN(std::shared_ptr<Plan> plan, MakePlan(*library_, problem, workspace_limit));
    if (plans_.size() >= 2 * live_plans_) {
      std::erase_if(plans_, [](const auto& entry) { return entry.second.expired(); });
      live_plans_ = plans_.size();
    }
    plans_[std::move(key)] = plan;
    return plan;
  }

 private:
  // A library that is absent stays so, but a handle may fail for lack of memory and succeed later.
  absl::Status Open(Device& device) {
    if (!api_) {
      const Vendor vendor = VendorOf(device.description().target);
      api_ = device.platform() == "emulator" ? ReferenceApi<Api>(vendor) : Api::Load(vendor);
    }
    KILN_RETURN_IF_ERROR(api_->status());
    KILN_RETURN_IF_ERROR(device.MakeCurrent());
    if (library_ != nullptr) return absl::OkStatus();
    typename Api::Handles handles = {};
    KILN_RETURN_IF_ERROR((*api_)->Open(handles));
    library_ = std::make_unique<Library<Api>>(**api_, device, handles);
    return absl::OkStatus();
  }

  std::mutex mutex_;
  std::optional<absl::StatusOr<Api>> api_;
  std::unique_ptr<Library<Api>> library_;
  std::map<std::pair<std::string, int64_t>, std::weak_ptr<Plan>> plans_;
  size_t live_plans_ = 0;  // At the last sweep.
};

}  // namespace

absl::StatusOr<std::shared_ptr<Plan>> PlanOn(Device& device, const Problem& problem,
                                             int64_t workspace_limit) {
  return std::visit(
      [&]<typename Kind>(const Kind& fields) {
        return DeviceLibrary<typename Kind::Api>::Of(device).PlanFor(device, fields, workspace_limit);
      },
      problem);
}

}  // namespace kiln::libraries
