"""What a fly can sense or be hit by: round objects, and a table with food."""

from fly.scene.objects import Point, RoundObject, Scene

__all__ = ["Point", "RoundObject", "Scene"]
