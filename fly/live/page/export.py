"""A recording's 3D scene as one HTML file, which plays with no server and no network."""

import functools
import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fly.body import Body
from fly.live.frames import Frame, Subject
from fly.live.page.server import Server
from fly.live.page.stage import Stage

PICTURE_S, MAX_PICTURES = 1 / 30, 900
# Around its first move, a fly is shown with this many pictures in each of these ticks.
SLOW_TICKS, SLOW_PICTURES = (-2, 16), 10
SLOWDOWN = 5  # The rest of a fly's recording is so much slower than life, if it is short enough.

_exporting = threading.Lock()


@functools.cache
def _server() -> Server:
    return Server(None)


def scene_as_html(subject: Subject, frames: Sequence[Frame], focus: int, camera: str | None) -> str:
    with _exporting:
        server = _server()
        server.scene.reset()
        stage = Stage(server, subject)
        stage.aim_camera(camera or stage.camera)
        stage.draw(frames[0], 0, focus, slowly=True)
        below = 0, 0, -0.25 * stage.distance
        label = server.scene.add_label("/caption", "", position=below, anchor="top-center")
        serializer = server.get_scene_serializer()
        for moment in _moments(subject, frames, focus):
            stage.draw(frames[int(moment)], moment % 1, focus, slowly=True)
            label.text = (
                f"{subject.title}, {1000 * moment * subject.tick_s:.0f} ms\n{subject.caveat}"
            )
            serializer.insert_sleep(PICTURE_S)
        serializer.insert_sleep(1)  # The last picture stays, before the file begins again.
        return serializer.as_html()


def _moments(subject: Subject, frames: Sequence[Frame], focus: int) -> NDArray:
    """The time of each picture, in ticks since the first frame."""
    is_a_fly = isinstance(subject.body, Body)
    step = PICTURE_S / subject.tick_s / (SLOWDOWN if is_a_fly else 1)
    moments = np.arange(0, len(frames), max(step, len(frames) / MAX_PICTURES))
    moments = moments[moments < len(frames)]  # Rounding can put the last one at the very end.
    moves = [index for index, frame in enumerate(frames) if frame.values["moved"][focus]]
    if is_a_fly and moves:
        first, last = np.clip(np.add(moves[0], SLOW_TICKS), 0, len(frames))
        slow = np.arange(first * SLOW_PICTURES, last * SLOW_PICTURES) / SLOW_PICTURES
        moments = np.concatenate([moments[moments < first], slow, moments[moments >= last]])
    return moments
