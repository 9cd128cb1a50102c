"""HDR video in the colours of ordinary video, which detectors are trained on.

The curves are those of ITU-R BT.2100, applied to each channel as FFmpeg's ``zscale`` filter does.
PyAV's builds of FFmpeg lack that filter.
"""

from functools import cache

import cv2
import numpy as np

PQ, HLG = HDR_TRANSFERS = (16, 18)  # FFmpeg's numbers for these transfer functions
_WHITE = 203.0  # cd/m2: where HDR video puts white paper (ITU-R BT.2408)
_KNEE = 0.6  # light above this share of white is compressed, to leave room for highlights
_BRIGHTEST = 5.0  # times white. Brighter light is clipped, so that it fits in 16 bits.
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def tone_map(rgb: np.ndarray, transfer: int, wide_gamut: bool) -> np.ndarray:
    """(H, W, 3) uint16 RGB with an HDR transfer -> (H, W, 3) uint8 BGR with BT.709's colours."""
    to_bgr = (_BT2020_TO_BT709 if wide_gamut else np.eye(3))[::-1]
    to_light, to_signal = _light_table(transfer), _signal_table()
    image = np.empty(rgb.shape, np.uint8)
    for top in range(0, len(rgb), 16):  # in strips, which stay in the processor's cache
        light: np.ndarray = cv2.transform(to_light.take(rgb[top : top + 16]), to_bgr)
        image[top : top + 16] = to_signal.take(light)
    return image


def _pq_light(signal: np.ndarray) -> np.ndarray:
    """Signal in [0, 1] -> cd/m2."""
    power = signal ** (1 / 78.84375)
    ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _hlg_light(signal: np.ndarray) -> np.ndarray:
    """Signal in [0, 1] -> cd/m2, on the reference display of 1,000 cd/m2."""
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return 1000 * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2


@cache
def _light_table(transfer: int) -> np.ndarray:
    light = (_pq_light if transfer == PQ else _hlg_light)(np.linspace(0, 1, 2**16))
    return (np.minimum(light / (_WHITE * _BRIGHTEST), 1) * (2**16 - 1)).round().astype(np.uint16)


@cache
def _signal_table() -> np.ndarray:
    """Reinhard's curve x / (1 + x) above the knee, then the gamma of ordinary video."""
    light = np.linspace(0, _BRIGHTEST, 2**16)
    excess = np.maximum(light - _KNEE, 0) / (1 - _KNEE)
    compressed = np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 + excess)
    return (255 * compressed ** (1 / 2.4)).round().astype(np.uint8)
