"""Cutting a series into windows, and joining their results without seams."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from nsmm_jax.runtime.errors import InputError
from nsmm_jax.runtime.precision import accelerator
from nsmm_jax.runtime.threads import map_batches

LEAST_TICKS = 32
TICKS_PER_BATCH = 20_000
# A window's span is longer than the window by this fraction, over which one window fades into the next.
OVERLAP = 1 / 8


def batched(function: Callable) -> Callable:
    """Compile a function of one window for a batch: `batched(f)(arrays of windows, *shared arguments)`.

    An accelerator takes the windows in step. A CPU takes them in turn, so that each stays in the cache
    and none waits for the slowest to converge.
    """

    @jax.jit
    def run(windows: tuple, *shared: Any) -> Any:
        in_step = len(windows[0]) if accelerator() else None
        return jax.lax.map(lambda window: function(*window, *shared), windows, batch_size=in_step)

    return run


@dataclass(frozen=True)
class Windows:
    """Window k learns from the ticks starts[k] to ends[k], and gives results for a span from serves[k]."""

    size: int
    overlap: int
    starts: np.ndarray
    ends: np.ndarray
    serves: np.ndarray
    takeovers: np.ndarray  # the tick at which each window starts to fade in
    ticks: int

    @classmethod
    def centred(cls, ticks: int, size: int) -> "Windows":
        """Windows side by side, each with a margin on both sides, so that no tick relies on an edge."""
        overlap = int(size * OVERLAP)
        takeovers = np.maximum(np.arange(0, ticks, size) - overlap // 2, 0)
        starts = np.minimum(takeovers, max(ticks - size - overlap, 0))
        return cls(
            size, overlap, starts, np.minimum(starts + size + overlap, ticks), starts, takeovers, ticks
        )

    @classmethod
    def trailing(cls, ticks: int, size: int) -> "Windows":
        """Each window serves the ticks that follow it. The first knows one tick, and the next few double."""
        if ticks <= LEAST_TICKS:
            raise InputError(f"The causal mode starts after {LEAST_TICKS} ticks: give a longer period.")
        overlap = int(size * OVERLAP)
        doubling = LEAST_TICKS * 2 ** np.arange(size.bit_length())
        ends = np.concatenate([doubling[doubling < min(size, ticks)], np.arange(size, ticks, size)])
        serves, ends = np.append(0, ends), np.append(1, ends)
        return cls(size, overlap, np.maximum(ends - size - overlap, 0), ends, serves, serves, ticks)

    @property
    def span(self) -> int:
        return self.size + self.overlap

    def lessons(self, series: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """What the chosen windows learn from: (..., ticks) as (windows, ..., span)."""
        return np.stack([self._mirrored(series[..., self.starts[k] : self.ends[k]]) for k in chosen])

    def served(self, series: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """What the chosen windows give results for, in the same shape."""
        return np.stack(
            [self._mirrored(series[..., self.serves[k] : self.serves[k] + self.span]) for k in chosen]
        )

    def _mirrored(self, part: np.ndarray) -> np.ndarray:
        length = part.shape[-1]
        if length == self.span:
            return part
        return part[..., np.pad(np.arange(length), (0, self.span - length), "symmetric")]

    def map(self, function: Callable[[np.ndarray], Any], label: str | None) -> Any:
        """Call `function` on batches of window numbers, all of one length, and stack what it returns."""
        count, batch = len(self.starts), max(TICKS_PER_BATCH * (16 if accelerator() else 1) // self.span, 1)

        def run(first: int) -> Any:
            return jax.tree.map(np.asarray, function(np.minimum(np.arange(first, first + batch), count - 1)))

        batches = map_batches(run, range(0, count, batch), label)
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *batches)

    def join(self, results: np.ndarray, fade: bool = True) -> np.ndarray:
        """(windows, ..., span) as (..., ticks). Without `fade`, each window takes over half-way."""
        ramp = np.sin(np.pi / 2 * (np.arange(self.overlap) + 0.5) / self.overlap) ** 2
        ramp = ramp if fade else ramp.round()
        joined = np.zeros((*results.shape[1:-1], self.ticks + self.span), results.dtype)
        joined[..., : self.span] = results[0]
        for result, first, takeover in zip(results[1:], self.serves[1:], self.takeovers[1:], strict=True):
            new, old = result[..., takeover - first :], joined[..., takeover : first + self.span]
            shared = min(self.overlap, new.shape[-1])
            old[..., :shared] += ramp[:shared] * (new[..., :shared] - old[..., :shared])
            old[..., shared:] = new[..., shared:]
        return joined[..., : self.ticks]
