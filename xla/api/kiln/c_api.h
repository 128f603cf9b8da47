/* Kiln's C interface: compile a program, save it, load it and run it. See docs/library.md.
 *
 * libkiln.so has all of it. libkiln_runtime.so has no compiler, and lacks the last section.
 *
 * The ABI is stable: later releases only add functions, and fields at the end of KilnArrayInfo.
 *
 * A function that returns a KilnStatus* returns null on success, and sets its last parameter only then. An
 * object does not refer to those that it was made from, so they can be freed in any order, and freeing null
 * does nothing. Any number of threads may use an object through const pointers at once. Text that a function
 * returns lasts until its object is changed or freed. */
#ifndef KILN_C_API_H_
#define KILN_C_API_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Goes up with each release that adds to this header. */
#define KILN_ABI_VERSION 1
int KilnAbiVersion(void); /* Of the library. */

/* ---- Errors ---- */

typedef struct KilnStatus KilnStatus;

int KilnStatusCode(const KilnStatus* status); /* An absl::StatusCode. */
const char* KilnStatusMessage(const KilnStatus* status);
void KilnStatusFree(KilnStatus* status);

/* ---- Artifacts: a program, compiled for one or more targets ---- */

typedef struct KilnArtifact KilnArtifact;

/* A parameter or result. Its elements are dense and row-major. One that is narrower than a byte takes the
 * low bits of one, and the others are zero. */
typedef struct KilnArrayInfo {
  const char* name; /* Empty if it has none. */
  const char* type; /* As in HLO text: "f32", "bf16", "s32", "pred". */
  size_t rank;
  const int64_t* dimensions;
  size_t byte_size;
} KilnArrayInfo;

/* An artifact is machine code: open only those that you would run as programs. Open maps the file, and Parse
 * copies the bytes. */
KilnStatus* KilnArtifactOpen(const char* path, KilnArtifact** artifact);
KilnStatus* KilnArtifactParse(const void* bytes, size_t size, KilnArtifact** artifact);
KilnStatus* KilnArtifactSave(const KilnArtifact* artifact, const char* path); /* Atomically. */
void KilnArtifactFree(KilnArtifact* artifact);

/* Each of these returns null for the first position past the end. */
const KilnArrayInfo* KilnArtifactParameter(const KilnArtifact* artifact, size_t position);
const KilnArrayInfo* KilnArtifactResult(const KilnArtifact* artifact, size_t position);
const char* KilnArtifactTarget(const KilnArtifact* artifact, size_t position);

const char* KilnArtifactMetadata(const KilnArtifact* artifact); /* See KilnArtifactDescribe. */

/* ---- Executables: an artifact that is ready to run on one device ---- */

typedef struct KilnExecutable KilnExecutable;

/* With a null or empty `target`, picks the best code that this machine can run. "host", "cuda" and "rocm"
 * pick the best for that kind of device, and any other target picks itself. `device` numbers the GPUs from 0.
 * If no code can be used, libkiln.so compiles the embedded source, and libkiln_runtime.so fails. */
KilnStatus* KilnExecutableLoad(const KilnArtifact* artifact, const char* target, int device,
                               KilnExecutable** executable);
void KilnExecutableFree(KilnExecutable* executable);

const char* KilnExecutableTarget(const KilnExecutable* executable);
/* Empty, unless loading had to compile the source or to pass over a GPU. Then it says why. */
const char* KilnExecutableWarning(const KilnExecutable* executable);
/* The parameter that was donated to a result, or -1. Giving both one address updates it in place. */
int64_t KilnExecutableDonor(const KilnExecutable* executable, size_t result);

/* Runs the program and waits for it. Each address is that of an array in the host's memory, aligned as its
 * elements are. A result may overlap no other array, except by being its donor. */
KilnStatus* KilnExecutableRun(const KilnExecutable* executable, const void* const* arguments,
                              size_t argument_count, void* const* results, size_t result_count);
/* The same for arrays that are in the device's memory. On a GPU they are aligned to 16 bytes, and all earlier
 * work on them has finished. */
KilnStatus* KilnExecutableRunOnDevice(const KilnExecutable* executable, const void* const* arguments,
                                      size_t argument_count, void* const* results, size_t result_count);

/* ---- Host memory from Kiln's pool, which spares a large result its page faults ---- */

typedef struct KilnBuffer KilnBuffer;

KilnStatus* KilnBufferAllocate(size_t size, KilnBuffer** buffer);
void* KilnBufferData(const KilnBuffer* buffer); /* Aligned to 64 bytes. */
void KilnBufferFree(KilnBuffer* buffer);

/* ---- The compiler: only in libkiln.so ---- */

typedef struct KilnModule KilnModule;

const char* KilnStableHloVersion(void); /* The latest whose bytecode Kiln reads: "1.15.0". */

/* `source` is HLO text or StableHLO's portable bytecode. `file_name` is for error messages. */
KilnStatus* KilnModuleParse(const void* source, size_t size, const char* file_name, KilnModule** module);
const char* KilnModuleText(const KilnModule* module); /* As HLO. */
void KilnModuleFree(KilnModule* module);

KilnStatus* KilnArtifactCreate(KilnArtifact** artifact); /* With no targets yet. */

/* Adds code for `target`, in place of any that the artifact has. Its targets may come from different modules
 * with the same parameters and results. A flag is "xla_NAME=VALUE", and overrides XLA_FLAGS. */
KilnStatus* KilnArtifactCompile(KilnArtifact* artifact, const KilnModule* module, const char* target,
                                const char* const* flags, size_t flag_count);

/* Names every parameter and result, and keeps `metadata`, which is any text, for whoever opens the artifact.
 */
KilnStatus* KilnArtifactDescribe(KilnArtifact* artifact, const char* const* parameter_names,
                                 size_t parameter_count, const char* const* result_names, size_t result_count,
                                 const char* metadata);

/* Writes the program as a C function and its header: see docs/native.md. `form` is "shared" or "object". The
 * artifact has one target, a CPU. A null or empty `name` names the function after the file. */
KilnStatus* KilnArtifactSaveNative(const KilnArtifact* artifact, const char* path, const char* form,
                                   const char* name);

/* "cpu", "cuda" or "rocm": the platform that JAX should lower a program for, to suit `target`. */
const char* KilnLoweringPlatform(const char* target);

#ifdef __cplusplus
}
#endif

#endif /* KILN_C_API_H_ */
