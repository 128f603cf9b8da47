#include <algorithm>
#include <deque>
#include <functional>
#include <numeric>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "xla/base/status.h"
#include "xla/runtime/collectives/calls.h"
#include "xla/runtime/collectives/host_communicator.h"
#include "xla/runtime/collectives/mpi/launcher.h"
#include "xla/runtime/collectives/nccl/nccl_communicator.h"
#include "xla/runtime/collectives/testing/fakes.h"
#include "xla/runtime/platforms.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln::collectives {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Message = proto::CollectiveThunk;

Device& Gpu(int ordinal) { return **(*FindPlatform("emulator"))->GetDevice(ordinal); }

// Memory that both the host and emulated GPUs may use.
template <typename T>
struct Pinned {
  using value_type = T;
  T* allocate(size_t count) {
    static auto& kept = *new std::vector<DeviceMemory>;
    return static_cast<T*>(
        kept.emplace_back(*Gpu(0).memory(MemorySpace::kPinned).Allocate(count * sizeof(T))).get());
  }
  void deallocate(T*, size_t) {}
  bool operator==(const Pinned&) const = default;
};
using Array = std::vector<int32_t, Pinned<int32_t>>;
using Table = std::vector<int64_t, Pinned<int64_t>>;
constexpr int kDevices = 4;

struct Layout {
  bool uses_nccl;
  std::vector<int> processes;  // Of each device.
};

// Four devices, with a thread for each of their processes.
class Rig {
 public:
  explicit Rig(Layout layout) : layout_(std::move(layout)), count_(std::ranges::max(layout_.processes) + 1) {
    networks_ = MakeFakeNetworks(count_, bytes_sent);
    const KeyValueStore store = MakeFakeStore();
    for (int i = 0; i < count_; ++i) cliques_.emplace_back(store, /*is_one_machine=*/true);
  }

  // `buffers` has each device's inputs and outputs. Returns the outcome in each process.
  std::vector<absl::Status> Run(const Operation& operation, std::vector<std::vector<void*>> buffers) {
    std::vector<absl::Status> statuses(count_);
    std::vector<std::thread> threads;
    for (int i = 0; i < count_; ++i) {
      threads.emplace_back([&, i] { statuses[i] = RunProcess(i, operation, buffers); });
    }
    for (std::thread& thread : threads) thread.join();
    return statuses;
  }

  std::vector<int64_t> bytes_sent;
  std::vector<uint64_t> fingerprints = std::vector<uint64_t>(kDevices);  // By process.
  int stalled = -1;  // A process that skips the collective.
  absl::Duration timeout = absl::Seconds(60);

 private:
  absl::Status RunProcess(int process, const Operation& operation, std::vector<std::vector<void*>>& buffers) {
    std::vector<Participant> participants;
    std::vector<std::unique_ptr<Stream>> streams;
    for (int device = 0; device < kDevices; ++device) {
      Participant& participant =
          participants.emplace_back(Participant{{layout_.processes[device], nullptr, device}});
      if (participant.process != process) continue;
      participant.device = layout_.uses_nccl ? &Gpu(device) : &HostDevice();
      participant.buffers = buffers[device].data();
      if (layout_.uses_nccl) {
        participant.stream = streams.emplace_back(*participant.device->CreateStream()).get();
      }
    }
    const Operation* const listed = &operation;
    const RunTerms terms{fingerprints[process], {&listed, 1}, timeout};
    const std::unique_ptr<Stream> background = *HostDevice().CreateStream();
    KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Communicator> communicator,
                          layout_.uses_nccl
                              ? nccl::MakeCommunicator(FakeNccl(), cliques_[process], terms, participants)
                              : MakeHostCommunicator(terms, networks_[process].get(), background.get()));
    absl::Status status =
        process == stalled ? absl::OkStatus() : StartOperation(operation, participants, *communicator);
    status.Update(communicator->Wait(operation.transfer));
    return communicator->Finish(status);
  }

  const Layout layout_;
  const int count_;
  std::vector<std::unique_ptr<Network>> networks_;
  std::deque<nccl::Cliques> cliques_;
};

Array InputOf(int device, size_t size) {
  Array input(size);
  for (size_t i = 0; i < size; ++i) {
    input[i] = static_cast<int32_t>((i * 7919 + device * 104729 + size) % 1000) - 500;
  }
  return input;
}

