"""What a fly can sense or be hit by: round objects, a backdrop, solids, and a table with food."""

from fly.scene.backdrops import Backdrop, Drum, Room
from fly.scene.furnished import Furnished
from fly.scene.objects import Point, RoundObject, Scene

__all__ = ["Backdrop", "Drum", "Furnished", "Point", "Room", "RoundObject", "Scene"]
