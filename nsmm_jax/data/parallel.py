"""Work on blocks of rows, spread over a few threads with bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

T = TypeVar("T")
R = TypeVar("R")

# Past this, the one thread that reads the file is the limit.
THREADS = min(os.cpu_count() or 1, 6)
BLOCK = 100_000  # rows whose temporaries stay in the cache


def in_order(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`, a few items ahead. Arrow and NumPy release the GIL, so the threads overlap."""
    with ThreadPoolExecutor(THREADS) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * THREADS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Column:
    """A column that grows in place. Joining blocks at the end would take twice the memory."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self.dtype = np.dtype(np.float64)
        self.labels: dict[str, int] = {}

    def extend(self, block: np.ndarray | pa.DictionaryArray) -> None:
        if isinstance(block, pa.DictionaryArray):
            codes = [
                self.labels.setdefault(label, len(self.labels)) for label in block.dictionary.to_pylist()
            ]
            block = np.array(codes, np.int32).take(block.indices.to_numpy())
        self.dtype = block.dtype
        self.buffer += np.ascontiguousarray(block).view(np.uint8).data

    def array(self) -> np.ndarray:
        return np.frombuffer(self.buffer, self.dtype)

    def finish(self) -> np.ndarray | pd.Categorical:
        if not self.labels:
            return self.array()
        return pd.Categorical.from_codes(self.array(), list(self.labels), validate=False)


def select(frame: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """`frame[kept]`, numbered afresh. Block by block it needs no array of positions, and is twice as fast."""

    def column(name: str) -> np.ndarray | pd.Categorical:
        if not isinstance(frame[name].dtype, np.dtype):
            return frame[name].array[kept]
        whole, selected = frame[name].to_numpy(), Column()
        for start in range(0, len(kept), BLOCK):
            selected.extend(whole[start : start + BLOCK][kept[start : start + BLOCK]])
        return selected.array()

    if kept.all():
        return frame.reset_index(drop=True)
    return pd.DataFrame(dict(zip(frame, in_order(column, frame), strict=True)), copy=False)
