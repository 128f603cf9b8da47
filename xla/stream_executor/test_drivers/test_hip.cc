// A libamdhip64 with the limits of an MI300X. It reads a code object's header and the metadata of its
// kernels.
#include <elf.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

#include "xla/base/status.h"
#include "xla/stream_executor/rocm/hip_abi.h"
#include "xla/stream_executor/test_drivers/core.h"

namespace kiln::driver::test {

Context* MakeContext(int ordinal) {
  return NewContext(Context::Rules::kHip, simulated::DescribeMi300(), ordinal);
}

absl::Status GetDeviceAttribute(int* value, int attribute, int device) {
  return GetCommonAttribute<hip::DeviceAttribute>(value, attribute, device);
}

namespace {

using simulated::Refuse;

constexpr int kAmdGpuMachine = 224;
constexpr uint32_t kProcessorMask = 0xff, kGfx942 = 0x4c;

// In the metadata, which is MessagePack with sorted keys, a kernel's arguments come before its symbol.
absl::StatusOr<simulated::KernelCode> FindKernel(std::string_view object, std::string_view name) {
  constexpr std::string_view kKey = ".symbol";
  const std::string symbol = absl::StrCat(name, ".kd");
  for (size_t end; (end = object.find(kKey)) != std::string_view::npos;
       object.remove_prefix(end + kKey.size())) {
    const size_t length_bytes = symbol.size() < 32 ? 1 : 2;
    if (!object.substr(end + kKey.size() + length_bytes).starts_with(symbol)) continue;
    simulated::KernelCode kernel = MakeKernel(name, CountOccurrences(object.substr(0, end), "global_buffer"));
    kernel.metadata.max_threads_per_block = 1024;
    return kernel;
  }
  return absl::NotFoundError("The module has no such kernel");
}

absl::Status LoadModule(Module** module, const void* image) {
  const char* const bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0) return Refuse(kInvalidImage, "The image is not ELF");
  Elf64_Ehdr header;
  std::memcpy(&header, bytes, sizeof header);
  if (header.e_machine != kAmdGpuMachine || header.e_type != ET_DYN) {
    return Refuse(kInvalidImage, "The image is no linked code object");
  }
  if ((header.e_flags & kProcessorMask) != kGfx942) {
    return Refuse(kNoBinaryForGpu, "The code object is another GPU's");
  }
  // Like HIP, this goes on reading the caller's copy.
  const std::string_view object(bytes, header.e_shoff);
  *module = simulated::LoadModule([object](std::string_view name) { return FindKernel(object, name); });
  return absl::OkStatus();
}

absl::Status GetProperties(hip::DeviceProperties* properties, int device) {
  std::snprintf(properties->architecture, sizeof properties->architecture, "gfx942:sramecc+:xnack-");
  return ContextOf(device).status();
}

absl::Status MakeCurrent(int device) {
  KILN_ASSIGN_OR_RETURN(simulated::CurrentContext(), ContextOf(device));
  return absl::OkStatus();
}

absl::Status EnablePeerDevice(int device, unsigned flags) {
  KILN_ASSIGN_OR_RETURN(const Context* const peer, ContextOf(device));
  return flags == 0 ? EnablePeer(*peer) : Refuse(kInvalidValue, "The flags must be 0");
}

absl::Status Advise(const void* address, size_t, hip::Advice advice, int device) {
  if (advice != hip::kCoarseGrained) return Refuse(kInvalidValue, "That advice is not simulated");
  KILN_RETURN_IF_ERROR(ContextOf(device).status());
  return simulated::OrdinalOf(address).status();
}

absl::Status Copy(void* to, const void* from, size_t size, hip::CopyKind kind, Queue* queue) {
  return kind == hip::kCopyByAddress ? simulated::Copy(from, to, size, queue)
                                     : Refuse(kInvalidValue, "That kind of copy is not simulated");
}

}  // namespace

extern "C" const char* hipGetErrorName(Result result) { return NameOf(result); }
extern "C" const char* hipGetErrorString(Result) { return simulated::LastDescription().c_str(); }
extern "C" Result hipGetLastError() { return std::exchange(LastError(), kSuccess); }

#define KILN_EXPORT_QUERY(name, cuda_symbol, symbol, ...) KILN_EXPORT(symbol, name, false, name)
#define KILN_EXPORT_CALL(name, cuda_symbol, symbol, ...) KILN_EXPORT(symbol, name, true, simulated::name)
KILN_DRIVER_QUERIES(KILN_EXPORT_QUERY)
KILN_DRIVER_CALLS(KILN_EXPORT_CALL)
KILN_EXPORT(hipGetDevicePropertiesR0600, Open, false, GetProperties)
KILN_EXPORT(hipSetDevice, MakeCurrent, false, MakeCurrent)
KILN_EXPORT(hipDeviceEnablePeerAccess, EnablePeer, true, EnablePeerDevice)
KILN_EXPORT(hipMemcpyAsync, Copy, true, Copy)
KILN_EXPORT(hipMemAdvise, Advise, true, Advise)
KILN_EXPORT(hipModuleLoadData, LoadModule, true, LoadModule)
KILN_EXPORT(hipGraphAddKernelNode, AddKernelNode, true, AddKernelNode<hip::KernelNodeParameters>)
KILN_EXPORT(hipGraphExecKernelNodeSetParams, SetKernelNode, true, SetKernelNode<hip::KernelNodeParameters>)

}  // namespace kiln::driver::test
