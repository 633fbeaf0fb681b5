"""Counting what a GPU would do, from the text of a program that XLA has compiled for it."""

import math
import re
from typing import NamedTuple

from fly.brain.pooling import FURTHER_PASSES

# These only name or regroup buffers. Any other instruction of a scheduled program launches a
# kernel.
_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all"}
_FREE |= {"add-dependency", "opt-barrier", "async-done", "copy-done", "fusion-done"}
_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%\S+ = (.+?) ([a-z-]+)\((.*)$", re.MULTILINE)
_ARRAY = re.compile(r"[a-z]+(\d*)\[([\d,]*)\]")


class Cost(NamedTuple):
    """A lower bound on a program's cost. Work of data-dependent length counts as one pass."""

    launches: int = 0
    round_trips: int = 0  # how often the host waits for the condition of a loop or a branch
    refilled_bytes: int = 0  # the size of the largest buffer that is copied or filled inside a loop

    def then(self, other: "Cost", times: int = 1) -> "Cost":
        return Cost(
            self.launches + times * other.launches,
            self.round_trips + times * other.round_trips,
            max(self.refilled_bytes, other.refilled_bytes),
        )


def cost_of(text: str) -> Cost:
    found = _COMPUTATION.findall(text)
    computations = {name: _INSTRUCTION.findall(body) for _, name, body in found}

    def of_computation(name: str, looped: bool) -> Cost:
        total = Cost()
        for shape, operation, rest in computations[name]:
            total = total.then(of_instruction(shape, operation, rest, looped))
        return total

    def of_instruction(shape: str, operation: str, rest: str, looped: bool) -> Cost:
        called = [x for x in re.findall(r"%([\w.-]+)", rest) if x in computations]
        if operation == "while":
            condition, body = (of_computation(x, True) for x in called)
            if known := re.search(r'"known_trip_count":\{"n":"(\d+)"', rest):
                return Cost().then(body, int(known[1]))
            rounds = 0 if f'{FURTHER_PASSES}/while"' in rest else 1
            return Cost().then(body, rounds).then(condition.then(Cost(round_trips=1)), rounds + 1)
        if operation == "conditional":
            return max(of_computation(x, looped) for x in called).then(Cost(round_trips=1))
        if operation == "call":
            return of_computation(called[0], looped)
        last = computations[called[0]][-1][1] if operation == "fusion" else operation
        refills = looped and last in ("copy", "broadcast")
        return Cost(operation not in _FREE, 0, _bytes(shape) if refills else 0)

    return of_computation(next(name for entry, name, _ in found if entry), False)


def _bytes(shape: str) -> int:
    arrays = _ARRAY.findall(shape)
    sizes = [math.prod(map(int, re.findall(r"\d+", axes))) for _, axes in arrays]
    return sum(int(bits or 8) // 8 * size for (bits, _), size in zip(arrays, sizes, strict=True))
