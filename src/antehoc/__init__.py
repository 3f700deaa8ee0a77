"""Image classifiers that show their evidence and can be corrected."""

import importlib
import random
from typing import TYPE_CHECKING, Any

from antehoc.errors import AntehocError

if TYPE_CHECKING:
    from antehoc.api import train
    from antehoc.classifier import Classifier
    from antehoc.comparison.running import compare
    from antehoc.export.onnx_runtime import load_exported
    from antehoc.loading import load
    from antehoc.methods.registry import ConceptNet, Objective
    from antehoc.model.network import ConceptOutput

__all__ = [
    "AntehocError",
    "Classifier",
    "ConceptNet",
    "ConceptOutput",
    "Objective",
    "compare",
    "load",
    "load_exported",
    "train",
]

# Most of these import PyTorch, which takes seconds, so each comes in when it is first used.
_HOMES = {
    "Classifier": "classifier",
    "ConceptNet": "methods.registry",
    "ConceptOutput": "model.network",
    "Objective": "methods.registry",
    "compare": "comparison.running",
    "load": "loading",
    "load_exported": "export.onnx_runtime",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("antehoc")
    if name not in _HOMES:
        raise AttributeError(f"module 'antehoc' has no attribute {name!r}")
    state = random.getstate()  # rich draws from it as it is imported
    module = importlib.import_module(f"antehoc.{_HOMES[name]}")
    random.setstate(state)
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
