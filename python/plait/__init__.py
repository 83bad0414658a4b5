"""A GPU runtime that orders kernel calls by what each reads and writes.

    device = plait.Device("auto")
    saxpy = device.compile(source).kernel("saxpy")
    x, y = device.buffer_from(xs), device.buffer_from(ys)
    with device.commands() as commands:  # Submits on a clean exit.
        commands.dispatch(saxpy, plait.threads(x.size), x, y, a=2.0)
    y.numpy()

Importing it opens no device.
"""

from . import _windows as _windows

# isort: split
from . import _core
from ._core import *  # noqa: F403
from ._error import Error as Error
from ._picture import Picture as Picture
from ._torch_op import torch_op as torch_op

# isort: split
from . import ops as ops  # The compiled module makes it.

__version__: str = getattr(_core, "__version__")  # noqa: B009

# For help(). A type checker would take an assignment to mean that nothing is exported.
globals()["__all__"] = sorted(name for name in globals() if not name.startswith("_"))
