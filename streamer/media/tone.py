"""Bringing HDR and BT.2020 pictures into BT.709, with highlights rolled off and not clipped."""

from functools import cache

import cv2
import numpy as np
from av.video.reformatter import ColorTrc

from engines.colour import YuvCoding

PQ, HLG = HDR_TRANSFERS = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
BT2020_WEIGHTS = 0.2627, 0.0593
TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)  # ITU-R BT.2087
WHITE_NITS, HLG_PEAK_NITS, PQ_PEAK_NITS = 203, 1000, 4000  # the first two from ITU-R BT.2408
HLG_GAMMA, SDR_GAMMA = 1.2, 2.4
KNEE = 0.5  # of white; what is darker keeps its light
STEPS = 1023


@cache
def _light(transfer: int) -> np.ndarray:
    """For each step of the signal, in multiples of white. The formulas are ITU-R BT.2100's."""
    signal = np.linspace(0, 1, STEPS + 1)
    light = signal**SDR_GAMMA
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        light = ratio ** (1 / 0.1593017578125) * 10000 / WHITE_NITS
    elif transfer == HLG:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, upper)
        light = scene**HLG_GAMMA * HLG_PEAK_NITS / WHITE_NITS
    return light.astype(np.float32)


@cache
def _rolled_off(transfer: int) -> np.ndarray:
    """For each step, the gain that brings the peak down to white."""
    light = _light(transfer)
    if transfer not in HDR_TRANSFERS:
        return np.ones_like(light)
    peak = ((PQ_PEAK_NITS if transfer == PQ else HLG_PEAK_NITS) / WHITE_NITS - KNEE) / (1 - KNEE)
    over = np.clip((light - KNEE) / (1 - KNEE), 0, peak)
    shown = KNEE + (1 - KNEE) * over * (1 + over / peak**2) / (1 + over)
    return np.minimum(shown / np.maximum(light, 1e-9), 1)


@cache
def _grey_levels(transfer: int) -> np.ndarray:
    """From each 10-bit luma to an 8-bit one, for a grey pixel."""
    signal = (np.arange(STEPS + 1) - 64) * STEPS / 876
    shown = (_light(transfer) * _rolled_off(transfer)) ** (1 / SDR_GAMMA)
    return (16 + 219 * np.interp(signal, np.arange(STEPS + 1), shown)).astype(np.float32)


def to_sdr(planes: list[np.ndarray], transfer: int) -> list[np.ndarray]:
    """From BT.2020's 10-bit levels to BT.709's 8-bit ones, as floats. Both ranges are limited.

    Colour is worked out at the chroma's size. Luma's finer detail follows the curve for grey.
    """
    luma, size = planes[0], planes[1].shape[::-1]
    small: np.ndarray = cv2.resize(luma, size, interpolation=cv2.INTER_LINEAR)
    to_steps = YuvCoding(*BT2020_WEIGHTS).matrices[1] * [0.25, 0.25, 0.25, 1] * STEPS
    steps: np.ndarray = cv2.min(
        cv2.transform(cv2.merge([small, *planes[1:]]), to_steps), (STEPS,) * 3
    )
    gain = _rolled_off(transfer).take(np.maximum.reduce(cv2.split(steps)))
    light = cv2.transform(_light(transfer).take(steps) * cv2.merge([gain] * 3), TO_BT709)
    shown = np.power(light.clip(1e-9, 1), np.float32(1 / SDR_GAMMA))
    coarse, *chroma = cv2.split(cv2.transform(shown, YuvCoding().matrices[0]))
    grey = _grey_levels(transfer)
    tint = cv2.resize(coarse - grey.take(small, mode="clip"), luma.shape[::-1])
    return [grey.take(luma, mode="clip") + tint, *chroma]
