// Which library calls a program's destination accepts.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "xla/backends/backend.h"
#include "xla/hlo/builder.h"
#include "xla/runtime/libraries/problem.h"

namespace kiln::gpu {

class Catalog {
 public:
  Catalog(const Destination& destination, const Options& options);

  const Options& options() const { return options_; }
  libraries::Vendor vendor() const { return vendor_; }
  bool MultipliesFp8(ElementType lhs, ElementType rhs) const;

  // The call that solves `problem`, unless libraries are off, the vendor's documented rules exclude it, or
  // the device is at hand and its library is absent or declines.
  std::optional<KernelCall> Offer(const libraries::Problem& problem);

 private:
  bool FollowsRules(const libraries::MatmulProblem& problem) const;
  int64_t WorkspaceLimit(const libraries::Problem& problem) const;
  std::optional<int64_t> AskDevice(const libraries::Problem& problem);  // For the bytes of workspace.

  const Options& options_;
  Device* const device_;
  const libraries::Vendor vendor_;
  const bool is_emulated_;
  const int architecture_;  // 90 for sm_90a, and 0x942 for gfx942.
  std::map<std::string, std::optional<int64_t>> answers_;
};

// Reshapes the operands to the call's shapes.
Values EmitCall(Builder& builder, const KernelCall& call, ValueSpan operands);

}  // namespace kiln::gpu
