#include "xla/runtime/checked_mode.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "xla/runtime/program_text.h"

namespace kiln {
namespace {

class CheckedThunk final : public Thunk {
 public:
  CheckedThunk(std::unique_ptr<Thunk> thunk, const proto::Thunk& message, std::string name)
      : thunk_(std::move(thunk)), message_(message), name_(std::move(name)) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    const ScopedSuspect suspect(name_);
    absl::Status status = thunk_->Execute(buffers, run);
    for (const int32_t output : message_.outputs()) GuardedBlock::CheckMarginsAround(run.addresses[output]);
    for (const int32_t input : message_.inputs()) GuardedBlock::CheckMarginsAround(run.addresses[input]);
    return status;
  }

 private:
  const std::unique_ptr<Thunk> thunk_;
  const proto::Thunk& message_;
  const std::string name_;
};

void CopyContents(const void* from, void* to, int64_t size) {
  std::copy_n(static_cast<const char*>(from), size, static_cast<char*>(to));
}

}  // namespace

absl::StatusOr<std::unique_ptr<CheckedBuffers>> CheckedBuffers::Replace(const proto::Program& program,
                                                                        void** addresses) {
  absl::flat_hash_set<int32_t> aliased_results;
  for (const proto::Alias& alias : program.aliases()) aliased_results.insert(alias.result());
  auto checked = absl::WrapUnique(new CheckedBuffers);
  // Buffers that the caller gave one address, as to donate a parameter, still share it. Results go first,
  // since the rest of those are read-only.
  absl::flat_hash_map<std::pair<void*, int64_t>, void*> stand_ins;
  for (const bool is_result : {true, false}) {
    for (int i = 0; i < program.buffers_size(); ++i) {
      const proto::Buffer& buffer = program.buffers(i);
      if (buffer.has_result() != is_result) continue;
      const bool is_temporary = buffer.has_arena_offset();
      void* const original = addresses[i];
      if (const auto known = stand_ins.find({original, buffer.size()});
          !is_temporary && known != stand_ins.end()) {
        addresses[i] = known->second;
        continue;
      }
      GuardedBlock* const block = checked->blocks_.emplace_back(GuardedBlock::Create(buffer.size())).get();
      if (block == nullptr) {
        checked->results_.clear();
        return absl::ResourceExhaustedError("Out of memory or of mappings for the buffers of KILN_CHECKED.");
      }
      addresses[i] = block->Lend(buffer.size(), BufferText(program, i));
      if (is_temporary) continue;
      stand_ins[{original, buffer.size()}] = block->data();
      if (!is_result || aliased_results.contains(buffer.result())) {
        CopyContents(original, block->data(), block->size());
      }
      is_result ? checked->results_.push_back({block, original}) : block->MakeReadOnly();
    }
  }
  return checked;
}

CheckedBuffers::~CheckedBuffers() {
  for (const auto& [block, home] : results_) CopyContents(block->data(), home, block->size());
}

std::unique_ptr<Thunk> Checked(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                               const proto::Program& program) {
  if (HoldsThunks(message)) return thunk;
  return std::make_unique<CheckedThunk>(std::move(thunk), message, ThunkText(message, program));
}

}  // namespace kiln
