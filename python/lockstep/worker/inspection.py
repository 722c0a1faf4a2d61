"""Loads the user's files, and looks at the device."""

import importlib
import platform
import traceback
from typing import Any

import torch

from .. import user_files
from ..adapters.adapter import BadTarget
from ..environment import EnvironmentFailure


def torch_device(device: str) -> str:
    return "cuda" if device in ("gpu", "sim") else device


def load(name: str) -> Any:
    try:
        return (user_files.load_file if user_files.is_file(name) else importlib.import_module)(name)
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == name]
        place = f"{name}:{frames[-1].lineno}" if frames else name
        # A missing package is the installation's fault, unless it is the one that was named.
        lacks_package = isinstance(error, ImportError) and error.name != name.split(".")[0]
        raise (EnvironmentFailure if lacks_package else BadTarget)(
            f"cannot load {place}: {type(error).__name__}: {error}"
        ) from error


def stated_limits(module: Any) -> list[str]:
    words = getattr(module, "LOCKSTEP_UNSUPPORTED", ())
    if not isinstance(words, (list, tuple, set)) or not all(isinstance(w, str) for w in words):
        raise BadTarget(f"LOCKSTEP_UNSUPPORTED in {module.__file__} must be a list of strings")
    return list(words)


def describe_device(device: str) -> str:
    details = f"PyTorch {torch.__version__}, Python {platform.python_version()}"
    try:
        parsed = torch.device(torch_device(device))
    except RuntimeError as error:
        raise BadTarget(f"--device {device}: {error}") from error
    try:
        torch.ones(1, device=parsed).cpu()
    except Exception as error:
        reason = str(error).partition("\n")[0][:200]
        what = "GPU" if device == "gpu" else f"device {device}"
        raise EnvironmentFailure(
            f"{details} finds no {what} ({reason}); use --device cpu"
        ) from None
    if parsed.type == "cuda":
        details += f", CUDA {torch.version.cuda}, {torch.cuda.get_device_name(parsed)}"
    return details


def inspect_machine(device: str, names: list[str], compiler_files: list[str]) -> dict[str, Any]:
    modules = {name: load(name) for name in names}
    for name in compiler_files:
        if not callable(getattr(modules[name], "compile", None)):
            raise BadTarget(f"{name} defines no function compile(module, example_inputs)")
    return {
        "details": describe_device(device),
        "unsupported": [word for module in modules.values() for word in stated_limits(module)],
    }
