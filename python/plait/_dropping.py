"""Tells whether an exception is why an object goes."""

import dis
import sys


def by_exception() -> bool:
    """Call it from the object's destructor.

    A traceback keeps the variables of the functions that its exception has left. So they go only
    as the handler ends, when no exception is active any more, and only its instructions tell.
    """
    frame = sys._getframe().f_back
    if frame is None:  # SystemExit is handled outside any frame.
        return True
    done = [
        instruction.opname
        for instruction in dis.get_instructions(frame.f_code)
        if instruction.offset <= frame.f_lasti and instruction.opname != "EXTENDED_ARG"
    ]
    # `except ... as name` goes on to store None in the name.
    clears_name = done[-3:-1] == ["POP_EXCEPT", "LOAD_CONST"] and done[-1].startswith("STORE")
    return clears_name or done[-1:] == ["POP_EXCEPT"]
