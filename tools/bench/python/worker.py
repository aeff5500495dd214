"""A member of the benchmark's crew (see crew.hpp) that runs the colour-shift task from Python.

{"do": "load", "library", "dir"}            answers {"versions": TEXT}, or {"absent": TEXT}
{"do": "prepare", "way", "width", "height"} readies one of that library's ways to do the task
{"do": "run", "start_ns", "stop_ns"}        as for any contender
"""

from __future__ import annotations

import importlib
import json
import os
import platform
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lane import Lane, TripFactory

HERE = Path(__file__).resolve().parent

Message = dict[str, Any]


class Absent(Exception):
    """Something that a contender needs is not there, so it is skipped."""


def import_packages(names: list[str]) -> str:
    """Returns their versions."""
    versions = [f"Python {platform.python_version()}"]
    for name in names:
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
            raise Absent(f"{sys.executable} has no {name} package; see --python") from None
        version = getattr(module, "__version__", None) or getattr(module, "VERSION_TEXT", "")
        versions.append(f"{name} {version}".strip())
    return ", ".join(versions)


class Worker:
    """Imports nothing optional before "load", so that it can say what is missing."""

    ways: dict[str, TripFactory]
    lane: Lane

    def load(self, request: Message) -> Message:
        library = request["library"]
        versions = import_packages(["numpy", library])
        source = (HERE / "shift_lab.cu").read_text(encoding="utf-8")
        self.ways = importlib.import_module(f"{library}_ways").load(source, request["dir"])
        return {"versions": versions}

    def prepare(self, request: Message) -> Message:
        from lane import Lane

        trip = self.ways[request["way"]]((request["height"], request["width"], 3))
        self.lane = Lane(trip, seed=os.getpid())
        return {"size_bytes": trip.pixels.nbytes}

    def run(self, request: Message) -> Message:
        latencies_ns, end_ns = self.lane.run_between(request["start_ns"], request["stop_ns"])
        return {"latencies_ns": latencies_ns, "end_ns": end_ns, "checked": True}


def serve(worker: object) -> None:
    """Answers each request with the method that it names."""
    # A build tree or a bundle has its own package, which is the one to measure.
    own_packages = HERE.parents[2] / "python"
    if (own_packages / "forkgpu").is_dir():
        sys.path.insert(0, str(own_packages))

    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # What a library prints must not pass for an answer.
        for line in sys.stdin:
            request = json.loads(line)
            try:
                answer = getattr(worker, request["do"])(request)
            except Absent as absent:
                answer = {"absent": str(absent)}
            except Exception as error:
                answer = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(Worker())
