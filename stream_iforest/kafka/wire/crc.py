"""CRC-32C of many spans at once. A library call for each would cost more than a small batch does.

It takes eight bytes a step, with a table for each ("slicing-by-8").
"""

import numpy as np
from numpy.typing import NDArray

from stream_iforest.kernel import kernel
from stream_iforest.records import Bytes, Ints

POLYNOMIAL = 0x82F63B78


def _tables() -> NDArray[np.uint32]:
    """Row k holds the remainder of each byte when k zero bytes follow it."""
    remainders, rows = np.arange(256, dtype=np.uint32), []
    for _ in range(8):
        for _ in range(8):
            remainders = (remainders >> 1) ^ ((remainders & 1) * np.uint32(POLYNOMIAL))
        rows.append(remainders)
    return np.array(rows)


TABLES = _tables()


@kernel
def crc32c(buffer: Bytes, starts: Ints, ends: Ints) -> Ints:
    crcs = np.empty(len(starts), np.int64)
    for span in range(len(starts)):
        data = buffer[starts[span] : ends[span]]
        crc, whole = 0xFFFFFFFF, len(data) // 8
        for step in range(whole):
            following = 0
            for byte in range(8):
                value = data[8 * step + byte] ^ ((crc >> 8 * byte) & 0xFF if byte < 4 else 0)
                following ^= TABLES[7 - byte, value & 0xFF]
            crc = following
        for value in data[8 * whole :]:
            crc = (crc >> 8) ^ TABLES[0, (crc ^ value) & 0xFF]
        crcs[span] = crc ^ 0xFFFFFFFF
    return crcs
