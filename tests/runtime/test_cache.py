import os
import subprocess
import sys


def test_code_is_kept_even_if_something_was_compiled_before(tmp_path):
    program = (
        "import jax, nsmm_jax as nj; jax.jit(lambda x: x + 1)(1); "
        f"nj.keep_compiled_code({str(tmp_path)!r}); jax.jit(lambda x: x * 3)(1)"
    )
    plain = {name: text for name, text in os.environ.items() if not name.startswith("JAX_")}
    subprocess.run([sys.executable, "-c", program], check=True, env=plain)
    assert len(list(tmp_path.glob("*-cache"))) == 1
