// The binary layout of version 0.3 of the XLA FFI, as its host sees it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"

namespace kiln::ffi {

// Handlers hold these by pointer only.
using Error = absl::Status;
struct Api;
struct ExecutionContext;
struct Future;

// Begins every struct that later versions may extend.
struct Header {
  size_t struct_size;
  void* extensions = nullptr;
};

enum class Stage : int32_t { kInstantiate, kPrepare, kInitialize, kExecute };
enum class DataType : int32_t {};  // XLA's numbers for the element types.
enum class ValueKind : int32_t { kBuffer = 1 };
enum class AttributeKind : int32_t { kArray = 1, kDictionary, kScalar, kString };

struct Text {
  const char* data;
  size_t size;
};

struct Scalar {
  DataType type;
  const void* data;
};

struct Array {
  DataType type;
  size_t size;
  const void* data;
};

struct Buffer {
  Header header = {sizeof(Buffer)};
  DataType type;
  void* data;
  int64_t rank;
  const int64_t* dimensions;
};

// A call's operands, or its results.
struct Values {
  Header header = {sizeof(Values)};
  int64_t size = 0;
  const ValueKind* kinds = nullptr;
  Buffer* const* values = nullptr;
};

struct Dictionary {
  Header header = {sizeof(Dictionary)};
  int64_t size = 0;
  const AttributeKind* kinds = nullptr;
  const Text* const* names = nullptr;  // Sorted.
  const void* const* values = nullptr;
};

struct CallFrame {
  Header header = {offsetof(CallFrame, future)};  // Handlers insist on this size.
  const Api* api;
  ExecutionContext* context;
  Stage stage;
  Values operands;
  Values results;
  Dictionary attributes;
  Future* future = nullptr;  // Set by a handler that finishes later.
};

using Handler = Error* (*)(CallFrame*);

// What follows are the arguments of the API's functions.

struct CreateErrorArguments : Header {
  const char* message;
  absl::StatusCode code;
};

struct ErrorArguments : Header {
  Error* error;
  const char* message;  // Only when asking for it.
};

struct RegisterHandlerArguments : Header {
  Text name;
  Text platform;
  void* handlers[4];  // By stage.
  uint32_t traits;
};

struct TypeInfo : Header {
  void (*deleter)(void*);
};

struct RegisterTypeArguments : Header {
  Text name;
  int64_t* type_id;
  const TypeInfo* info;
};

template <typename Answer>
struct ContextQuery : Header {
  ExecutionContext* context;
  Answer answer;
};

struct UserDataArguments : Header {
  ExecutionContext* context;
  const int64_t* type_id;
  void* data;
};

struct StateArguments : Header {
  ExecutionContext* context;
  Stage stage;
  const int64_t* type_id;
  void* state;
};

struct AllocateArguments : Header {
  ExecutionContext* context;
  size_t size;
  size_t alignment;
  void* data;
};

struct FreeArguments : Header {
  ExecutionContext* context;
  size_t size;
  void* data;
};

struct ScheduleArguments : Header {
  ExecutionContext* context;
  void (*task)(void*);
  void* data;
};

struct FutureArguments : Header {
  Future* future;
  Error* error;  // Only when setting one.
};

struct Version {
  Header header = {sizeof(Version)};
  int major = 0;
  int minor = 3;
};

struct Metadata {
  size_t struct_size = sizeof(Metadata);
  Version version;
  uint32_t traits = 0;
  int64_t state_type_id = 0;
};
inline constexpr uint32_t kCommandBufferCompatible = 1;  // A trait.

// As the extension of a call frame, asks a handler to describe itself and do nothing else.
struct MetadataExtension {
  size_t struct_size = sizeof(MetadataExtension);
  int32_t type = 1;
  void* next = nullptr;
  Metadata* metadata;
};

struct Api {
  Header header = {sizeof(Api)};
  Version version;
  const void* internal_api = nullptr;  // For handlers that are built into XLA itself.
  Error* (*create_error)(CreateErrorArguments*);
  void (*get_error_message)(ErrorArguments*);
  void (*destroy_error)(ErrorArguments*);
  Error* (*register_handler)(RegisterHandlerArguments*);
  Error* (*get_stream)(ContextQuery<void*>*);
  Error* (*register_type)(RegisterTypeArguments*);
  Error* (*get_user_data)(UserDataArguments*);
  Error* (*set_state)(StateArguments*);
  Error* (*get_state)(StateArguments*);
  Error* (*allocate)(AllocateArguments*);
  Error* (*free)(FreeArguments*);
  Error* (*schedule)(ScheduleArguments*);
  Error* (*get_thread_count)(ContextQuery<int64_t*>*);
  Error* (*create_future)(FutureArguments*);
  Error* (*set_future_available)(FutureArguments*);
  Error* (*set_future_error)(FutureArguments*);
  Error* (*get_run_id)(ContextQuery<int64_t>*);
  Error* (*get_device_ordinal)(ContextQuery<int32_t>*);
};

}  // namespace kiln::ffi
