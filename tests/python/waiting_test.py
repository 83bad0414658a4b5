"""Events, callbacks, host steps and streams, among Python's threads, signals, forks and exit."""

import asyncio
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import plait
import pytest

from checks import refused

READ, WRITE = plait.Access.read, plait.Access.write


def held_fill(commands, buffer):
    """Sets the buffer to 7 once the event reaches 1, and then raises that to 2."""
    event = commands.device.event()
    commands.wait(event, 1)
    commands.fill(buffer, 7)
    commands.signal(event, 2)
    return event, commands.submit()


def failing(device, error):
    def step(uses):
        raise error

    commands = device.commands()
    commands.host([], step)
    return commands.submit()


def test_waits_time_out(device):
    x = device.buffer("i32", 1)
    event, submission = held_fill(device.commands(), x)
    assert not any(
        [submission.done(), submission.wait(0), submission.wait(0.03), event.wait(2, -1)]
    )
    with refused("NaN"):
        submission.wait(float("nan"))
    event.signal(1)
    assert all([event.wait(2), submission.wait(float("inf")), submission.done(), event.value == 2])
    assert x.numpy().tolist() == [7]


WAITS = {
    "submission": lambda stream, x, event, submission: submission.wait(),
    "timeout": lambda stream, x, event, submission: submission.wait(1000),
    "event": lambda stream, x, event, submission: event.wait(2),
    "read": lambda stream, x, event, submission: x.numpy(),
    "device": lambda stream, x, event, submission: x.device.synchronize(),
    "stream": lambda stream, x, event, submission: stream.synchronize(),
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_wait_heeds_ctrl_c_and_lets_other_threads_run(device, wait):
    stream, x = device.stream(), device.buffer("i32", 1)
    event, submission = held_fill(stream.commands(), x)
    main = threading.main_thread().ident
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.03, signal.pthread_kill, (main, signal.SIGINT)).start()
        wait(stream, x, event, submission)
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(wait, stream, x, event, submission)
        threading.Timer(0.03, event.signal, (1,)).start()
        wait(stream, x, event, submission)
        other.result()
    assert x.numpy().tolist() == [7]


