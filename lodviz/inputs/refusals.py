"""The message for an exception: a refusal of the visitor's input, or a bug in lodviz."""

import logging

from lodviz import kernels as K

FAULT = "Something went wrong in lodviz itself"


def wording(error: Exception) -> str:
    """What to tell the visitor. A refusal is written for people; anything else goes to the log."""
    if isinstance(error, K.Refusal):
        return error.message
    logging.getLogger("lodviz").error(FAULT, exc_info=error)
    return f"{FAULT} ({type(error).__name__}), through no fault of yours. The server's log has the details."
