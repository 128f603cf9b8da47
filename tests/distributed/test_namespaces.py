"""The example on two machines, played by two network namespaces that a virtual cable joins."""

import os
import signal
import subprocess
import sys
import time

import pytest

from examples.distributed import train_gpt

TIMEOUT = 10  # Of a collective, in seconds.


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


@pytest.fixture
def launch():
    """Starts the example in both namespaces, which reach nothing but each other."""
    names, processes = [f"kiln-{os.getpid()}-{i}" for i in range(2)], []

    def start(*options, **variables):
        for i, name in enumerate(names):
            command = ["ip", "netns", "exec", name, sys.executable, train_gpt.__file__, *options]
            command += ["--processes=2", f"--process={i}", "--coordinator=10.0.0.1:7000"]
            environment = {**os.environ, **variables}
            processes.append(
                subprocess.Popen(
                    command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
                )
            )
        return processes

    try:
        for name in names:
            ip("netns", "add", name)
        ip("-n", names[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", names[1])
        for i, name in enumerate(names):
            ip("-n", name, "address", "add", f"10.0.0.{i + 1}/24", "dev", "cable")
            ip("-n", name, "link", "set", "cable", "up")
            ip("-n", name, "link", "set", "lo", "up")
        yield start
    finally:
        for process in processes:
            process.kill()
            process.wait()
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def bytes_on_the_cable(process):
    with open(f"/proc/{process.pid}/net/dev") as table:
        return sum(int(line.split()[9]) for line in table if "cable:" in line)


def test_the_losses_agree(launch):
    for i, process in enumerate(launch("--devices=2", "--steps=3")):
        output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        assert i > 0 or "The losses agree on 4 devices in 2 process(es)" in output


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_losing_one_process_fails_the_other(launch, blow):
    survivor, victim = launch(
        "--steps=50", "--blocks=1", XLA_FLAGS=f"--xla_collective_timeout_seconds={TIMEOUT}"
    )
    while bytes_on_the_cable(victim) < 10e6:
        assert victim.poll() is None, victim.communicate()
        time.sleep(0.02)
    victim.send_signal(blow)
    start = time.monotonic()
    output, errors = survivor.communicate(timeout=3 * TIMEOUT)
    print(f"After {time.monotonic() - start:.1f} s: {errors}")
    assert survivor.returncode == 1
    assert "Process 1" in errors
    assert "agree" not in output
