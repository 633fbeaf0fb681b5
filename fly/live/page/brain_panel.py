"""The panel beside the body that shows the brain, and the evidence for each link."""

import numpy as np
import viser
from numpy.typing import NDArray

from fly.connectome.positions import positions_of
from fly.live.frames import Circuit, Source
from fly.live.page.pictures import BrainMap, EyePicture
from fly.live.page.plots import WIDTH, Plots, Window
from fly.live.page.style import html

MOST_ACTIVE = 12


class BrainPanel:
    def __init__(self, gui: viser.GuiApi, source: Source, circuit: Circuit) -> None:
        self._source, self._circuit, subject = source, circuit, source.subject
        self.plots, first = Plots(circuit, subject.tick_steps), source.frames[0]
        self._eye = (
            EyePicture() if "object" in first.values or first.firing.light is not None else None
        )
        positions = positions_of(circuit.graph)
        self._map = None if positions is None else BrainMap(positions)
        types = circuit.graph.annotation("type").astype(str)
        self._types, self._type_of, self._cells = np.unique(
            types, return_inverse=True, return_counts=True
        )

        panel, blank = gui.add_panel(), np.full((2, WIDTH, 3), 255, np.uint8)
        with panel.add_tab("Brain"):
            if self._eye:
                gui.add_html(html("eye_caption", first.firing.light is not None))
                self._seen = gui.add_image(blank, format="jpeg", jpeg_quality=90)
            self._signals = gui.add_html("")
        if circuit.recorded:
            with panel.add_tab("Activity"):
                self._ranking = gui.add_html("")
                gui.add_html(html("map_caption", self._map is not None))
                if self._map:
                    self._space = gui.add_image(blank, format="jpeg", jpeg_quality=90)
        with panel.add_tab("Evidence"):
            self.evidence = gui.add_html("")
        panel.dock_right()
        panel.set_width(WIDTH + 26)

    def draw(self, window: Window, span_s: float, with_activity: bool) -> None:
        self._signals.content = self.plots.drawn(window, self._source.probes, span_s)
        if self._eye and window.own:
            picture = self._eye.of(window.own[-1], self._source.focus)
            if not np.array_equal(picture, self._seen.image):
                self._seen.image = picture
        if with_activity and self._circuit.recorded:
            self._draw_activity(window, span_s)

    def _draw_activity(self, window: Window, span_s: float) -> None:
        subject = self._source.subject
        neurons, _, activity = window.firing(subject.tick_steps)
        length = max(len(window.own), 1) * (subject.tick_s if self._circuit.spiking else 1)
        rates = np.bincount(neurons, activity, self._circuit.graph.size) / length
        self._ranking.content = html(
            "ranking", self._most_active(rates), span_s, self._circuit.spiking
        )
        if self._map:
            self._space.image = self._map.of(rates)

    def _most_active(self, rates: NDArray) -> list[tuple[str, int, int, float]]:
        """The types of the highest mean rates, each with its counts of active and all cells."""
        active = np.flatnonzero(rates > 0)
        types, size = self._type_of[active], len(self._types)
        means = np.bincount(types, rates[active], size) / self._cells
        counts, best = np.bincount(types, minlength=size), np.argsort(-means)[:MOST_ACTIVE]
        return [
            (self._types[x] or "no type", counts[x], self._cells[x], means[x])
            for x in best
            if means[x]
        ]
