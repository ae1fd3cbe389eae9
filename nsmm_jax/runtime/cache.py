"""Compiled code, kept on disk from one process to the next."""

import os

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


def keep_compiled_code(folder: str | os.PathLike[str] | None = None) -> None:
    """Keep what JAX compiles from now on, so that later processes need not compile it again.

    This sets JAX's cache for the whole process. The `nsmm` command always does so.

    Args:
        folder: By default the one that JAX has been given, or else `nsmm_jax` in your cache folder.
            Whoever can write there can run code as you.
    """
    folder = folder or jax.config.jax_compilation_cache_dir  # type: ignore[attr-defined]
    folder = os.path.expanduser(folder or platformdirs.user_cache_dir("nsmm_jax"))
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    compilation_cache.reset_cache()  # JAX looks at these settings only at its first compilation
