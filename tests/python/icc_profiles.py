"""ICC profiles of each kind, written from their numbers."""

import struct

import numpy as np

D50 = (0.9642, 1.0, 0.8249)


def _fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def _xyz(*numbers):
    return b"XYZ \0\0\0\0" + _fixed(*numbers)


def _gamma(power):
    return b"curv\0\0\0\0" + struct.pack(">IH", 1, round(power * 256))


def _profile(kind, space, connection, tags):
    tags = {b"wtpt": _xyz(*D50), **tags}
    table, data = struct.pack(">I", len(tags)), b""
    start = 128 + 4 + 12 * len(tags)
    for name, value in tags.items():
        table += name + struct.pack(">II", start + len(data), len(value))
        data += value + b"\0" * (-len(value) % 4)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", start + len(data), 0x02400000, kind, space, connection, b"acsp"
    )
    return (header + _fixed(*D50)).ljust(128, b"\0") + table + data


def _matrix_profile(curve, *primaries):
    tags = {colour + b"XYZ": _xyz(*xyz) for colour, xyz in zip((b"r", b"g", b"b"), primaries)}
    return _profile(b"mntr", b"RGB ", b"XYZ ", {**tags, b"rTRC": curve, b"gTRC": curve, b"bTRC": curve})


def _table_profile(kind, space, lab_of):
    """A table with only the corners of the cube. `lab_of` takes each channel as 0 or 1."""
    count = len(space.strip())
    corners = [lab_of(*corner) for corner in np.ndindex(*[2] * count)]
    grid = bytes(round(level) for light, a, b in corners for level in (2.55 * light, a + 128, b + 128))
    straight = bytes(range(256))
    table = b"mft1\0\0\0\0" + bytes([count, 3, 2, 0]) + _fixed(1, 0, 0, 0, 1, 0, 0, 0, 1)
    return _profile(kind, space, b"Lab ", {b"A2B0": table + straight * count + grid + straight * 3})


_LEVELS = np.linspace(0, 1, 1024)
_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_SRGB_CURVE = b"curv\0\0\0\0" + struct.pack(">I", 1024) + np.round(_LIGHT * 65535).astype(">u2").tobytes()

CAMERA_SRGB = _matrix_profile(
    _SRGB_CURVE, (0.43607, 0.22249, 0.01392), (0.38515, 0.71687, 0.09708), (0.14307, 0.06061, 0.71410)
)
DISPLAY_P3 = _matrix_profile(
    _SRGB_CURVE, (0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407)
)
ADOBE_RGB = _matrix_profile(
    _gamma(2.2), (0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457)
)
GREY_GAMMA_1_8 = _profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": _gamma(1.8)})
SCANNER = _table_profile(
    b"scnr", b"RGB ", lambda r, g, b: (30 * r + 55 * g + 15 * b, 40 * (r - g), 20 * (r + g) - 40 * b)
)
PRESS = _table_profile(
    b"prtr",
    b"CMYK",
    lambda c, m, y, k: (
        (10, 0, 0) if k else (100 - 30 * c - 35 * m - 10 * y, 30 * (m - c), 50 * y - 25 * (c + m))
    ),
)
