"""The attributes, methods and argument names that today's classes had in release 6347335.

Each function here is called with its module, once that has been imported.
"""

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any

from fly.errors import distinct

_ARGUMENTS = {"reflex": "decoder", "census": "record_all"}


def _alias(kind: type, **names: str) -> None:
    for old, new in names.items():
        setattr(kind, old, property(operator.attrgetter(new)))


def _parts() -> Any:
    return importlib.import_module("fly.compat.parts")


def _loop(module: Any) -> None:
    loop = module.Loop
    build, replace = loop.build, loop.replace

    def today(arguments: dict[str, Any], **more: str) -> dict[str, Any]:
        names = {(_ARGUMENTS | more).get(name, name): x for name, x in arguments.items()}
        return {name: as_decoder(x) for name, x in names.items()}

    @functools.wraps(build)
    def build_as_before(*arguments: Any, **named: Any) -> Any:
        return build(*map(as_decoder, arguments), **today(named))

    def replace_as_before(self: Any, **changes: Any) -> Any:
        return replace(self, **today(changes, pilot="controller"))

    loop.build, loop.replace = staticmethod(build_as_before), replace_as_before
    loop.assemble = staticmethod(lambda *x, **named: _parts().assemble(*x, **named))
    loop.live = lambda *arguments, **named: _parts().live(*arguments, **named)
    loop.reflex = property(lambda self: getattr(self.decoder, "reflex", self.decoder))
    loop.pilot = property(lambda self: getattr(self.controller, "mover", self.controller))
    _alias(loop, census="record_all", treatments="variants.compiled", treatment="interventions")
    _alias(loop, think="step_brain", input_shape="senses.input_shape")


def as_decoder(value: Any) -> Any:
    """A reflex has a `react` of its own, and a decoder has at most the one given to it here."""
    is_reflex = getattr(type(value), "react", _react) is not _react
    return _parts().ReflexDecoder(value.readout, value) if is_reflex else value


def _react(self: Any, memory: Any, rates_hz: Any, felt: Any, intent: Any, steering: Any) -> Any:
    return self.replace(steering=steering).decode(memory, rates_hz, felt, intent)


def _require_distinct(self: Any, *names: str) -> None:
    for name in names:
        distinct(name, operator.attrgetter(name)(self))


def _figure_as_a_function(module: Any) -> None:
    module.figure = functools.partial(module.Settings.figure, None)


_SKILL_TESTS = "takeoff", "flight", "landing", "walking", "righting", "lifecycle"
PATCHES: dict[str, Callable[[Any], None]] = {
    **{f"eval.{name}": _figure_as_a_function for name in _SKILL_TESTS},
    "fly.body.state": lambda module: _alias(module.Motion, struck="body_contact"),
    "fly.connectome.input_table": lambda module: _alias(module.InputTable, table="arrow"),
    "fly.loop.loop": _loop,
    "fly.loop.state": lambda module: _alias(
        module.FlyState, pilot="controller", reflex="decoder", tape="recorded_input"
    ),
    "fly.motor.decoder": lambda module: setattr(module.Decoder, "react", _react),
    "fly.motor.direct": lambda module: setattr(module.Direct, "of", module.Direct),
    "fly.motor.feedback": lambda module: _alias(module.Feedback, struck="body_contact"),
    "fly.motor.pilot": lambda module: _alias(module.PilotState, felt="motor.sensed"),
    "fly.motor.readout": lambda module: _alias(module.Readout, shares="weights"),
    "fly.runs.settings": lambda module: setattr(
        module.RunSettings, "require_distinct", _require_distinct
    ),
}
