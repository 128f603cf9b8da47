/* Runs the model that it is linked with on files, one for each parameter and result, and writes them back.
   Nothing is better aligned than it must be. Fails if a call allocates, or writes past a buffer's end. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t model_workspace_size(void);
int model_run_buffers(void* const* buffers, void* workspace);

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static atomic_int allocations;

void* malloc(size_t size) { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* block, size_t size) { return ++allocations, __libc_realloc(block, size); }
void* aligned_alloc(size_t alignment, size_t size) { return ++allocations, __libc_memalign(alignment, size); }

static const char kFence[] = "The memory after a buffer must keep this text, all the 64 bytes";

static void Check(int holds, const char* complaint) {
  if (holds) return;
  fprintf(stderr, "%s\n", complaint);
  exit(1);
}

static char* Fenced(size_t size, size_t offset) {
  char* const block = (char*)malloc(offset + size + sizeof kFence) + offset;
  memset(block, 0xff, size);
  memcpy(block + size, kFence, sizeof kFence);
  return block;
}

int main(int argc, char** argv) {
  void* buffers[argc];
  size_t sizes[argc];
  FILE* files[argc];
  for (int i = 1; i < argc; ++i) {
    Check((files[i] = fopen(argv[i], "r+b")) != NULL && fseek(files[i], 0, SEEK_END) == 0,
          "cannot open a file");
    sizes[i] = ftell(files[i]);
    buffers[i] = Fenced(sizes[i], 8);
    rewind(files[i]);
    Check(fread(buffers[i], 1, sizes[i], files[i]) == sizes[i], "cannot read a file");
  }
  buffers[0] = Fenced(sizes[0] = model_workspace_size(), 1);

  allocations = 0;
  for (int call = 0; call < 2; ++call)
    Check(model_run_buffers(buffers + 1, buffers[0]) == 0, "a call failed");
  Check(allocations == 0, "a call allocated memory");

  for (int i = 0; i < argc; ++i) {
    Check(memcmp((char*)buffers[i] + sizes[i], kFence, sizeof kFence) == 0, "a call wrote past a buffer");
    if (i == 0) continue;
    rewind(files[i]);
    Check(fwrite(buffers[i], 1, sizes[i], files[i]) == sizes[i] && fclose(files[i]) == 0,
          "cannot write a file");
  }
  return 0;
}
