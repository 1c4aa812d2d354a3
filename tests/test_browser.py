import base64
import io

import pytest
from media import HEIGHT, WIDTH, gap, read_rgb, write_clip
from PIL import Image

import streamer
from streamer.media.writing import segments

PLAY_TO_THE_END = """async () => {
    const video = document.querySelector("video");
    await new Promise((resolve, reject) => {
        video.onended = resolve;
        video.onerror = () => reject(video.error.message);
        video.play().catch(reject);
        setTimeout(() => reject("it never ended"), 30000);
    });
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [video.videoWidth, video.videoHeight];
    canvas.getContext("2d").drawImage(video, 0, 0);
    return [video.duration, video.webkitAudioDecodedByteCount, canvas.toDataURL()];
}"""


@pytest.mark.parametrize(
    "options", [{"sound": "aac", "matrix": "ITU709"}, {"sound": "pcm_s16le", "full_range": True}]
)
def test_the_output_plays_in_its_own_colours(chromium, tmp_path, monkeypatch, options):
    monkeypatch.setattr(segments, "SEGMENT_FRAMES", 5)
    source = write_clip(tmp_path / "in.mkv", **options)
    output = streamer.stylize(source, tmp_path / "out.mp4").output
    (tmp_path / "page.html").write_text('<video src="out.mp4" muted></video>')
    page = chromium.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    seconds, sound_bytes, last_frame = page.evaluate(PLAY_TO_THE_END)
    shown = Image.open(io.BytesIO(base64.b64decode(last_frame.partition(",")[2]))).convert("RGB")
    assert seconds == pytest.approx(0.48, abs=0.05)
    assert sound_bytes > 0
    assert shown.size == (WIDTH, HEIGHT)
    assert gap(shown, read_rgb(output)[-1]) < 4
