"""libjpeg-turbo's speed at encoding, and how far forkgpu's decoding is from its."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from lane import WrongOutput
from photos import QUALITY, Photo, decode, encode, load_set
from PIL import Image
from threads import median_pace
from worker import Message


def describe_outputs(photos: list[Photo], outputs: list[bytes]) -> str:
    """Checks them too."""
    psnr_db = np.mean([photo.check_thumbnail(output) for photo, output in zip(photos, outputs)])
    return f"{np.mean([len(output) for output in outputs]):.0f} bytes, {psnr_db:.1f} dB"


def pillow_encode(request: Message) -> Message:
    photos = load_set(request["dir"], "1080p")
    pictures = [Image.fromarray(photo.exact_thumbnail()) for photo in photos]
    outputs = describe_outputs(photos, [encode(picture, quality=QUALITY) for picture in pictures])
    turns = itertools.cycle(pictures)
    pace = median_pace([lambda: encode(next(turns), quality=QUALITY)], request["seconds"], request["repeat"])
    latency_us = 1e6 / pace.per_second
    return {
        "latency_us": latency_us,
        "cpu_us": pace.cpu_us_each,
        "summary": f"1 thread: {latency_us:.0f} us, {pace.cpu_us_each:.0f} us of CPU; {outputs}",
    }


def accuracy(request: Message) -> Message:
    from forkgpu import image

    def compare(photo: Photo) -> tuple[int, float]:
        ours, theirs = image.open(photo.jpeg).to_array(), decode(photo.jpeg)
        if ours.shape != theirs.shape:
            raise WrongOutput(f"the decoded picture is {ours.shape}, not {theirs.shape}")
        difference = np.maximum(ours, theirs) - np.minimum(ours, theirs)
        return int(difference.max()), float(difference.mean())

    levels = {}
    with ThreadPoolExecutor(4) as pool:
        for name in request["sets"]:
            largest, means = zip(*pool.map(compare, load_set(request["dir"], name)))
            kind = "4:2:0" if name == "1080p" else name
            levels[kind] = {"largest": max(largest), "mean": sum(means) / len(means)}
    parts = (f"{kind} {found['largest']} ({found['mean']:.3f})" for kind, found in levels.items())
    return {"levels": levels, "summary": "largest (mean) difference in levels: " + ", ".join(parts)}
