"""A member of the benchmark's crew (see crew.hpp) for the image cases.

{"do": "load", "packages", "dir", "workers"} answers {"versions": TEXT}
{"do": "photos", "source", "sets"}           writes those sets of files into "dir", and describes each
{"do": "prepare", "way", "set"}              readies one of thumbnail_ways.py
{"do": "run", "start_ns", "stop_ns"}         as for any contender
{"do": "quality"}                            answers {"least_psnr_db"}, of all outputs since "prepare"
{"do": "measure", "module", "function", ...} answers with what that function makes of the request
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING

from worker import Message, import_packages, serve

if TYPE_CHECKING:
    from thumbnail_ways import ThumbnailLane


class ImageWorker:
    folder: str
    lane: ThumbnailLane

    def load(self, request: Message) -> Message:
        self.folder, packages = request["dir"], request["packages"].split()
        if request["workers"] > 1:
            os.environ["VIPS_CONCURRENCY"] = "1"  # The workers fill the cores already.
        versions = import_packages(["numpy", "PIL", *packages])
        if "forkgpu" in packages:
            importlib.import_module("forkgpu").configure(dir=self.folder, device="auto")
        if "pyvips" in packages:
            versions += ", libvips {}.{}.{}".format(*map(importlib.import_module("pyvips").version, range(3)))
        return {"versions": versions}

    def photos(self, request: Message) -> Message:
        from photos import make_sets

        return make_sets(request["source"], self.folder, request["sets"])

    def prepare(self, request: Message) -> Message:
        from photos import load_set
        from thumbnail_ways import WAYS, ThumbnailLane

        self.lane = ThumbnailLane(WAYS[request["way"]](), load_set(self.folder, request["set"]))
        return {}

    def run(self, request: Message) -> Message:
        latencies_ns, end_ns = self.lane.run_between(request["start_ns"], request["stop_ns"])
        return {"latencies_ns": latencies_ns, "end_ns": end_ns, "checked": True}

    def quality(self, _request: Message) -> Message:
        return {"least_psnr_db": self.lane.least_psnr_db}

    def measure(self, request: Message) -> Message:
        function = getattr(importlib.import_module(request["module"]), request["function"])
        answer: Message = function({**request, "dir": self.folder})
        return answer


if __name__ == "__main__":
    serve(ImageWorker())
