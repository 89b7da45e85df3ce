"""Tell a failure of the imitation from a fault of the compiler."""

import traceback

# Code that asks for a real GPU, that times kernels, or that Inductor runs only for a CPU.
_BEYOND_THE_IMITATION = (
    *("/torch/cuda/", "/triton/runtime/driver.py", "/triton/backends/nvidia/driver.py", "/device_interface.py"),
    *("/_inductor/runtime/benchmarking.py", "/_inductor/autotune_process.py", "/_inductor/select_algorithm.py"),
    *("/_inductor/codegen/cpp", "/_inductor/cpp_builder.py", "/_inductor/kernel/flex/", "/_inductor/mkldnn_"),
)


class InterpreterGap(Exception):
    """The interpreter, or the imitation of a GPU, cannot do this. It says nothing about the compiler."""

    is_own_fault = True  # `phase` reads it. A script has its own copy of this class.


class KernelFault(Exception):
    """A kernel did what stops it on a GPU too."""


def is_beyond_the_imitation(error: BaseException) -> bool:
    """Return whether an error of Inductor's, or one of its causes, comes from code that cannot work without a GPU."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    if any(isinstance(each, InterpreterGap | KernelFault) for each in causes):  # those have their reason already
        return False
    files = [frame.filename for each in causes for frame in traceback.extract_tb(each.__traceback__)]
    return any(part in file for file in files for part in _BEYOND_THE_IMITATION)
