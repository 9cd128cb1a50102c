"""Keeping Hugging Face's client working when its timeout is set to years."""

_DAY = 24 * 60 * 60


def limit_hub_timeout(constants: object) -> None:
    """Given ``huggingface_hub.constants``. Past 24 days, connecting fails with an OverflowError."""
    settings = vars(constants)
    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        settings[name] = min(settings[name], _DAY)
