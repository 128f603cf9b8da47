// In an object file of its own, so that kernels.cc has a call to link.
extern "C" float Halve(float value) { return value / 2; }
