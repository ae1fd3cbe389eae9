"""BLAS splits a long sum among its threads, so a result's last bit would depend on the number of cores."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which the controller must find loaded)
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)
_lock, _limit, _users = threading.Lock(), ExitStack(), set[object]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of any jobs that overlap is the one to lift it."""
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users.add(user := object())
    try:
        yield
    finally:
        with _lock:
            _users.remove(user)
            if not _users:
                _limit.close()
