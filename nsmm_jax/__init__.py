"""A stock's value, volatility and trading costs from trade prices alone.

The public names are listed in `__init__.pyi` and imported on first use, so that importing the
package is instant and changes no setting of JAX, NumPy or Matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
