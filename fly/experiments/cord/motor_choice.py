"""The setting `motor=`, with which a nerve cord's motor neurons replace the decoders."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Discriminator, Tag

from fly.base.defaults import choice
from fly.body import make_body
from fly.brain import Interventions
from fly.connectome import Connectome
from fly.errors import InputError, model_tag, require_choice
from fly.experiments.cord.cord_decoder import CordMotor, MotorNeurons
from fly.experiments.cord.cord_pilot import CordPilot
from fly.experiments.cord.height_command import HeightCommand
from fly.experiments.cord.twitch import JUNCTION
from fly.experiments.experiment import Experiment, wiring_of
from fly.experiments.foraging.senses import MODALITIES, SenseConfig
from fly.loop import Loop
from fly.motor import Controller, Decoder
from fly.senses import CombinedSenses, Senses

POOLS = "jump", "wing_power", "wing_steering", "leg_motor"  # the roles that it needs
FEEDBACK = "touch", "wing", "haltere"  # the senses of the body's own movement
RULES = (
    "a TTMn spike -> a twitch (its peak and its time are measured) -> a torque on a middle femur",
    "the power pools -> whether the wings beat, and their amplitude (a rule)",
    "the steering pools -> the turn in flight; the leg pools -> speed and turn on foot (rules)",
    "learned policies -> the rest of the stroke and the gait, the cruising speed, the landing once"
    " the power ends, and getting up",
    "legs and wings -> motion (flybody's anatomy, with servos for the other muscles)",
)


@dataclass(frozen=True)
class Decoders:
    """The usual fly, in which thresholds on descending neurons start the pilot's skills."""


MOTORS: dict[str, Any] = {"decoders": Decoders(), "cord": CordMotor()}
AnyMotor = Annotated[
    Annotated[Decoders, Tag("<plain>")] | Annotated[CordMotor, Tag("<named>")],
    Discriminator(model_tag),
]


@dataclass(frozen=True, kw_only=True)
class MotorExperiment(Experiment):
    """An experiment whose fly may be moved by its nerve cord.

    A subclass overrides `usual_decoder` in place of `make_decoder`.
    """

    motor: AnyMotor = choice("decoders", MOTORS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(name := self.motor, str):
            require_choice("motor", name, MOTORS)
            object.__setattr__(self, "motor", MOTORS[name])

    @property
    def cord(self) -> CordMotor | None:
        return self.motor if isinstance(self.motor, CordMotor) else None

    @property
    def cruising_height_cm(self) -> float | None:
        """The height at which the fly starts, if it is in flight."""
        return None

    def usual_decoder(self, connectome: Connectome) -> Decoder:
        return super().make_decoder(connectome)

    def load_graph(self) -> Connectome:
        if self.cord is None:
            return self.whole_graph()
        # The synthetic graph has a made-up cord, for a run with no download.
        made_up = self.connectome.source == "synthetic" and self.connectome.cord is None
        graph = dataclasses.replace(self.connectome, extended=made_up).load()
        if missing := [role for role in POOLS if graph.roles.get(role) is None]:
            raise InputError(
                f"motor=cord needs motor neurons, and {graph.name} has none for the roles"
                f" {', '.join(missing)}. Join a nerve cord to a brain with connectome.cord=FOLDER,"
                f" take connectome=banc or malecns, or set connectome.roles.{missing[0]}."
            )
        return graph.plain() if self.preset.plain else graph

    def interventions(self) -> Interventions:
        junction = [JUNCTION] if self.cord and self.cord.junction else []
        return super().interventions() + Interventions(gap=junction)

    def make_senses(self, connectome: Connectome) -> Senses:
        parts, config = [super().make_senses(connectome)], SenseConfig()
        for kind in map(MODALITIES.__getitem__, FEEDBACK * bool(self.cord and self.cord.feedback)):
            if all(connectome.roles.get(role) is not None for role in kind.roles.values()):
                parts.append(config.modality(kind, connectome, kind.roles))
        if self.cord and (height_cm := self.cruising_height_cm):
            parts.append(HeightCommand.build(connectome, self, self.cord, height_cm))
        return parts[0] if len(parts) == 1 else CombinedSenses.of(*parts)

    def make_decoder(self, connectome: Connectome) -> Decoder:
        if self.cord is None:
            return self.usual_decoder(connectome)
        return MotorNeurons.build(connectome, make_body(self.physics), self.cord)

    def make_controller(self) -> Controller:
        pilot = self.pilot(solids=self.solids(), jump_muscles=bool(self.cord))
        return CordPilot(**vars(pilot)) if self.cord else pilot

    def link_labels(self, loop: Loop) -> dict[str, str]:
        if self.cord is None:
            return super().link_labels(loop)
        parts = getattr(loop.senses, "parts", ())
        felt = [x for x in FEEDBACK if any(isinstance(y, MODALITIES[x]) for y in parts)]
        ours = [f"the body's feedback ({', '.join(felt)}) -> sensory neurons (rules)"] * bool(felt)
        ours += ["giant fiber -> TTMn (a gap junction that we add)"] * self.cord.junction
        wiring = wiring_of(loop, "sensory -> descending -> motor neurons")
        return loop.senses.link_labels() | wiring | dict.fromkeys([*ours, *RULES], "engineered")
