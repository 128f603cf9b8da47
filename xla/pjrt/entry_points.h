// Turns C++ lambdas into the functions of the PJRT C API.
//
// Each of those takes a pointer to a structure, a Header and then the function's own fields, and returns an
// error or null. Here the lambda's parameters declare those fields, in order. It reads the ones that it takes
// by value and writes the ones that it takes by reference; it may leave out the last ones. It returns nothing
// or an absl::Status.
#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "xla/base/out_of_memory.h"
#include "xla/pjrt/abi.h"

namespace kiln::pjrt {

struct Error;
Error* ToError(absl::Status status);    // Null for success.
absl::Status TakeStatus(Error* error);  // Destroys it.

using EntryPoint = Error* (*)(std::byte * arguments);

class EntryPoints {
 public:
  // `name` is one of those in slots.h.
  template <typename Lambda>
  void Add(std::string_view name, Lambda) {
    CHECK(by_name_.emplace(name, Adapt<Lambda>(&Lambda::operator())).second) << name;
  }
  // Null if there is none.
  EntryPoint Take(std::string_view name) {
    auto node = by_name_.extract(name);
    return node ? node.mapped() : nullptr;
  }
  bool empty() const { return by_name_.empty(); }

 private:
  template <typename... Fields>
  static constexpr std::array<size_t, sizeof...(Fields)> Offsets() {
    [[maybe_unused]] size_t end = sizeof(Header);
    return {(end = (end + alignof(Fields) - 1) / alignof(Fields) * alignof(Fields) + sizeof(Fields),
             end - sizeof(Fields))...};
  }

  template <typename Lambda, typename Result, typename... Fields>
  static EntryPoint Adapt(Result (Lambda::*)(Fields...) const) {
    return [](std::byte* arguments) -> Error* {
      const auto call = [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
        [[maybe_unused]] constexpr auto kOffsets = Offsets<std::decay_t<Fields>...>();
        return Lambda()(*reinterpret_cast<std::decay_t<Fields>*>(arguments + kOffsets[kPositions])...);
      };
      try {
        if constexpr (std::is_void_v<Result>) {
          call(std::index_sequence_for<Fields...>());
          return nullptr;
        } else {
          return ToError(call(std::index_sequence_for<Fields...>()));
        }
      } catch (const std::bad_alloc& error) {
        return ToError(OutOfMemory(error));
      }
    };
  }

  absl::flat_hash_map<std::string_view, EntryPoint> by_name_;
};

// Each is in the file named after its object.
void AddErrorEntryPoints(EntryPoints& api);
void AddEventEntryPoints(EntryPoints& api);
void AddClientEntryPoints(EntryPoints& api);
void AddDeviceEntryPoints(EntryPoints& api);
void AddBufferEntryPoints(EntryPoints& api);
void AddExecutableEntryPoints(EntryPoints& api);
void AddExecutionEntryPoints(EntryPoints& api);
void AddLayoutEntryPoints(EntryPoints& api);
void AddRemoteCopyEntryPoints(EntryPoints& api);

}  // namespace kiln::pjrt
