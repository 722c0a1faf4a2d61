"""What goes wrong on the simulated GPU, and whose fault it is."""

import re

# Errors that say nothing of the compiler, each with its reason. PyTorch wraps and rewords
# exceptions, so they are known by their text.
UNSUPPORTED = {
    r"sim does not model '([^']*)'": r"sim does not model the instruction \1",
    r"sim (does not|cannot read|has no stand-in)[^:\n]*": r"\g<0>",
    r"sim: the launch did not finish": "a launch is too long for sim",
    r"out of resource: shared memory": "the autotuner's candidate needs too much shared memory",
    # Inductor holds the result of a kernel that it calls against what CUDA's would be.
    r"Error in op: torch\.ops\.(aten\.[\w.]+)": r"sim's stand-in for \1 gives other sizes",
}


class KernelFault(RuntimeError):
    """A generated kernel broke a rule of the GPU."""


class Unsupported(RuntimeError):
    """The simulated GPU lacks something. Its text matches UNSUPPORTED."""


def unsupported_reason(error_text: str) -> str:
    """What the simulated GPU lacks, if that caused the error."""
    for pattern, reason in UNSUPPORTED.items():
        if match := re.search(pattern, error_text):
            return match.expand(reason)
    return ""
