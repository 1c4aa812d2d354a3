"""Looking at the studio's page as a user does."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from streamer import Stylizer

expect.set_options(timeout=20_000)


def shown(page):
    """The middle of the canvas, where the picture is, as the user sees it."""
    canvas = Image.open(io.BytesIO(page.locator("#picture").screenshot())).convert("RGB")
    spare = (canvas.height - canvas.width * 9 / 16) / 2
    across, down = max(-spare * 16 / 9, 0), max(spare, 0)
    return np.asarray(
        canvas.resize((320, 180), box=(across, down, canvas.width - across, canvas.height - down))
    )


def painted(style, picture):
    return Stylizer(style, brush=2, engine="torch")(picture)


DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
