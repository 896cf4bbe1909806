"""The packages that training and acting need, and that nothing else in robotrial does."""

from importlib.util import find_spec

from robotrial.errors import InputError


def require_torch() -> None:
    """Say how to install what is missing, without the cost of importing it."""
    if not all(find_spec(package) for package in ("torch", "safetensors")):
        raise InputError(
            'Learned baselines need the learn extra (PyTorch): run `pip install ".[learn]"` in '
            "robotrial's folder."
        )
