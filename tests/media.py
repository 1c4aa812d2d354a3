"""Making and reading the tests' own media, with real codecs."""

import errno
import os
import socket
import subprocess
import sys
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from PIL import Image

from engines.compile.probe import PHOTOGRAPH
from streamer.cli.app import app
from streamer.media.writing import segments

WIDTH, HEIGHT = 320, 180
FLASH, FLASH_FADE = 250, 20  # levels: a flash fades in each frame, and so tells when it began
COMMAND = [sys.executable, "-m", "streamer"]


def need(program, name):
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return program


def run_streamer(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def call_streamer(*arguments):
    """In this process, where stand-ins apply and errors are raised."""
    return app(list(map(str, arguments)), standalone_mode=False)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path)
    return path


def scene(shift=0, width=WIDTH, height=HEIGHT):
    """A photograph, seen by a camera that has panned `shift` pixels to the right."""
    with Image.open(PHOTOGRAPH) as photograph:
        wide = np.asarray(photograph.resize((width, height)))
    return np.roll(wide, -shift, 1)


def _tone(stream, seconds, start):
    samples = (
        np.sin(np.arange(round(seconds * stream.codec_context.rate)) * 0.06, dtype=np.float32) / 4
    )
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.rate, frame.time_base = stream.codec_context.rate, Fraction(1, stream.codec_context.rate)
    frame.pts = round(start * stream.codec_context.rate)
    return stream.encode(frame) + stream.encode(None)


def write_clip(
    path,
    times_ms=range(0, 480, 40),
    *,
    sound=None,
    codec="libx264",
    size=(WIDTH, HEIGHT),
    pix_fmt="yuv420p",
    matrix="ITU601",
    full_range=False,
    tagged=True,
    muxer_options=None,
    prepare=lambda stream: None,
):
    first = scene(0, *size)
    with av.open(f"file:{path}", "w", container_options=muxer_options or {}) as clip:
        video = clip.add_stream(codec, 25, {"crf": "12", "preset": "veryfast"})
        video.codec_context.width, video.codec_context.height, video.codec_context.pix_fmt = (
            *size,
            pix_fmt,
        )
        tick = Fraction(1, 25 if path.suffix == ".avi" else 1000)
        video.codec_context.time_base = tick
        if tagged:
            video.codec_context.colorspace = {"ITU601": 6, "ITU709": 1}[matrix]
            video.codec_context.color_range = 1 + full_range
        prepare(video)
        audio = sound and clip.add_stream(sound, 48000, layout="mono")
        packets = []
        for number, time_ms in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(np.roll(first, -2 * number, 1)).reformat(
                format=pix_fmt, dst_colorspace=matrix, dst_color_range=1 + full_range
            )
            frame.pts, frame.time_base = round(Fraction(time_ms, 1000) / tick), tick
            packets += video.encode(frame)
        packets += video.encode(None)
        if audio:
            packets += _tone(audio, (times_ms[-1] - times_ms[0]) / 1000 + 0.04, times_ms[0] / 1000)
        clip.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def write_camera_clip(path):
    """What Chromium's fake camera shows: the scene upside down, unlike any other source."""
    with av.open(path, "w") as film:
        stream = film.add_stream("wrapped_avframe", 30, width=WIDTH, height=HEIGHT)
        stream.codec_context.pix_fmt = "yuv420p"
        film.mux(stream.encode(av.VideoFrame.from_ndarray(scene()[::-1].copy())))
    return path


def write_clapper(path):
    """Two seconds, with a flash and a beep together at 0.6 and 1.6."""
    with av.open(path, "w") as clip:
        video = clip.add_stream("libx264", 25, width=WIDTH, height=HEIGHT)
        audio = clip.add_stream("aac", 44100, layout="mono")
        times = np.arange(2 * 44100) / 44100
        beeps = np.sin(times * 5000) * (abs(times % 1 - 0.7) < 0.1) / 2
        sound = av.AudioFrame.from_ndarray(beeps.astype("f")[None], "fltp", "mono")
        sound.rate, sound.pts = 44100, 0
        packets = audio.encode(sound) + audio.encode(None)
        for number in range(50):
            picture = scene(number) // 4
            if 0 <= (age := number % 25 - 15) < 5:
                picture[:] = FLASH - FLASH_FADE * age
            packets += video.encode(av.VideoFrame.from_ndarray(picture))
        clip.mux(sorted(packets + video.encode(None), key=lambda p: p.dts * p.time_base))
    return path


def beep_delays(container, seconds=99):
    """How long after each flash its beep comes, even if the flash's first frames were dropped."""
    levels = {"video": [], "audio": []}
    for frame in container.decode(video=0, audio=0):
        if isinstance(frame, av.VideoFrame):
            level = frame.to_ndarray(format="rgb24").mean()
            age = round((FLASH - level) / FLASH_FADE) if level > 150 else 0
            levels["video"].append((frame.time - age / 25, level > 150))
        else:
            levels["audio"].append((frame.time, np.abs(frame.to_ndarray()).max() > 0.1))
        if levels["video"] and frame.time - levels["video"][0][0] > seconds:
            break
    flashes, beeps = (
        np.array([at for (_, before), (at, now) in pairwise(track) if now and not before])
        for track in levels.values()
    )
    delays = [min(beeps - flash, key=abs) for flash in flashes]
    return [delay for delay in delays if abs(delay) < 0.5]  # a beep may be cut off at either end


def read_frames(path):
    with av.open(f"file:{path}") as clip:
        return list(clip.decode(video=0))


def read_times(path):
    return [frame.pts * frame.time_base for frame in read_frames(path)]


def read_rgb(path):
    return [frame.to_ndarray(format="rgb24") for frame in read_frames(path)]


def read_sound(path):
    with av.open(f"file:{path}") as clip:
        return [(p.pts * p.time_base, bytes(p)) for p in clip.demux(audio=0) if p.size]


def gap(ours, theirs):
    """The mean difference, in levels."""
    return np.abs(np.asarray(ours, float) - np.asarray(theirs, float)).mean()


def fill_the_disk_after(frames, monkeypatch, segment_frames=50):
    write = segments.SegmentWriter.write

    def limited(self, frame):
        if self.frames == frames:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(self, frame)

    monkeypatch.setattr(segments.SegmentWriter, "write", limited)
    monkeypatch.setattr(segments, "SEGMENT_FRAMES", segment_frames)


def mutated(content, chance):
    """Cut short, or with one byte changed, most often in the header."""
    place = int(chance.random() ** 3 * len(content))
    if chance.random() < 0.2:
        return content[:place]
    return (
        content[:place] + bytes([content[place] ^ chance.randrange(1, 256)]) + content[place + 1 :]
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]
