"""The live scenes, each with its class of settings."""

from fly.live.scenes.arena import ArenaScene, ArenaSettings
from fly.live.scenes.chamber import ChamberScene, ChamberSettings
from fly.live.scenes.flight import FlightScene, FlightSettings
from fly.live.scenes.robot import RobotScene, RobotSettings
from fly.live.scenes.scene import LiveScene
from fly.live.scenes.swatter import SwatterScene, SwatterSettings
from fly.live.scenes.table import DaySettings, TableScene
from fly.live.settings import LiveSettings

SCENES: dict[str, tuple[type[LiveSettings], type[LiveScene]]] = {
    "swatter": (SwatterSettings, SwatterScene),
    "flight": (FlightSettings, FlightScene),
    "chamber": (ChamberSettings, ChamberScene),
    "table": (DaySettings, TableScene),
    "arena": (ArenaSettings, ArenaScene),
    "robot": (RobotSettings, RobotScene),
}
