"""Keeping ONNX Runtime from reporting its use to Microsoft, which its wheels do by default."""

import os


def turn_off_telemetry() -> None:
    """It reads this setting once, when it is imported. The user's own setting wins."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
