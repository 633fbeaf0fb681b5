"""The frames of a trace's video: the fly close up, and beside it what it sees and what fires."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from xarray import Dataset

from fly import clock
from fly.base.text import literal
from fly.body import JOINTS, Solids
from fly.body.proboscis import extensions_in
from fly.body.state import heading_of, rotation_matrix
from fly.motor.wingbeat import FOLDED_RAD
from fly.viz import props
from fly.viz.anatomy import Anatomy, blur_steps
from fly.viz.camera import Camera
from fly.viz.eye_view import EyeView
from fly.viz.mesh import Mesh, joined

SPAN_CM, TILE_CM, ELEVATION_RAD = 0.95, 0.2, 0.38
LEAD_MS = 12  # By default a video starts this long before the first move.
MAX_RASTER_ROWS = 12
LINE_STYLES = "-", ":", "--", "-."
SIDE_COLOURS = {"left": "C0", "right": "C1"}


def first_move_ms(trace: Dataset) -> float:
    """The time of the decoder's first move, or the middle of the trace if it makes none.

    For a trace without a decoder, it is the time at which the wings first open or fold.
    """
    if "moves" in trace:
        moved = np.flatnonzero(trace["moves"].values)
        return clock.TICK_MS * (moved[0] if moved.size else trace.sizes["tick_us"] / 2)
    yaw_rad = trace["angles_rad"].values[:, JOINTS.index("wing_yaw_left")]
    beating = (FOLDED_RAD[0] - yaw_rad.reshape(-1, clock.STEPS_PER_TICK)).max(axis=1) > 0.5
    return clock.TICK_MS * int(np.argmax(beating != beating[0]))


class Film:
    """Draws the video of a trace, with one frame for each of the given `steps`."""

    def __init__(self, trace: Dataset, steps: NDArray, width: int, title: str, foot: str) -> None:
        self._trace, self._steps, self._anatomy = trace, steps, Anatomy()
        self._solids = Solids.from_json(trace.attrs.get("solids", "{}"))
        self._path_cm = trace["position_cm"].values
        # The camera follows the mean position over a wingbeat, so the body's shaking shows.
        self._aims_cm = scipy.ndimage.uniform_filter1d(self._path_cm, clock.STEPS_PER_TICK, axis=0)
        self._heading_rad = float(heading_of(rotation_matrix(trace["attitude"].values[steps[0]])))
        self._figure = Figure((9.6, 5.4), width / 9.6)
        self._figure.text(0.01, 0.965, literal(title), fontsize=10)
        self._figure.text(0.01, 0.012, literal(foot), fontsize=7, color="0.35")
        self._close = close = self._figure.add_axes((0.01, 0.05, 0.58, 0.89))
        close.set(xticks=[], yticks=[], frame_on=False)
        self._clock = close.text(0.02, 0.955, "", transform=close.transAxes, animated=True)
        self._view = (
            EyeView(trace, self._figure, (0.6, 0.63, 0.39, 0.27)) if "light" in trace else None
        )
        self._cursors = [x.axvline(0, color="k", lw=1, animated=True) for x in self._panels()]

    def frames(self) -> Iterator[Image.Image]:
        canvas = FigureCanvasAgg(self._figure)
        canvas.draw()
        still = canvas.copy_from_bbox(self._figure.bbox)
        left, bottom, width, height = (int(x) for x in self._close.bbox.bounds)
        for step in self._steps:
            canvas.restore_region(still)
            view = self._close_up(step, (width, height))
            if "object_cm" in self._trace or self._solids:
                draw = self._overview if "object_cm" in self._trace else self._map
                inset = draw(step, (width * 2 // 5, height * 3 // 10))
                view.paste(inset, (width - inset.width, height - inset.height))
            pixels = np.asarray(canvas.buffer_rgba())
            pixels[-bottom - height : -bottom, left : left + width, :3] = view
            self._clock.set_text(f"{step * clock.STEP_MS:.1f} ms")
            for cursor in self._cursors:
                cursor.set_xdata([step * clock.STEP_MS] * 2)
            seen = [self._view.at(step // clock.STEPS_PER_TICK)] if self._view else []
            for artist in (self._clock, *self._cursors, *seen):
                self._figure.draw_artist(artist)
            yield Image.fromarray(pixels[..., :3].copy())

    def _close_up(self, step: int, size: tuple[int, int]) -> Image.Image:
        aim_cm = self._aims_cm[step] - [0, 0, 0.08]
        # It is drawn at twice the size and then averaged, for smooth edges.
        fine = 2 * size[0], 2 * size[1]
        camera = Camera(aim_cm, self._heading_rad + 1.1, ELEVATION_RAD, SPAN_CM, fine)
        return as_image(camera.picture(self._fly_and_food(step), TILE_CM)).reduce(2)

    def _fly_and_food(self, step: int) -> Mesh:
        trace, tick, span = self._trace, step // clock.STEPS_PER_TICK, np.ptp(self._steps[:2])
        angles_rad = trace["angles_rad"].values.take(step + blur_steps(span), axis=0, mode="clip")
        extension = 0 if (mouth := extensions_in(trace)) is None else mouth.values[tick]
        pose = self._path_cm[step], trace["attitude"].values[step], angles_rad, extension
        drops = [
            props.drop(bool(bitter)).placed(np.array([x, y, 0]), None, props.drop_scale(*size))
            for x, y, bitter, *size in (trace["foods"].values[tick] if "foods" in trace else ())
        ]
        return joined(*drops, self._anatomy.posed(*pose))

    def _overview(self, step: int, size: tuple[int, int]) -> Image.Image:
        """The object, and the fly as a dot with its path, in a view that holds both throughout."""
        trace, centres_cm = self._trace, self._trace["object_cm"].values
        ticks, radius_cm = np.arange(len(centres_cm)), trace.attrs["object_radius_cm"]
        shown = np.array([self._steps[0], self._steps[-1], step])
        centres = [np.interp(shown / clock.STEPS_PER_TICK, ticks, x) for x in centres_cm.T]
        first_cm, last_cm, centre_cm = np.transpose(centres)
        points = np.array([first_cm, last_cm, *self._path_cm[shown[:2]]])
        away = first_cm - points[2]
        middle_cm = (points.min(axis=0) + points.max(axis=0)) / 2
        view = middle_cm, np.arctan2(away[1], away[0]) + 2.5, 0.3
        across, down = 2 * np.abs(Camera(*view, 1, (1, 1)).pixels(points) - 0.5).max(axis=0)
        span_cm = max(across + 3 * radius_cm, (down + 3 * radius_cm) * size[0] / size[1])
        camera = Camera(*view, span_cm, (2 * size[0], 2 * size[1]))
        is_disc, way = trace.attrs["object"] == "disc", centres_cm[-1] - centres_cm[0]
        return self._inset(camera, props.threat(centre_cm, radius_cm, way, is_disc), step)

    def _map(self, step: int, size: tuple[int, int]) -> Image.Image:
        """The fly's path among the walls and obstacles, from above."""
        rims_cm = [np.abs(x.at_cm) + x.radius_cm for x in self._solids.obstacles]
        reached_cm = np.abs(self._path_cm[:, :2]).max(axis=0)
        x, y = np.max([*rims_cm, reached_cm, self._solids.half_size_cm or (0, 0)], axis=0)
        span_cm, fine = 2.2 * max(x, y * size[0] / size[1]), (2 * size[0], 2 * size[1])
        return self._inset(Camera(np.zeros(3), -np.pi / 2, np.pi / 2, span_cm, fine), None, step)

    def _inset(self, camera: Camera, threat: Mesh | None, step: int) -> Image.Image:
        parts = props.obstacles(self._solids) + props.skirting(self._solids)
        image = as_image(camera.picture(joined(*parts, *filter(None, [threat])), 5.0))
        pen, trail = ImageDraw.Draw(image), camera.pixels(self._path_cm[: step + 1][::-10])
        pen.line([*map(tuple, trail)], "firebrick", 2)
        pen.circle(tuple(trail[0]), 5, "firebrick")
        pen.rectangle([0, 0, image.width - 1, image.height - 1], outline="grey", width=2)
        return image.reduce(2)

    def _panels(self) -> list[Any]:
        """Draw the three plots beside the fly. Those of a brain begin a while before the frames."""
        grid = {"left": 0.69, "right": 0.985, "top": 0.9, "bottom": 0.12, "hspace": 0.42}
        grid |= {"top": 0.555, "hspace": 0.5} if self._view else {}
        panels = self._figure.subplots(3, sharex=True, gridspec_kw=grid)
        (_draw_brain if "rates_hz" in self._trace else _draw_body)(self._trace, *panels)
        first_ms, last_ms = clock.STEP_MS * self._steps[[0, -1]]
        earlier_ms = (last_ms - first_ms) * ("rates_hz" in self._trace)
        panels[-1].set_xlim(max(first_ms - earlier_ms, 0), last_ms + clock.STEP_MS)
        panels[-1].set_xlabel("Time (ms)", fontsize=8, labelpad=1)
        for axes in panels:
            axes.tick_params(labelsize=7)
            axes.title.set_fontsize(8.5)
        if self._view and (rows := len(panels[1].get_yticks())) > 8:
            panels[1].tick_params("y", labelsize=48 / rows)
        return [*panels]


