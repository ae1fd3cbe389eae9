"""Files and frames to clean trades, quotes and daily prices.

The readers are imported on first use: fitting a DataFrame needs none of them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
