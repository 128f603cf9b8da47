// Copies between devices of different processes, for `jax.device_put`. Each is a program for the two devices
// that does nothing but permute, so it is ordered, timed out and checked like any other run.

#include <utility>

#include "absl/strings/substitute.h"
#include "xla/base/status.h"
#include "xla/client/compiler.h"
#include "xla/client/program.h"
#include "xla/passes/dumper.h"
#include "xla/pjrt/buffer.h"
#include "xla/pjrt/client.h"
#include "xla/pjrt/entry_points.h"

namespace kiln::pjrt {
namespace {

// Both processes call this, each with an array of its own. The receiver gets the sender's.
absl::StatusOr<client::Execution> Permute(const Client& client, int sender, int receiver,
                                          client::Buffer& array) {
  std::vector<client::Seat> seats;
  for (const int id : {sender, receiver}) {
    KILN_ASSIGN_OR_RETURN(const Device* const device, client.FindDevice(id));
    seats.push_back(device->seat());
  }
  const std::string source = absl::Substitute(
      "HloModule device_put, replica_count=2\n"
      "ENTRY main {\n"
      "  array = $0 parameter(0)\n"
      "  ROOT copy = $0 collective-permute(array), source_target_pairs={{0,1}}\n"
      "}",
      array.shape().ToString());
  KILN_ASSIGN_OR_RETURN(const Options options, Options::FromEnvironment());
  KILN_ASSIGN_OR_RETURN(Artifact artifact,
                        client::Compile(source, WithoutDumps(options), DestinationFor(array.device())));
  KILN_ASSIGN_OR_RETURN(const std::shared_ptr<client::Program> program,
                        client::Program::Load(std::move(artifact), seats, client.cluster));
  return program->Execute(array.device(), {&array});
}

}  // namespace

void AddRemoteCopyEntryPoints(EntryPoints& api) {
  api.Add("Client_CrossHostSendBuffers",
          [](const Client* client, size_t count, Buffer* const* buffers, const int* receivers,
             const void* /*keys*/, client::Completion** sent) {
            for (size_t i = 0; i < count; ++i) {
              KILN_ASSIGN_OR_RETURN(
                  const client::Execution execution,
                  Permute(*client, buffers[i]->memory->device->id, receivers[i], *buffers[i]->array));
              sent[i] = new client::Completion(execution.done);
            }
            return absl::OkStatus();
          });

  api.Add("Client_CrossHostReceiveBuffers", [](const Client* client, size_t count, const size_t* ranks,
                                               const int64_t* const* dimensions, const BufferType* types,
                                               const void* /*layouts*/, const Device* device,
                                               const int* senders, const void* /*keys*/, Buffer** buffers) {
    KILN_RETURN_IF_ERROR(device->CheckIsLocal());
    for (size_t i = 0; i < count; ++i) {
      KILN_ASSIGN_OR_RETURN(const Shape shape, MakeShape(types[i], {dimensions[i], ranks[i]}));
      KILN_ASSIGN_OR_RETURN(std::shared_ptr<void> memory, device->device->Allocate(shape.byte_size()));
      client::Buffer unread(*device->device, shape, {std::move(memory)});
      KILN_ASSIGN_OR_RETURN(client::Execution execution, Permute(*client, senders[i], device->id, unread));
      buffers[i] = new Buffer{std::move(execution.results[0]), device->memories[0]};
    }
    return absl::OkStatus();
  });
}

}  // namespace kiln::pjrt