// By the definitions, from InputOf.
Array Expected(const Operation& operation, int device, size_t size) {
  for (const Group& group : operation.groups) {
    const size_t rank = std::ranges::find(group, device) - group.begin(), part = size / group.size();
    if (operation.kind == Message::PERMUTE ? group[1] != device : rank == group.size()) continue;
    Array total = InputOf(group[0], size), joined;
    if (operation.kind == Message::PERMUTE || operation.kind == Message::BROADCAST) return total;
    for (const int member : group) {
      const Array input = InputOf(member, size);
      const auto first = input.begin() + (operation.kind == Message::ALL_TO_ALL ? rank * part : 0);
      joined.insert(joined.end(), first, first + (operation.kind == Message::ALL_TO_ALL ? part : size));
      for (size_t i = 0; i < size && member != group[0]; ++i) {
        total[i] = operation.reduction == Message::SUM ? total[i] + input[i] : std::max(total[i], input[i]);
      }
    }
    if (operation.kind == Message::REDUCE_SCATTER) return {&total[rank * part], &total[rank * part] + part};
    return operation.reduces() ? total : joined;
  }
  return Array(size);
}

// Runs the operation with a piece for each of `sizes`, and checks the outputs if no process fails.
std::vector<absl::Status> Perform(Rig& rig, Operation operation, const std::vector<size_t>& sizes) {
  std::vector<std::vector<Array>> arrays(kDevices);
  std::vector<std::vector<void*>> buffers(kDevices);
  for (const size_t size : sizes) {
    operation.pieces.push_back(
        {ElementType::kS32, int64_t(4 * size), 4 * std::ssize(Expected(operation, 0, size))});
  }
  for (int device = 0; device < kDevices; ++device) {
    for (const size_t size : sizes) arrays[device].push_back(InputOf(device, size));
    for (const Operation::Piece& piece : operation.pieces) {
      arrays[device].emplace_back(piece.output_size / 4, -1);
    }
    for (Array& array : arrays[device]) buffers[device].push_back(array.data());
  }
  const std::vector<absl::Status> statuses = rig.Run(operation, buffers);
  for (int device = 0; device < kDevices && std::ranges::all_of(statuses, &absl::Status::ok); ++device) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      EXPECT_TRUE(arrays[device][sizes.size() + i] == Expected(operation, device, sizes[i]))
          << "kind " << operation.kind << ", device " << device << ", piece " << i;
    }
  }
  return statuses;
}

class CommunicatorTest : public ::testing::TestWithParam<Layout> {};

TEST_P(CommunicatorTest, EveryKindFollowsItsDefinition) {
  Rig rig(GetParam());
  const std::vector<Group> whole = {{2, 0, 3, 1}}, halves = {{0, 2}, {3, 1}};
  const Operation operations[] = {
      {.kind = Message::ALL_REDUCE, .groups = whole},
      {.kind = Message::ALL_REDUCE,
       .reduction = Message::MAXIMUM,
       .groups = {{1}, {3, 0, 2}},
       .is_overlapped = true},
      {.kind = Message::REDUCE_SCATTER, .groups = whole, .is_overlapped = true},
      {.kind = Message::REDUCE_SCATTER, .groups = halves},
      {.kind = Message::ALL_GATHER, .groups = whole},
      {.kind = Message::ALL_GATHER, .groups = halves},
      {.kind = Message::ALL_TO_ALL, .groups = whole},
      {.kind = Message::PERMUTE, .groups = {{0, 3}, {3, 2}, {1, 1}}, .left_out = {0}},
      {.kind = Message::BROADCAST, .groups = {{1, 2, 3}}, .left_out = {0}},
  };
  for (const Operation& operation : operations) {
    EXPECT_THAT(Perform(rig, operation, {4, 9004, 100}), Each(absl::OkStatus()));
  }
}

