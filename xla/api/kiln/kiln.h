// Kiln's C++ interface, for C++17 and later. See docs/library.md.
//
// It is all inline, over kiln/c_api.h, so it uses your own Abseil and standard library: no C++ type crosses
// into Kiln. Objects are immutable and thread-safe, and their copies share one state.
#pragma once

#include <complex>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "kiln/c_api.h"

namespace kiln::api {
namespace internal {

inline absl::Status Take(KilnStatus* status) {
  if (status == nullptr) return absl::OkStatus();
  const std::unique_ptr<KilnStatus, void (*)(KilnStatus*)> owner(status, KilnStatusFree);
  return {static_cast<absl::StatusCode>(KilnStatusCode(status)), KilnStatusMessage(status)};
}

// Calls a function that makes an object.
template <typename Object, typename Function, typename... Arguments>
absl::StatusOr<std::shared_ptr<Object>> Make(void (*free)(Object*), Function make, Arguments... arguments) {
  Object* object = nullptr;
  if (KilnStatus* status = make(arguments..., &object)) return Take(status);
  return std::shared_ptr<Object>(object, free);
}

}  // namespace internal

// HLO's name for the element type `T`.
template <typename T>
constexpr std::string_view TypeName() {
  if constexpr (std::is_same_v<T, bool>) {
    return "pred";
  } else if constexpr (std::is_integral_v<T>) {
    constexpr std::string_view kNames[2][4] = {{"u8", "u16", "u32", "u64"}, {"s8", "s16", "s32", "s64"}};
    return kNames[std::is_signed_v<T>][sizeof(T) == 8 ? 3 : sizeof(T) / 2];
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? "f32" : "f64";
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>);
    return sizeof(T) == 8 ? "c64" : "c128";
  }
}

// The caller's memory for one array. For a type that C++ lacks, write Input{"bf16", data, byte_size}.
template <typename Void>
struct ArrayView {
  std::string_view type;
  Void* data;
  size_t byte_size;
};
using Input = ArrayView<const void>;
using Output = ArrayView<void>;

// These view a vector, array or span.
template <typename Container>
Input In(const Container& elements) {
  using Element = std::decay_t<decltype(*std::data(elements))>;
  return {TypeName<Element>(), std::data(elements), std::size(elements) * sizeof(Element)};
}
template <typename Container>
Output Out(Container&& elements) {
  return {In(elements).type, std::data(elements), In(elements).byte_size};
}

// A parameter or result. Its elements are dense and row-major.
struct ArrayInfo {
  std::string name;  // Empty if it has none.
  std::string type;  // As in HLO text: "f32".
  std::vector<int64_t> dimensions;
  size_t byte_size;
};

// A program that is ready to run on one device.
class Executable {
 public:
  // Waits for the results. They may overlap no other array, except by being their donors.
  absl::Status Run(absl::Span<const Input> arguments, absl::Span<const Output> results) const {
    absl::InlinedVector<const void*, 16> in;
    absl::InlinedVector<void*, 16> out;
    if (absl::Status status = Gather("argument", arguments, parameters_, in); !status.ok()) return status;
    if (absl::Status status = Gather("result", results, results_, out); !status.ok()) return status;
    return internal::Take(KilnExecutableRun(get(), in.data(), in.size(), out.data(), out.size()));
  }

  std::string_view target() const { return KilnExecutableTarget(get()); }
  // Empty, unless loading had to compile the source or to pass over a GPU.
  std::string_view warning() const { return KilnExecutableWarning(get()); }
  const KilnExecutable* get() const { return executable_.get(); }

 private:
  friend class Artifact;
  Executable() = default;

  // Leaves it to the library to check the count.
  template <typename Void, typename Addresses>
  static absl::Status Gather(const char* role, absl::Span<const ArrayView<Void>> arrays,
                             const std::vector<ArrayInfo>& expected, Addresses& addresses) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      addresses.push_back(arrays[i].data);
      if (i >= expected.size()) continue;
      if (arrays[i].type == expected[i].type && arrays[i].byte_size == expected[i].byte_size) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(role, " ", i, expected[i].name.empty() ? "" : " (" + expected[i].name + ")",
                       " must be ", expected[i].byte_size, " bytes of ", expected[i].type, ", not ",
                       arrays[i].byte_size, " of ", std::string(arrays[i].type)));
    }
    return absl::OkStatus();
  }

  std::shared_ptr<const KilnExecutable> executable_;
  std::vector<ArrayInfo> parameters_, results_;
};

