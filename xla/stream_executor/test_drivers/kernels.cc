// Kernels for tests, compiled for each platform. One thread does all the work, on arrays of four ints.
#ifdef __x86_64__

#define KERNEL(name, Result)                                                     \
  static void name##Body(const int* a, const int* b, Result* out);               \
  extern "C" void name(void* const* arguments) {                                 \
    name##Body(static_cast<int*>(arguments[0]), static_cast<int*>(arguments[1]), \
               static_cast<Result*>(arguments[2]));                              \
  }                                                                              \
  static void name##Body(const int* a, const int* b, Result* out)

#else
#ifdef __AMDGCN__
#define ENTRY __attribute__((amdgpu_kernel, visibility("protected")))
#else
#define ENTRY __attribute__((nvptx_kernel))
#endif
#define KERNEL(name, Result) extern "C" ENTRY void name(const int* a, const int* b, Result* out)
#endif

KERNEL(Add, int) {
  for (int i = 0; i < 4; ++i) out[i] = a[i] + b[i];
}

KERNEL(Less, bool) { *out = *a < *b; }