@pytest.fixture
def interruptible():
    """A shell starts a background job with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


pytestmark = pytest.mark.usefixtures("interruptible")


@pytest.mark.parametrize("submits", [True, False])
def test_submit_and_write_heed_ctrl_c_when_the_device_is_far_behind(submits):
    device = plait.Device("cpu")
    x, other, go = device.buffer("i32", 1), device.buffer("i32", 1), threading.Event()
    with device.commands() as commands:
        commands.host([(x, WRITE)], lambda uses: go.wait(60))
    main = threading.main_thread().ident
    with pytest.raises(KeyboardInterrupt):
        for count in range(5000):
            if count == 900:
                threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()
            if submits:
                with device.commands() as commands:
                    commands.fill(x, count)
            else:
                x.write(count)
            if count % 10 == 0 and count < 800:  # Other work that finishes hides no backlog.
                with device.commands() as commands:
                    commands.fill(other, count)
    go.set()
    assert 900 <= count < 1100
    device.synchronize()


def test_a_host_step_maps_what_it_declares(device):
    x, y = device.buffer_from([1, 2]), device.buffer("i32", 2)
    threads = []

    def step(uses):
        threads.append(threading.current_thread())
        assert [use.access for use in uses] == [READ, WRITE]
        uses[1].buffer.map_mut()[:] = uses[0].buffer.map() * 10

    commands = device.commands()
    commands.host([(x, READ), (y, WRITE)], step)
    commands.copy(y, x)
    program = commands.finish()
    program.submit()
    program.submit().wait()
    assert x.numpy().tolist() == [100, 200]
    assert threading.main_thread() not in threads
    alive = weakref.ref(step)
    del step, program
    device.synchronize()
    assert alive() is None


def test_an_exception_in_a_step_fails_its_list(device):
    with refused(r"KeyError: 'lost'[\s\S]*in step", plait.Errc.execution_failed):
        failing(device, KeyError("lost")).wait()
    with refused("mine", plait.Errc.io):
        failing(device, plait.Error(plait.Errc.io, "mine")).wait()
    with refused("SystemExit", plait.Errc.execution_failed):
        failing(device, SystemExit(1))
        device.synchronize()
    commands = device.commands()
    commands.host([], lambda uses: device.synchronize())
    with refused("would wait"):
        commands.submit().wait()
    with pytest.raises(TypeError, match="not callable"):
        commands.host([], 1)


def test_a_step_that_would_never_run_fails_its_list(device):
    async def step(uses):
        pass

    commands = device.commands()
    commands.host([], step)
    with refused("async def", plait.Errc.execution_failed):
        commands.submit().wait()


def test_a_native_command_gets_the_stream(device):
    x, seen = device.buffer("i32", 1), []
    commands = device.commands()
    call = ([(x, WRITE)], lambda stream, uses: seen.append((stream != 0, uses[0].buffer.native())))
    if not device.supports(plait.Feature.native_interop):
        with refused("native_interop", plait.Errc.unsupported):
            commands.native(*call)
        return
    commands.native(*call)
    commands.submit().wait()
    assert seen == [(device.info.backend in ("cuda", "rocm"), x.native())]


def test_callbacks_run_once_and_their_exceptions_are_reported(device, monkeypatch):
    seen = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: seen.append(report.exc_type))
    event, submission = held_fill(device.commands(), device.buffer("i32", 1))
    submission.then(lambda error: 1 / 0)
    submission.then(seen.append)
    event.signal(1)
    submission.wait()
    submission.then(seen.append)
    assert seen == [ZeroDivisionError, None, None]
    failing(device, KeyError()).then(lambda error: seen.append(error.code))
    commands = device.commands()
    while len(seen) < 4:
        commands.submit().wait()
    assert seen[3] == plait.Errc.execution_failed


def test_a_submission_can_be_awaited(device):
    async def main():
        event, submission = held_fill(device.commands(), device.buffer("i32", 1))
        asyncio.get_running_loop().call_later(0.01, event.signal, 1)
        await submission
        assert submission.done()
        await failing(device, KeyError("awaited"))

    with refused("awaited", plait.Errc.execution_failed):
        asyncio.run(main())


def test_a_deferred_list_keeps_its_place(device):
    x, commands = device.buffer("i32", 2), device.commands()
    commands.fill(x, 1)
    deferred = commands.enqueue()
    x[1] = 2
    with refused("not committed"):
        x.numpy()
    deferred.commit().wait()
    assert x.numpy().tolist() == [1, 2]
    commands.fill(x, 3)
    commands.enqueue()
    assert x.numpy().tolist() == [3, 3]


def test_a_stream_orders_lists_that_share_nothing(device):
    stream, order = device.stream(), []
    event, _ = held_fill(stream.commands(), device.buffer("i32", 1))
    with stream.commands() as commands:
        commands.host([], lambda uses: order.append(event.value))
    with pytest.raises(KeyError), stream.scope() as commands:
        commands.host([], lambda uses: order.append("discarded"))
        threading.Timer(0.02, event.signal, (1,)).start()
        raise KeyError
    assert order == [2]
    with device.default_stream().scope() as commands:
        commands.host([], lambda uses: order.append("joined"))
    assert order == [2, "joined"]


def test_threads_share_a_device(device, saxpy):
    one = device.buffer_from(np.ones(8, np.float32))

    def work(_):
        y = device.buffer("f32", 8)
        for _ in range(20):
            with device.commands() as commands:
                commands.dispatch(saxpy, plait.threads(8), one, y, 1.0)
                commands.host([(y, WRITE)], lambda uses: uses[0].buffer.map_mut().__iadd__(1))
        return y.numpy().tolist()

    with ThreadPoolExecutor(3) as pool:
        others = pool.map(work, range(3))
        assert [work(0), *others] == [[40] * 8] * 4


def test_a_list_refuses_a_second_thread():
    device = plait.Device("cpu")
    x, commands = device.buffer("u8", 1 << 20), device.commands()
    data = np.ones(x.size, np.uint8)
    refusals: list[str] = []

    def upload():
        while not refusals:
            try:
                commands.upload(data, x)
                commands.submit().wait()
            except plait.Error as error:
                refusals.append(str(error))

    with ThreadPoolExecutor(2) as pool:
        for future in [pool.submit(upload) for _ in range(2)]:
            future.result()
    assert all("in use by another thread" in text for text in refusals)


def test_exit_runs_steps_and_outlasts_daemon_threads(device, run_python):
    result = run_python(
        """
        import threading, time, plait
        device = plait.Device()
        x, never = device.buffer("i32", 1), device.event()
        with device.commands() as commands:
            commands.host([(x, plait.Access.write)], lambda uses: time.sleep(0.1))
            commands.fill(x, 1)
            commands.host([(x, plait.Access.read)], lambda uses: print(uses[0].buffer.map()))
            commands.submit().then(print)

        def busy(call):
            while True:
                call()

        for call in (x.numpy, lambda: never.wait(1, 0.001), lambda: never.wait(1)):
            threading.Thread(target=busy, args=(call,), daemon=True).start()
        """,
        device.info.id,
    )
    assert (result.stdout, result.stderr) == ("[1]\nNone\n", "")


def test_exit_overtakes_threads_that_run_python_inside_a_call(run_python):
    run_python("""
        import sys, threading, time, plait
        device = plait.Device()
        inside = threading.Semaphore(0)

        class Stalls:
            def __index__(self):
                inside.release()
                while True:
                    time.sleep(0.001)

            __dlpack__ = __dlpack_device__ = __index__

            def find_spec(self, name, *others):
                if name == "numpy":
                    self.__index__()

            def __del__(self, sleep=time.sleep):
                sleep(0.05)

        plait.dropped_late = Stalls()
        sys.meta_path.insert(0, Stalls())
        x = device.buffer(plait.DType.i32, 1)
        calls = [x.numpy, lambda: x[Stalls()], lambda: plait.threads(Stalls())]
        for call in (*calls, lambda: device.from_dlpack(Stalls())):
            threading.Thread(target=call, daemon=True).start()
            inside.acquire()
        threading.Thread(target=x.numpy, daemon=True).start()
        time.sleep(0.02)
    """)


def test_exit_leaves_held_steps(run_python):
    result = run_python("""
        import plait
        device = plait.Device()
        never = device.event()
        with device.commands() as commands:
            commands.wait(never, 1)
            commands.host([], lambda uses: print("held"))
            commands.submit().then(print)
            commands.host([], lambda uses: print("uncommitted"))
            deferred = commands.enqueue()
    """)
    assert (result.stdout, result.stderr) == ("", "")


def test_a_forked_child_refuses_old_handles_and_opens_the_cpu(run_python):
    result = run_python("""
        import os, sys, threading, plait
        device = plait.Device()
        x, go = device.buffer_from([1]), threading.Event()
        commands = device.commands()
        commands.host([(x, plait.Access.write)], lambda uses: go.wait())
        submission = commands.submit()
        deferred = commands.enqueue()
        if os.fork() == 0:
            for call in (x.numpy, submission.wait, device.synchronize, commands.submit):
                try:
                    call()
                except plait.Error as error:
                    print(error.code.name)
            own = plait.Device()
            y = own.buffer("i32", 1)
            with own.commands() as commands:
                commands.host([(y, plait.Access.write)], lambda _: y.map_mut().fill(2))
            print(y.numpy())
            sys.exit()
        assert os.wait()[1] == 0
        go.set()
        print(x.numpy())
    """)
    assert result.stdout == "device_lost\n" * 4 + "[2]\n[1]\n"