// A program that has been read and verified. This needs the full library.
class Module {
 public:
  // `source` is HLO text or StableHLO's portable bytecode. `file_name` is for error messages.
  static absl::StatusOr<Module> Parse(std::string_view source, const std::string& file_name = "<text>") {
    auto module =
        internal::Make(KilnModuleFree, KilnModuleParse, source.data(), source.size(), file_name.c_str());
    if (!module.ok()) return module.status();
    return Module(*std::move(module));
  }

  std::string_view text() const { return KilnModuleText(get()); }  // As HLO.
  const KilnModule* get() const { return module_.get(); }

 private:
  explicit Module(std::shared_ptr<const KilnModule> module) : module_(std::move(module)) {}

  std::shared_ptr<const KilnModule> module_;
};

struct CompileOptions {
  std::vector<std::string> targets = {"host"};
  std::vector<std::string> flags = {};  // Each is "xla_NAME=VALUE", and overrides XLA_FLAGS.
};

struct LoadOptions {
  // Empty for the best code that this machine can run. "host", "cuda" and "rocm" pick the best for that kind
  // of device, and any other target picks itself.
  std::string target = {};
  int device = 0;  // Which GPU.
};

// A program, compiled for one or more targets.
class Artifact {
 public:
  // An artifact is machine code: open only those that you would run as programs.
  static absl::StatusOr<Artifact> Open(const std::string& path) {
    return From(internal::Make(KilnArtifactFree, KilnArtifactOpen, path.c_str()));
  }
  static absl::StatusOr<Artifact> Parse(std::string_view bytes) {
    return From(internal::Make(KilnArtifactFree, KilnArtifactParse, bytes.data(), bytes.size()));
  }

  // This needs the full library.
  static absl::StatusOr<Artifact> Compile(const Module& module, const CompileOptions& options = {}) {
    if (options.targets.empty()) return absl::InvalidArgumentError("there is no target to compile for");
    const auto artifact = internal::Make(KilnArtifactFree, KilnArtifactCreate);
    if (!artifact.ok()) return artifact.status();
    std::vector<const char*> flags;
    for (const std::string& flag : options.flags) flags.push_back(flag.c_str());
    for (const std::string& target : options.targets) {
      KilnStatus* status =
          KilnArtifactCompile(artifact->get(), module.get(), target.c_str(), flags.data(), flags.size());
      if (status != nullptr) return internal::Take(status);
    }
    return From(artifact);
  }

  absl::Status Save(const std::string& path) const {
    return internal::Take(KilnArtifactSave(get(), path.c_str()));
  }

  // If none of its code can be used, the full library compiles the embedded source, and the runtime fails.
  absl::StatusOr<Executable> Load(const LoadOptions& options = {}) const {
    auto loaded =
        internal::Make(KilnExecutableFree, KilnExecutableLoad, get(), options.target.c_str(), options.device);
    if (!loaded.ok()) return loaded.status();
    Executable executable;
    executable.executable_ = *std::move(loaded);
    executable.parameters_ = parameters();
    executable.results_ = results();
    return executable;
  }

  std::vector<ArrayInfo> parameters() const { return List(KilnArtifactParameter); }
  std::vector<ArrayInfo> results() const { return List(KilnArtifactResult); }
  std::vector<std::string> targets() const {
    std::vector<std::string> names;
    while (const char* name = KilnArtifactTarget(get(), names.size())) names.emplace_back(name);
    return names;
  }
  const KilnArtifact* get() const { return artifact_.get(); }

 private:
  explicit Artifact(std::shared_ptr<const KilnArtifact> artifact) : artifact_(std::move(artifact)) {}

  static absl::StatusOr<Artifact> From(const absl::StatusOr<std::shared_ptr<KilnArtifact>>& artifact) {
    if (!artifact.ok()) return artifact.status();
    return Artifact(*artifact);
  }

  std::vector<ArrayInfo> List(const KilnArrayInfo* (*at)(const KilnArtifact*, size_t)) const {
    std::vector<ArrayInfo> arrays;
    while (const KilnArrayInfo* array = at(get(), arrays.size())) {
      arrays.push_back(
          {array->name, array->type, {array->dimensions, array->dimensions + array->rank}, array->byte_size});
    }
    return arrays;
  }

  std::shared_ptr<const KilnArtifact> artifact_;
};

}  // namespace kiln::api
