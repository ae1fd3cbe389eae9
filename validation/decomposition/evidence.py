"""Wu and Moody's Table 1, and the sums of their Figure 3, for the two files of real quotes."""

import nsmm_jax as nj
from validation.common import data_folder

if __name__ == "__main__":
    for name in ("eurusd_2014", "audusd_1997"):
        quotes = nj.read_quotes(data_folder() / f"fx/{name}.csv.gz")
        for method in ("paper", "sharpened"):
            result = nj.decompose(quotes, method=method)
            print(f"\n{name}: {result.headline()}", *result.notes(), sep="\n")
            print(result.independence().round(3).to_string())
            if method == "paper":
                print("As published: signed and unscaled")
                print(result.independence(as_published=True).to_string(float_format="{:.2g}".format))
        print(result.tables()["window_fits"].round(3), result.autocorrelations(), sep="\n")
