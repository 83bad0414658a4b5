"""The package as a whole, and what needs no particular back end."""

import enum
import pickle
import pydoc
import subprocess
import sys

import plait
import pytest

from checks import refused


def test_the_first_example(device, run_python):
    result = run_python(
        '''
        source = """[shader("compute")] [numthreads(256, 1, 1)]
        void saxpy(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x,
                   RWStructuredBuffer<float> y, uniform float a) { y[id.x] += a * x[id.x]; }"""
        xs, ys = [1.0, 2.0, 3.0], [10.0, 20.0, 30.0]

        import plait
        device = plait.Device("auto")
        saxpy = device.compile(source).kernel("saxpy")
        x, y = device.buffer_from(xs), device.buffer_from(ys)
        with device.commands() as commands:
            commands.dispatch(saxpy, plait.threads(x.size), x, y, a=2.0)
        print(device.info.id, y.numpy().tolist())
        ''',
        device.info.id,
    )
    assert result.stdout == f"{device.info.id} [12.0, 24.0, 36.0]\n"


def test_importing_starts_nothing(run_python):
    run_python("""
        import os, re, sys
        import plait.ops
        assert len(os.listdir("/proc/self/task")) == 1
        assert not re.search("libcuda|vulkan|wgpu|slang", open("/proc/self/maps").read())
        assert "numpy" not in sys.modules
    """)


def test_the_command_is_in_the_package():
    def run(*words):
        return subprocess.run([sys.executable, "-m", "plait", *words], capture_output=True)

    assert plait.__version__.encode() in run("--version").stdout
    assert run("no-such-command").returncode != 0


def test_errors_have_codes_and_survive_pickling():
    with pytest.raises(plait.Error, match="abacus") as caught:
        plait.Device("abacus")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, str(copy)) == (plait.Errc.invalid_argument, str(caught.value))


def test_functions_and_classes_have_docstrings():
    for module in (plait, plait.ops):
        for name, thing in vars(module).items():
            if name.startswith("_") or not callable(thing):
                continue
            assert thing.__doc__, name
            if not isinstance(thing, type):
                assert "\n\n" in thing.__doc__, name
            elif not issubclass(thing, enum.Enum | Exception):
                for own, method in vars(thing).items():
                    assert own[0] == "_" or not callable(method) or "\n\n" in method.__doc__, own


def test_help_shows_the_compiled_part():
    text = pydoc.plain(pydoc.render_doc(plait))
    assert "class Commands" in text
    assert "compile_bundle" in text


def test_devices_describe_themselves(device):
    assert device.info.id in [info.id for info in plait.devices()]
    assert device.info.backend in [each.name for each in plait.backends() if each.available]
    assert device.info.id in repr(device)
    assert f"max_group_threads={device.info.max_group_threads}" in repr(device.info)
    same = device.buffer("u8", 1).device
    assert (same, hash(same)) == (device, hash(device))
    assert device not in (plait.Device("cpu"), None)
    assert device.supports(plait.Feature.native_interop) == (
        device.info.backend in ("cpu", "cuda", "rocm")
    )


def test_capabilities_are_masked_by_text_or_by_set():
    serial = {plait.Capability.serial}
    assert plait.Device("cpu", capabilities="serial").info.capabilities.enabled == serial
    assert plait.Device("cpu", capabilities=serial).info.capabilities.enabled == serial
    sets = plait.cpu_capabilities()
    assert serial <= sets.enabled <= sets.detected & sets.compiled
    with refused("warp"):
        plait.Device("cpu", capabilities="warp")
    with refused("no device", plait.Errc.no_device):
        plait.gpu_capabilities(plait.GpuVendor.apple, plait.gpu_count(plait.GpuVendor.apple))


@pytest.mark.filterwarnings("ignore:.*uninitialized instance")
def test_an_object_that_holds_nothing_is_refused():
    with pytest.raises(TypeError, match="never initialised"):
        plait.Buffer.__new__(plait.Buffer).size  # noqa: B018
    with pytest.raises(TypeError):
        plait.Device.__new__(plait.Device).commands()
