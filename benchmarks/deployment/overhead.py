"""Measures native output's fixed costs from C: a small model's size and start, and a trivial call."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import kiln
import numpy as np

PROGRAM = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
#include "add.h"
#include "mlp.h"

static double Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void) {
  static float x[MLP_X_SIZE], y[MLP_RESULT_SIZE];
  const double start = Now();
  void* library = dlopen("./libmlp.so", RTLD_NOW);
  void* (*create_workspace)(void) = dlsym(library, "mlp_create_workspace");
  int (*run)(const float*, float*, void*) = dlsym(library, "mlp_run");
  int status = run(x, y, create_workspace());
  const double started = Now();
  void* workspace = add_create_workspace();
  const double ready = Now();
  for (int i = 0; i < 1000000; ++i) status |= add_run(x, x, y, workspace);
  printf("%g %g", started - start, (Now() - ready) / 1e6);
  return status;
}
"""


def main() -> None:
    random = np.random.default_rng(0)
    first, second = (random.normal(size=shape).astype(np.float32) for shape in [(784, 128), (128, 10)])

    def mlp(x: jax.Array) -> jax.Array:
        return jax.nn.softmax(jax.nn.relu(x @ first) @ second)

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        kiln.compile(mlp, np.zeros((32, 784), np.float32)).save("libmlp.so", emit="shared")
        kiln.compile(lambda a, b: a + b, *np.zeros((2, 4), np.float32)).save("libadd.so", emit="shared")
        Path("main.c").write_text(PROGRAM)
        subprocess.run([f"{sys.base_prefix}/bin/llvm-strip", "libmlp.so"], check=True)
        subprocess.run(["cc", "-O2", "main.c", "-L.", "-ladd", "-Wl,-rpath,$ORIGIN", "-ldl"], check=True)
        runs = [[float(word) for word in subprocess.check_output("./a.out").split()] for _ in range(21)]
        start, call = map(statistics.median, zip(*runs))
        size, weights = Path("libmlp.so").stat().st_size, first.nbytes + second.nbytes
    print(f"A 784-128-10 MLP, stripped: {size / 1e3:.0f} kB, of which {weights / 1e3:.0f} kB are weights")
    print(f"From dlopen to the end of its first call, on 32 inputs: {start * 1e3:.2f} ms")
    print(f"A call that adds two vectors of four: {call * 1e9:.0f} ns")


if __name__ == "__main__":
    main()
