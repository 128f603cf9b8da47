"""Ctrl-C, exit and fork, with work in flight. A failure is a hang, so each test has a process of its own."""

import signal
import subprocess
import sys
import textwrap
import time

import pytest

PRELUDE = """
import os, signal, threading, time

def count_to(limit, body=lambda x: x):
    '''Endless if the limit is negative.'''
    return jax.lax.while_loop(lambda x: x != limit, lambda x: (body(x) + 1) % 1000, 0)

signal.signal(signal.SIGINT, signal.default_int_handler)  # A test runner may ignore it.
loop = jax.jit(count_to)

def interrupt(action):
    '''Checks that it ends in KeyboardInterrupt alone, and that queued work runs afterwards.'''
    sent = []
    def send():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)
    try:
        threading.Timer(0.1, send).start()
        action()
    except KeyboardInterrupt:
        assert jax.jit(lambda x: x + 1)(1) == 2
        print(f"{time.monotonic() - sent[0]:.2f}")
    else:
        raise AssertionError("nothing was raised")
"""


@pytest.fixture
def run(run_python):
    return lambda program, **variables: run_python(PRELUDE + textwrap.dedent(program), **variables)


def test_ctrl_c_stops_an_endless_loop(run):
    done = run(
        """
        import kiln
        from jax.experimental import io_callback
        from jax.sharding import PartitionSpec as P

        def compiled(function):  # Its first run is queued.
            return jax.jit(lambda limit: function(limit)).lower(0).compile()

        assert loop(5) == 5
        interrupt(lambda: loop(-1))  # On this thread, since the last run was short.
        first, second, third = compiled(count_to), compiled(count_to), compiled(count_to)
        interrupt(lambda: first(-1).block_until_ready())
        interrupt(lambda: np.asarray(second(-1)))
        interrupt(lambda: [third(-1) for _ in range(20)])  # Waits for room in the queue.

        sorts = lambda _, x: jnp.sort(-x)
        counted = compiled(lambda x: jax.lax.fori_loop(0, 2**31 - 1, sorts, jnp.arange(999) + x))
        interrupt(lambda: counted(0).block_until_ready())

        calling = jax.jit(lambda n: count_to(n, lambda x: io_callback(lambda x: x, x, x, ordered=True)))
        assert calling(2) == 2
        interrupt(lambda: calling(-1))
        assert calling(3) == 3

        mesh = jax.make_mesh((2,), ("d",))
        summing = lambda n: count_to(n, lambda x: jax.lax.pmax(x, "d"))
        sharded = jax.jit(jax.shard_map(summing, mesh=mesh, in_specs=P(), out_specs=P(), check_vma=False))
        assert sharded(4) == 4
        interrupt(lambda: sharded(-1).block_until_ready())

        signal.signal(signal.SIGINT, signal.default_int_handler)  # As Jupyter does before each cell.
        function = kiln.compile(count_to, 0)
        interrupt(lambda: function(-1))
        assert function(7) == 7
        """,
        JAX_NUM_CPU_DEVICES=2,
    )
    seconds = [float(line) for line in done.stdout.split()]
    print(seconds)
    assert len(seconds) == 8 and max(seconds) < 10


def test_ctrl_c_spares_what_it_need_not_stop(run):
    run(
        """
        slow = jax.jit(lambda x: jax.pure_callback(lambda x: time.sleep(0.3) or x, x, x) + 1)
        heard = []
        signal.signal(signal.SIGINT, lambda *_: heard.append(True))
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        assert slow(1) == 2
        while not heard:
            time.sleep(0.01)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        state = jnp.ones(1000) + 1
        step = jax.jit(lambda state, limit: state + count_to(limit), donate_argnums=0)
        step = step.lower(state, 0).compile()
        stuck = jax.jit(lambda limit: count_to(limit) + 1)
        for _ in range(8):
            lost = stuck(-1)
        interrupt(lambda: step(state, 1))  # It waits for room, and so has yet to take the state.
        assert step(state, 1)[0] == 3
        try:
            print(lost)
        except jax.errors.JaxRuntimeError as error:
            assert "CANCELLED" in str(error)
        else:
            raise AssertionError("a cancelled run has a result")
        """
    )


def test_ctrl_c_ends_the_command(tmp_path):
    (tmp_path / "endless.hlo").write_text(
        """
        condition { x = s32[] parameter(0)  y = pred[] convert(x) }
        body { x = s32[] parameter(0)  y = s32[] and(x, x)  one = s32[] constant(1)  z = s32[] xor(y, one) }
        ENTRY main { x = s32[] constant(2)  y = s32[] while(x), condition=condition, body=body }
        """
    )
    command = [sys.executable, "-m", "kiln", "run", "endless.hlo", "--xla_dump_to=dump"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob("dump/*.s")):
            time.sleep(0.05)
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == -signal.SIGINT


def test_exit_does_not_wait_for_endless_work(run):
    run(
        """
        assert loop(5) == 5
        threading.Thread(target=loop, args=(-1,), daemon=True).start()
        queued = jax.jit(lambda limit: count_to(limit) + 1)
        results = [queued(-1) for _ in range(3)]
        """
    )


def test_nor_for_work_that_cannot_be_cancelled(run):
    run(
        """
        import ctypes
        jax.ffi.register_ffi_target("pause", jax.ffi.pycapsule(ctypes.CDLL(None).pause), api_version=0)
        large = jax.ShapeDtypeStruct((999, 999), np.int32)
        pause = jax.ffi.ffi_call("pause", large, custom_call_api_version=1)
        result = jax.jit(lambda limit: pause(count_to(limit)))(1)
        time.sleep(0.1)
        assert not result.is_ready()
        """
    )


def test_a_callback_that_a_signal_cuts_short_fails(run):
    run(
        """
        from kiln import _library

        call = jax.jit(lambda x: jax.pure_callback(lambda x: x, x, x)).lower(1).compile()
        # ctypes does no more than this when the signal's exception comes before the callback's first line.
        silent = _library.Caller(lambda *_: None), _library.Inspector(lambda *_: None)
        _library.set_callers(*silent)
        try:
            print(call(1))
        except jax.errors.JaxRuntimeError as error:
            assert "callback was interrupted" in str(error)
        else:
            raise AssertionError("a result that nothing wrote was returned")
        """
    )


def test_a_forked_child_can_compute(run):
    run(
        """
        import warnings
        warnings.simplefilter("ignore")  # JAX warns of every fork.

        def in_child(check):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(0 if check() else 1)
            assert os.waitpid(child, 0)[1] == 0

        def has_failed(array):
            try:
                array.block_until_ready()
            except jax.errors.JaxRuntimeError as error:
                return "forked" in str(error)

        def compiles_or_says_why_not():
            try:
                return jax.jit(lambda x: x * 3)(2) == 6
            except RuntimeError as error:
                return jax.__version__.startswith("0.10.") and "Upgrade JAX" in str(error)

        ones = np.ones((300, 300), np.float32)
        square, fresh = (jax.jit(lambda x: x @ x).lower(ones).compile() for _ in range(2))
        recent = square(ones)
        in_child(lambda: np.asarray(recent)[0, 0] == 300 and np.asarray(fresh(recent))[9, 9] == 300**3)
        in_child(compiles_or_says_why_not)
        endless = loop(-1)
        in_child(lambda: has_failed(endless) and np.asarray(fresh(ones))[0, 0] == 300)
        """
    )