// Device d sends its row e, which holds 10 d + e, to row 3 - d of each later device e.
TEST_P(CommunicatorTest, RaggedAllToAllPlacesRowsWhereSendersSay) {
  Rig rig(GetParam());
  const Operation ragged{.kind = Message::RAGGED_ALL_TO_ALL,
                         .groups = {{0, 1, 2, 3}},
                         .pieces = {{ElementType::kS32, 16, 16}},
                         .row_size = 4,
                         .slice_count = 4};
  std::vector<Array> rows(kDevices), results(kDevices, Array(4, -1));
  std::vector<Table> sizes(kDevices), places(kDevices);
  Table offsets = {0, 1, 2, 3};
  std::vector<std::vector<void*>> buffers;
  for (int d = 0; d < kDevices; ++d) {
    for (int e = 0; e < kDevices; ++e) {
      rows[d].push_back(10 * d + e);
      sizes[d].push_back(e > d ? 1 : 0);
      places[d].push_back(3 - d);
    }
    buffers.push_back({rows[d].data(), results[d].data(), offsets.data(), sizes[d].data(), places[d].data(),
                       nullptr, results[d].data()});
  }
  EXPECT_THAT(rig.Run(ragged, buffers), Each(absl::OkStatus()));
  EXPECT_THAT(results, ElementsAre(Array{-1, -1, -1, -1}, Array{-1, -1, -1, 1}, Array{-1, -1, 12, 2},
                                   Array{-1, 23, 13, 3}));

  places[2][3] = 4;
  rig.timeout = absl::Milliseconds(100);
  EXPECT_THAT(rig.Run(ragged, buffers)[GetParam().processes[3]].message(),
              HasSubstr("from row 4 of the output of device 3"));
}

INSTANTIATE_TEST_SUITE_P(Layouts, CommunicatorTest,
                         ::testing::Values(Layout{false, {0, 0, 0, 0}}, Layout{false, {0, 0, 1, 1}},
                                           Layout{false, {2, 0, 1, 0}}, Layout{false, {0, 1, 2, 3}},
                                           Layout{true, {0, 0, 0, 0}}, Layout{true, {0, 0, 1, 1}}));

const Operation& SumOfAll() {
  static const Operation& sum = *new Operation{.kind = Message::ALL_REDUCE, .groups = {{0, 1, 2, 3}}};
  return sum;
}

TEST(HostCommunicatorTest, EachOfPProcessesSendsTwiceAllButItsShare) {
  Rig four({false, {0, 1, 2, 3}}), two({false, {0, 0, 1, 1}});
  Perform(four, SumOfAll(), {16384});
  Perform(two, SumOfAll(), {16384});
  EXPECT_THAT(four.bytes_sent, Each(2 * 65536 * 3 / 4));
  EXPECT_THAT(two.bytes_sent, Each(2 * 65536 / 2));
}

TEST(HostCommunicatorTest, RefusesAGroupOfWhichOnlySomeArrive) {
  int32_t value = 0;
  void* const buffers[] = {&value, &value};
  std::vector<Participant> participants(kDevices, {{.device = &HostDevice()}, nullptr, buffers});
  participants[2].buffers = nullptr;
  EXPECT_THAT(StartOperation(SumOfAll(), participants, *MakeHostCommunicator({}, nullptr, nullptr)).message(),
              HasSubstr("that device 2 of its group does not"));
}

TEST(NcclCommunicatorTest, DifferentProgramsFailInBothProcesses) {
  Rig rig({true, {0, 0, 1, 1}});
  rig.fingerprints[1] = 1;
  for (const absl::Status& status : Perform(rig, SumOfAll(), {4})) {
    EXPECT_THAT(status.message(), HasSubstr("different programs"));
  }
}

TEST(NcclCommunicatorTest, AStalledPeerIsAnErrorFromThenOn) {
  Rig rig({true, {0, 0, 1, 1}});
  EXPECT_THAT(Perform(rig, SumOfAll(), {4}), Each(absl::OkStatus()));
  rig.stalled = 1;
  rig.timeout = absl::Milliseconds(300);
  EXPECT_THAT(Perform(rig, SumOfAll(), {4})[0].message(), HasSubstr("did not finish within 300ms"));
  rig.stalled = -1;
  EXPECT_THAT(Perform(rig, SumOfAll(), {4})[0].message(), HasSubstr("can no longer communicate"));
}

TEST(LauncherTest, DescribesMachinesInBlocks) {
  EXPECT_EQ(mpi::DescribeMachines({0, 0, 1, 1, 2, 0}), "(vector,(0,2,2),(2,1,1),(0,1,1))");
}

}  // namespace
}  // namespace kiln::collectives