def as_image(picture: NDArray) -> Image.Image:
    return Image.fromarray((255 * picture).astype(np.uint8))


def _draw_brain(trace: Dataset, eye: Any, raster: Any, readout: Any) -> None:
    columns = 2 if "light" in trace else 1  # The plots are then low.
    # Input holds through its tick, and a rate is read at the tick's end.
    for axes, name, late_ms in [(eye, "input_hz", 0), (readout, "rates_hz", clock.TICK_MS)]:
        times_ms, values = trace["tick_us"].values / 1000 + late_ms, trace[name]
        if "driven_side" in trace and values.dims[-1] == "driven":
            for side, colour in SIDE_COLOURS.items():
                own = values.values[:, trace["driven_side"].values == side]
                mean = own.sum(axis=1) / max(own.shape[1], 1)
                axes.step(times_ms, mean, colour, where="post", label=f"{side}, mean")
        elif values.dims[-1] != "side" or values.ndim != 3:
            axes.step(times_ms, values.mean(values.dims[1:]), "k", where="post", label="mean")
        else:
            kinds, peaks = trace[values.dims[1]].values, values.values.max(axis=(0, 2))
            busiest = np.sort(np.argsort(-peaks, stable=True)[: len(LINE_STYLES)])
            for index, style in zip(busiest, LINE_STYLES, strict=False):
                for side, colour in SIDE_COLOURS.items():
                    label = f"{side} {kinds[index]}"
                    look = {"where": "post", "color": colour, "label": label, "lw": 1.2}
                    axes.step(times_ms, values[:, index].sel(side=side), style, **look)
        if axes.lines:
            axes.set_ylim(top=axes.get_ylim()[1] * (1.6 if columns > 1 else 1))
            axes.legend(
                fontsize=6, loc="upper left", frameon=False, labelspacing=0.15, ncols=columns
            )

    # If the readout has too many cells to show, those of the rarest types come first.
    cells = trace.sel(neuron_id=trace["in_readout"])
    _, kinds, counts = np.unique(cells["neuron_type"], return_inverse=True, return_counts=True)
    cells = cells.isel(neuron_id=np.argsort(counts[kinds], kind="stable")[:MAX_RASTER_ROWS])
    cells = cells.sortby(["neuron_side", "neuron_type"])
    sides = cells["neuron_side"].values
    for row, (neuron, side) in enumerate(zip(cells["neuron_id"].values, sides, strict=True)):
        times_ms = trace["spike_time_us"].values[trace["spike_neuron_id"].values == neuron] / 1000
        raster.vlines(times_ms, row - 0.4, row + 0.4, SIDE_COLOURS[side], lw=0.8)
    labels = zip(cells["neuron_type"].values, sides, strict=True)
    names = [f"{kind} {side[0].upper()}" for kind, side in labels]
    raster.set_yticks(range(len(names)), [*map(literal, names)])
    raster.set(title="Spikes of the readout neurons", ylim=(len(names) - 0.4, -0.6))
    eye.set_title("The senses' input (Hz)")
    readout.set_title("The readout (Hz)")


def _draw_body(trace: Dataset, height: Any, wing: Any, lift: Any) -> None:
    time_ms = trace["time_us"].values / 1000
    height.plot(time_ms, trace["position_cm"].sel(axis="z"), "C2")
    for side, colour in SIDE_COLOURS.items():
        stroke_deg = np.degrees(trace["angles_rad"].sel(joint=f"wing_yaw_{side}"))
        wing.plot(time_ms, stroke_deg, colour, lw=1)
    force = trace["air_force_weights"].sel(axis="z").values
    lift.plot(time_ms, scipy.ndimage.uniform_filter1d(force, clock.STEPS_PER_TICK), "C2")
    height.set_title("Height (cm)")
    wing.set_title("Stroke angle, left and right (deg)")
    lift.set_title("Lift over a wingbeat (body weights)")
