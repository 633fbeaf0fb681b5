"""Download and convert a connectome ahead of jobs that are offline. `python -m eval.fetch`."""

from configs.command import Command, launch
from fly.connectome.cache import cache_folder
from fly.runs import Run, say
from fly.runs.settings import GraphSettings


def main(settings: GraphSettings, _run: Run) -> None:
    connectome = settings.connectome.load()
    counts = ", ".join(f"{count:,} {name}" for name, count in connectome.counts().items())
    say(f"{connectome.name} is ready: {counts}. The cache is {cache_folder()}")


COMMAND = Command(GraphSettings, main)

if __name__ == "__main__":
    launch("eval.fetch")
