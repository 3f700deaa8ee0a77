"""How often the lines in docs/deployment.md give the same answer as `predict`."""

import argparse
import re
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import antehoc

PAGE = Path(__file__).resolve().parents[1] / "docs" / "deployment.md"


def documented_explain(model: antehoc.Classifier) -> Callable[[str], Any]:
    """The page's `explain`, on a fresh export of the model."""
    lines = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[0]
    names: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        model.export("model.onnx")
        exec(lines, names)
    return names["explain"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("images", help="a folder")
    parser.add_argument("--precision", default="auto", choices=("auto", "bf16", "fp32"), help="of predict")
    arguments = parser.parse_args()
    model = antehoc.load(arguments.run, precision=arguments.precision)
    explain = documented_explain(model)
    answers = [each for each in model.iter_predict(arguments.images) if each.error is None]
    equal = sum(explain(each.image)[0] == each.label for each in answers)
    print(f"{equal} of {len(answers)} answers are equal: {equal / len(answers):.2%}")


if __name__ == "__main__":
    main()
