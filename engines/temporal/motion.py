"""What both motion estimators agree on: `flow` in tensors, and `dis`, its stand-in on the CPU.

Each takes the luma of two frames at the flow's size, and gives a backward flow and a cut flag.
The flow is [1, 2, H, W]: the x and y that lead from each pixel to its place in the previous frame,
in units where the frame is 2 wide and 2 high. So it holds at any size.
"""

from typing import Any

# Flow is believed only where it predicts the frame better than the camera's motion does, and better
# than a blur does. Elsewhere it is a guess made from sensor noise, and would make walls swim.
BELIEVED_ERROR, DOUBTED_ERROR = 0.75, 0.95  # as a share of the better rival's error
ERROR_WINDOW, BLUR_WINDOW = 25, 15  # in pixels
EDGE_WINDOW, EDGE_FAVOUR = 5, 0.85
ERROR_FLOOR = 0.05  # in 8-bit levels
MOVING_CAMERA_SHARE = 0.25
CUT_CORRELATION = 0.7  # cuts measure under 0.55, and all but the wildest action over 0.8
BLANK_VARIANCE = 9.0  # in levels²; two frames this empty are alike, whatever their noise
# In warping the strokes. The libraries' cubic kernel sharpens in each frame, and the linear blurs.
CUBIC_SHARE = 0.95


def is_cut(warped_variance: Any, variance: Any, residual_variance: Any) -> Any:
    """Whether the warped previous frame and this one hardly correlate. A fade is then no cut."""
    return residual_variance > (1 - CUT_CORRELATION) * (warped_variance + variance + BLANK_VARIANCE)


def confidence(error: Any, rival_error: Any) -> Any:
    """From 0 to 1: how far the flow is believed, by its local error and the better rival's."""
    return ((DOUBTED_ERROR - error / rival_error) / (DOUBTED_ERROR - BELIEVED_ERROR)).clip(0, 1)


def edge_confidence(error: Any, camera_error: Any) -> Any:
    """As `confidence`, for errors over EDGE_WINDOW, so that a mover drags no ground along."""
    return confidence(EDGE_FAVOUR * error, camera_error)


def camera_moves(better_share: Any, worse_share: Any) -> Any:
    """By the shares of the frame where its motion predicts clearly better than rest, and worse."""
    return better_share > MOVING_CAMERA_SHARE + 2 * worse_share
