"""Times libraries side by side, as compare.py does: each has a process of its own, and they take turns.

A benchmark calls `run(main)`. Its processes are the same script, so it can send them its own functions, and
it imports each library inside the functions that use it.
"""

import os
import pickle
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from compare import ROUNDS, check_outputs, timed

ROUND_SECONDS = 0.06
THREADS = len(os.sched_getaffinity(0))


class Work(NamedTuple):
    call: Callable[[], Any]
    # Converts the call's result for checking, outside the timing. None if there is nothing to check.
    to_array: Callable[[Any], np.ndarray] | None = np.asarray


class Timing(NamedTuple):
    first_s: float
    run_s: float


class Process:
    """Runs functions on request. It is stopped in between, so its idle threads cannot spin on a core."""

    def __init__(self, python: str | Path = sys.executable, **variables: str) -> None:
        threads = {"OMP_NUM_THREADS": str(THREADS), "MKL_NUM_THREADS": str(THREADS)}
        self._child = subprocess.Popen(
            [python, sys.argv[0], "--serve"],
            env={**os.environ, **threads, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        assert self._child.stdin and self._child.stdout
        self._child.send_signal(signal.SIGCONT)
        pickle.dump(partial(function, *arguments), self._child.stdin)
        self._child.stdin.flush()
        try:
            reply = pickle.load(self._child.stdout)
        except EOFError:
            sys.exit(f"The process failed in {function.__name__}{arguments}")
        self._child.send_signal(signal.SIGSTOP)
        return reply


def jax_process(platform: str) -> Process:
    return Process(JAX_PLATFORMS=platform, JAX_ENABLE_COMPILATION_CACHE="false")


def jax_work(function: Callable[..., Any], *arguments: Any) -> Work:
    """Calls a function that returns one array, with its arguments already on the device."""
    import jax

    arguments = jax.block_until_ready(jax.device_put(arguments))
    return Work(lambda: function(*arguments).block_until_ready())


def time_round(call: Callable[[], Any]) -> float:
    calls: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(calls) < 2 or time.perf_counter() < end:
        calls.append(timed(call)[0])
    return statistics.median(calls)


_calls: dict[int, Callable[[], Any]] = {}  # In a serving process, its entries in the current race.


def _enter(entry: int, prepare: Callable[[], Work]) -> tuple[float, np.ndarray | None]:
    work = prepare()
    _calls[entry] = work.call
    first_s, result = timed(work.call)
    return first_s, work.to_array(result) if work.to_array else None


def _take_turn(entry: int) -> float:
    return time_round(_calls[entry])


def race(
    entries: Sequence[tuple[Process, Callable[[], Work]]], tolerance: float, rounds: int = ROUNDS
) -> list[Timing]:
    """Times each entry's work, and checks its result against the first one, by relative L2 error."""
    firsts = [process.ask(_enter, entry, prepare) for entry, (process, prepare) in enumerate(entries)]
    expected, *others = (result for _, result in firsts if result is not None)
    check_outputs([expected] * len(others), others, tolerance)
    turns = [
        [process.ask(_take_turn, entry) for entry, (process, _) in enumerate(entries)] for _ in range(rounds)
    ]
    return [Timing(first_s, statistics.median(runs)) for (first_s, _), runs in zip(firsts, zip(*turns))]


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints Markdown: a column of names, then columns of figures."""
    print("|", " | ".join(headings), "|")
    print("| --- |" + " ---: |" * (len(headings) - 1))
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keeps what libraries print out of the replies.
    with suppress(EOFError):
        while True:
            pickle.dump(pickle.load(sys.stdin.buffer)(), replies)
            replies.flush()


def run(main: Callable[[], None]) -> None:
    if sys.argv[1:] == ["--serve"]:
        _serve()
    else:
        main()
