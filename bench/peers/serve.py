"""Evaluates baselines for plait_bench, whose socket is the standard input; see peers.hpp."""

import json
import socket
import sys
import traceback
from functools import cache
from types import ModuleType


@cache
def module_of(source: str) -> ModuleType:
    # torch.compile imports the module of a function that it traces.
    module = ModuleType(f"peer{len(sys.modules)}")
    sys.modules[module.__name__] = module
    exec(source, module.__dict__)
    return module


def answer(source: str, expression: str) -> dict[str, float | str]:
    try:
        return {"value": float(eval(expression, module_of(source).__dict__))}
    except ImportError as error:
        return {"missing": str(error)}
    except Exception:
        return {"error": traceback.format_exc()}


if __name__ == "__main__":
    sys.modules["timing"] = module_of(sys.argv[1])
    with socket.socket(fileno=0).makefile("rw") as channel:
        while line := channel.readline():
            print(json.dumps(answer(*json.loads(line))), file=channel, flush=True)
