// The part of MPI that Kiln uses, in MPICH's binary interface. The library is loaded at run time.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"

namespace kiln::mpi {

using Comm = int;
using Request = int;

inline constexpr Comm kWorld = 0x44000000;
inline constexpr int kByte = 0x4c00010d;
inline constexpr int kErrorsReturn = 0x54000001;
inline constexpr int kTagUpperBound = 0x64400001;
inline constexpr Request kNoRequest = 0x2c000000;
inline constexpr int kAnySource = -2;
inline constexpr int kAnyTag = -1;
inline constexpr int kTryAgain = 104;  // A class of errors.
inline constexpr int kThreadMultiple = 3;

struct Envelope {  // MPI_Status.
  int count_low, count_high;
  int source, tag, error;
};

// Each is named without its prefix "MPI_".
#define KILN_MPI_FUNCTIONS(X)                                                          \
  X(Cancel, Request*)                                                                  \
  X(Comm_dup, Comm, Comm*)                                                             \
  X(Comm_get_attr, Comm, int key, void* value, int* found)                             \
  X(Comm_rank, Comm, int*)                                                             \
  X(Comm_set_errhandler, Comm, int handler)                                            \
  X(Error_class, int code, int* error_class)                                           \
  X(Error_string, int code, char* text, int* length)                                   \
  X(Info_create, int* info)                                                            \
  X(Info_set, int info, const char* key, const char* value)                            \
  X(Init_thread, int* argc, char*** argv, int required, int* provided)                 \
  X(Initialized, int*)                                                                 \
  X(Iprobe, int source, int tag, Comm, int* found, Envelope*)                          \
  X(Irecv, void* data, int count, int type, int source, int tag, Comm, Request*)       \
  X(Isend, const void* data, int count, int type, int target, int tag, Comm, Request*) \
  X(T_cvar_get_index, const char* name, int* variable)                                 \
  X(T_cvar_handle_alloc, int variable, void* object, void** handle, int* count)        \
  X(T_cvar_write, void* handle, const void* value)                                     \
  X(T_init_thread, int required, int* provided)                                        \
  X(Test, Request*, int* is_done, Envelope*)

struct Library {
  // Opens KILN_MPI_LIBRARY if that is set, else `path` if it is not empty, else the system's MPICH.
  static absl::StatusOr<Library> Load(std::string_view path);

  absl::Status ToStatus(int code) const;
  bool SaysTryAgain(int code) const;

#define KILN_DECLARE(name, ...) int (*name)(__VA_ARGS__);
  KILN_MPI_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  int (*Session_init)(int info, int handler, int* session);  // Null before MPI 4.
};

}  // namespace kiln::mpi
