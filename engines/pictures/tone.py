"""Bringing any transfer curve and gamut into BT.709, with highlights rolled off and not clipped."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from engines.colour import YuvCoding

# The codes of ITU-T H.273, which video, AVIF, HEIC and PNG share.
UNSPECIFIED = 2
LINEAR, LOG, LOG_SQRT, SRGB, PQ, CINEMA, HLG = 8, 9, 10, 13, 16, 17, 18
BT709, BT2020, XYZ = 1, 9, 10
D65, ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
_P3 = (0.680, 0.320), (0.265, 0.690), (0.150, 0.060)
# x and y of red, green, blue and white. Players show the other television gamuts as BT.709.
CHROMATICITIES = {
    BT709: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), D65),
    8: ((0.681, 0.319), (0.243, 0.692), (0.145, 0.049), ILLUMINANT_C),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), D65),
    XYZ: ((1, 0), (0, 1), (0, 0), (1 / 3, 1 / 3)),
    11: (*_P3, (0.314, 0.351)),
    12: (*_P3, D65),
}
BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
BT2020_WEIGHTS = 0.2627, 0.0593
WHITE_NITS, HLG_PEAK_NITS, PQ_PEAK_NITS = 203, 1000, 4000  # the first two from ITU-R BT.2408
HLG_GAMMA, SDR_GAMMA = 1.2, 2.4
KNEE = 0.5  # of white; what is darker keeps its light
STEPS = 4095  # of a signal, in the tables


def srgb_signal(light: np.ndarray) -> np.ndarray:
    """From linear light to sRGB, both from 0 to 1."""
    light = light.clip(0, 1)
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


@cache
def _light(transfer: int) -> np.ndarray:
    """For each step of the signal, in multiples of white. The formulas are H.273's."""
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
    elif transfer == SRGB:
        light = np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    elif transfer == LINEAR:
        light = signal
    elif transfer in (LOG, LOG_SQRT):
        light = (signal > 0) * 10 ** ((signal - 1) * (2 if transfer == LOG else 2.5))
    elif transfer == CINEMA:
        light = signal**2.6 * 52.37 / 48
    return light.astype(np.float32)


@cache
def _rolled_off(transfer: int) -> np.ndarray:
    """For each step, the gain that brings the peak down to white."""
    light = _light(transfer)
    if transfer not in (PQ, HLG):
        return np.ones_like(light)
    peak = ((PQ_PEAK_NITS if transfer == PQ else HLG_PEAK_NITS) / WHITE_NITS - KNEE) / (1 - KNEE)
    over = np.clip((light - KNEE) / (1 - KNEE), 0, peak)
    shown = KNEE + (1 - KNEE) * over * (1 + over / peak**2) / (1 + over)
    return np.minimum(shown / np.maximum(light, 1e-9), 1)


def _shown(light: np.ndarray, transfer: int) -> np.ndarray:
    """The signal for an ordinary screen: sRGB for computer graphics, and BT.1886 for the rest."""
    if transfer in (LINEAR, SRGB):
        return srgb_signal(light)
    return np.power(light.clip(1e-9, 1), np.float32(1 / SDR_GAMMA))


@cache
def _grey_levels(transfer: int) -> np.ndarray:
    """From each 10-bit luma to an 8-bit one, for a grey pixel."""
    signal = (np.arange(1024) - 64) * STEPS / 876
    shown = _shown(_light(transfer) * _rolled_off(transfer), transfer)
    return (16 + 219 * np.interp(signal, np.arange(STEPS + 1), shown)).astype(np.float32)


def _to_cones(primaries: int) -> np.ndarray:
    """From linear RGB to cone responses, in which the gamut's white is 1, 1, 1."""
    xyz = np.array([(x, y, 1 - x - y) for x, y in CHROMATICITIES[primaries]]).T
    cones = BRADFORD @ xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])
    return cones / cones.sum(1, keepdims=True)


@dataclass(frozen=True)
class ColourSpace:
    """What a picture's RGB values stand for."""

    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @property
    def is_ordinary(self) -> bool:
        """Whether it can be painted and shown as it is."""
        curves = LINEAR, LOG, LOG_SQRT, PQ, CINEMA, HLG
        return self.gamut == BT709 and self.transfer not in curves

    @property
    def gamut(self) -> int:
        if self.primaries == UNSPECIFIED and self.transfer in (PQ, HLG):
            return BT2020
        return self.primaries if self.primaries in CHROMATICITIES else BT709

    @cached_property
    def _to_bt709(self) -> np.ndarray:
        return np.linalg.solve(_to_cones(BT709), _to_cones(self.gamut))

    def rgb_to_sdr(self, steps: np.ndarray, *, still: bool = False) -> np.ndarray:
        """From H×W×3 integers up to `STEPS` to BT.709's RGB, from 0 to 1. A `still` gets sRGB."""
        gain = _rolled_off(self.transfer).take(np.maximum.reduce(cv2.split(steps)))
        light = _light(self.transfer).take(steps) * cv2.merge([gain] * 3)
        hdr = self.transfer in (PQ, HLG)
        return _shown(
            cv2.transform(light, self._to_bt709), SRGB if still and hdr else self.transfer
        )

    def yuv_to_sdr(self, planes: list[np.ndarray]) -> list[np.ndarray]:
        """From 10-bit levels in BT.2020's matrix to 8-bit ones in BT.709's, as floats.

        Both ranges are limited. Colour is worked out at the chroma's size. Luma's finer detail
        follows the curve for grey.
        """
        luma, size = planes[0], planes[1].shape[::-1]
        small: np.ndarray = cv2.resize(luma, size, interpolation=cv2.INTER_LINEAR)
        to_steps = YuvCoding(*BT2020_WEIGHTS).matrices[1] * [0.25, 0.25, 0.25, 1] * STEPS
        steps = cv2.min(cv2.transform(cv2.merge([small, *planes[1:]]), to_steps), (STEPS,) * 3)
        coarse, *chroma = cv2.split(cv2.transform(self.rgb_to_sdr(steps), YuvCoding().matrices[0]))
        grey = _grey_levels(self.transfer)
        tint = cv2.resize(coarse - grey.take(small, mode="clip"), luma.shape[::-1])
        return [grey.take(luma, mode="clip") + tint, *chroma]
