"""What a backend must leave as it was in the process, and what it must let through."""

import gc
import signal
import threading
import weakref

import pytest
from hand_made import add_constant, run_python, selected_backend

from afjit.backends.waiting import Waiter


def test_importing_the_package_loads_no_driver():
    script = "import sys, afjit.backends; print({'dpctl', 'pyopencl'} & sys.modules.keys())"
    assert run_python(script) == "set()"


def test_signal_handlers_and_environment_stay_as_they_were():
    run_python("""
        import ctypes, os, signal, subprocess
        import numpy as np
        from hand_made import add_constant, run_elementwise, selected_backend

        def state():
            handlers = []
            for number in range(1, 32):
                action = ctypes.create_string_buffer(256)
                ctypes.CDLL(None).sigaction(number, None, action)
                handlers.append(action.raw[:8])
            inherited = subprocess.run(["env", "-0"], capture_output=True).stdout.split(b"\\0")
            return handlers, dict(os.environ), set(inherited)

        caught = []
        signal.signal(signal.SIGUSR1, lambda *_: caught.append(True))
        before = state()
        backend = selected_backend()
        (kernel,), _ = backend.build([add_constant(1)], False)
        run_elementwise(backend, kernel, np.ones(5, np.float32))
        for old, new in zip(before, state()):
            assert old == new, (old, new)
        signal.raise_signal(signal.SIGUSR1)
        assert caught
    """)


def test_ctrl_c_gets_through_a_long_wait():
    script = """
        import os, signal, threading
        import numpy as np
        from hand_made import apply, block, elementwise, selected_backend
        from afjit.ir.program import Assign, Let, Loop

        real = np.dtype(np.float32)
        step = (Let("z", real, apply("sin", real, "y")), Assign("y", "z"))
        program = elementwise(real, Let("y", real, "x"), Loop("j", "0", str(2**40), "1", step))
        backend = selected_backend()
        (kernel,), _ = backend.build([program], False)
        memory = backend.allocate(4)
        backend.launch(kernel, [memory.handle] * 2, block(1), [1 << 22], [64])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            backend.wait()
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        os._exit(0)
    """
    assert run_python(script) == "interrupted"


def test_a_wait_after_an_interrupted_one_still_waits():
    release, finished = threading.Event(), []

    def finish():
        if not release.is_set():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR2)
        release.wait()
        finished.append(True)

    def interrupt(*_):
        raise InterruptedError

    waiter = Waiter(finish)
    waiter.work = 1 << 30
    before = signal.signal(signal.SIGUSR2, interrupt)
    try:
        with pytest.raises(InterruptedError):
            waiter.wait()
    finally:
        signal.signal(signal.SIGUSR2, before)
        release.set()
    waiter.wait()
    assert len(finished) == 2


def test_a_forked_child_works_or_is_told_why_not():
    script = """
        import os, signal, sys
        import numpy as np
        from hand_made import add_constant, run_elementwise, selected_backend
        from afjit.ir.backend import DeviceError

        backend, x = selected_backend(), np.ones(1 << 22, np.float32)
        (kernel,), _ = backend.build([add_constant(1)], False)
        run_elementwise(backend, kernel, x)
        if child := os.fork():
            sys.exit(os.waitpid(child, 0)[1] != 0)
        signal.alarm(30)
        try:
            print(run_elementwise(backend, kernel, x).min())
        except DeviceError as error:
            print(error)
    """
    shares_memory = selected_backend().allocate(1).host is not None
    assert ("2.0" if shares_memory else "'spawn'") in run_python(script)


def test_dropped_kernels_give_their_memory_back():
    script = """
        from hand_made import add_constant, selected_backend

        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * 4096

        def churn(rounds):
            for _ in range(rounds):
                _, binary = backend.build(programs, False)
                for _ in range(5):
                    backend.load(binary, backend.label(programs[0]))

        backend, programs = selected_backend(), [add_constant(1), add_constant(2)]
        churn(4)
        before = resident()
        churn(12)
        print(resident() - before)
    """
    assert int(run_python(script)) < 10 << 20


def test_kernels_from_one_binary_share_a_program_that_goes_with_them():
    backend, programs = selected_backend(), [add_constant(1), add_constant(2)]
    _, binary = backend.build(programs, False)
    first, second = (backend.load(binary, backend.label(program)) for program in programs)
    assert first.unit is second.unit
    unit = weakref.ref(first.unit)
    del first, second
    gc.collect()
    assert unit() is None
