"""Times the workload fftn_200 on Kiln and stock XLA, beside MKL, FFTW and ducc.

All use every core and transform out of place. The three libraries write into an array that they are given,
and JAX returns a new one.

    build_tools/bazel run //benchmarks:fft
"""

from functools import partial
from importlib.metadata import version

import numpy as np
import timing
from timing import THREADS, Work

SHAPE = (200, 200, 200)
TOLERANCE = 1e-5


def volume() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((*SHAPE, 2), np.float32).view(np.complex64)[..., 0]


def with_jax(jitted: bool) -> Work:
    import jax

    return timing.jax_work(jax.jit(jax.numpy.fft.fftn) if jitted else jax.numpy.fft.fftn, volume())


def aligned_arrays() -> tuple[np.ndarray, np.ndarray]:
    """The input and room for the output, aligned for the widest vectors."""
    import pyfftw

    return pyfftw.byte_align(volume(), 64), pyfftw.empty_aligned(SHAPE, np.complex64, n=64)


def with_mkl() -> Work:
    import mkl_fft

    source, target = aligned_arrays()
    return Work(lambda: mkl_fft.fftn(source, out=target))


def with_fftw() -> Work:
    import pyfftw

    source, target = aligned_arrays()
    plan = pyfftw.FFTW(source, target, axes=(0, 1, 2), flags=["FFTW_MEASURE"], threads=THREADS)
    source[...] = volume()  # Measuring overwrites it.
    return Work(plan)


def with_ducc() -> Work:
    import ducc0

    source, target = aligned_arrays()
    return Work(lambda: ducc0.fft.c2c(source, out=target, nthreads=THREADS))


def main() -> None:
    with (
        timing.jax_process("kiln") as kiln,
        timing.jax_process("cpu") as stock,
        timing.Process() as mkl,
        timing.Process() as fftw,
        timing.Process() as ducc,
    ):
        entries = {
            "Kiln, jitted": (kiln, partial(with_jax, True)),
            "Kiln, eager": (kiln, partial(with_jax, False)),
            "Stock, jitted": (stock, partial(with_jax, True)),
            "Stock, eager": (stock, partial(with_jax, False)),
            f"MKL {version('mkl')}": (mkl, partial(with_mkl)),
            f"FFTW (pyFFTW {version('pyfftw')}, measured plan)": (fftw, partial(with_fftw)),
            f"ducc {version('ducc0')}": (ducc, partial(with_ducc)),
        }
        seconds = [run_s for _, run_s in timing.race(list(entries.values()), TOLERANCE)]
    timing.print_table(
        [f"`fftn_200` on {THREADS} threads", "Time (ms)", "Over Kiln's jitted time"],
        ([name, f"{run_s * 1e3:.1f}", f"{run_s / seconds[0]:.2f}x"] for name, run_s in zip(entries, seconds)),
    )


if __name__ == "__main__":
    timing.run(main)
