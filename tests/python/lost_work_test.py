"""Work that is left at exit, dropped or forgotten."""

import gc
import threading
import weakref

import plait
import pytest

READ = plait.Access.read
START = """
import sys, time, plait
device = plait.Device()
x = device.buffer("i32", 1)
def recorded():
    commands = device.commands()
    commands.fill(x, 1)
    return commands
def raises(error):
    commands = recorded()
    raise error
"""


def test_exit_runs_late_steps_though_other_work_is_held(run_python):
    script = """
never = device.event()
with device.commands() as commands:
    commands.wait(never, 1)
with device.commands() as commands:
    commands.host([(x, plait.Access.write)], lambda _: time.sleep(1.5))
    commands.host([(x, plait.Access.read)], lambda _: print("saved"))
"""
    result = run_python(START + script)
    assert result.stdout == "saved\n"
    (warning,) = result.stderr.splitlines()
    assert "every handle to an event that a list waits for was dropped" in warning


def test_exit_runs_the_steps_of_handlers_that_come_after_plaits(run_python):
    script = """
def save():
    with device.commands() as commands:
        commands.host([], lambda _: (time.sleep(0.05), print("saved")))
"""
    result = run_python("import atexit; atexit.register(lambda: save())" + START + script)
    assert (result.stdout, result.stderr) == ("saved\n", "")


@pytest.mark.parametrize("seen", [False, True])
def test_a_failure_that_nobody_sees_is_said(run_python, seen):
    script = f"""
with device.commands() as commands:
    commands.host([], lambda _: 1 / 0)
    if {seen}:
        commands.submit().then(lambda error: None)
"""
    assert run_python(START + script).stderr.count("ZeroDivisionError") == (0 if seen else 1)


IN_A_HANDLER = "try: raise KeyError\nexcept KeyError: recorded()"


@pytest.mark.parametrize("script", ["recorded()", "kept = recorded()", IN_A_HANDLER])
def test_a_list_that_is_dropped_says_so(run_python, script):
    assert "starting with fill, was dropped" in run_python(START + script).stderr


def test_a_list_that_is_dropped_on_purpose_or_by_an_exception_is_quiet(run_python):
    script = """
import contextlib
recorded().discard()
try:
    raises(KeyError)
except KeyError:
    pass
try:
    raises(KeyError)
except KeyError as error:
    pass
with contextlib.suppress(KeyError):
    raises(KeyError)
with contextlib.suppress(KeyError), recorded():
    raise KeyError
print(x.numpy())
raises(SystemExit)
"""
    result = run_python(START + script)
    assert (result.stdout, result.stderr) == ("[0]\n", "")


class Job:
    """Its list or its Program refers back to it."""

    def __init__(self, device, calls, *, finished):
        self.data, self.calls = device.buffer("u8", 1 << 10), calls
        self.work = device.commands()
        self.work.host([(self.data, READ)], self.step)
        if finished:
            self.work = self.work.finish()

    def step(self, _):
        self.calls.append(self.data.size)


@pytest.mark.parametrize("finished", [False, True])
def test_a_step_that_refers_to_its_own_list_is_collected(finished, capfd):
    device = plait.Device("cpu")
    Job(device, [], finished=finished)
    device.synchronize()
    gc.collect()
    assert device.memory().active == 0
    assert ("was dropped" in capfd.readouterr().err) != finished


@pytest.mark.parametrize("finished", [False, True])
def test_a_step_is_collected_only_once_it_has_run(finished):
    device, calls, go = plait.Device("cpu"), [], threading.Event()
    job = Job(device, calls, finished=finished)
    with device.commands() as commands:
        commands.host([(job.data, plait.Access.write)], lambda _: go.wait(60))
    submission, alive = job.work.submit(), weakref.ref(job)
    del job
    gc.collect()
    go.set()
    submission.wait()
    gc.collect()
    assert (calls, alive()) == ([1 << 10], None)
