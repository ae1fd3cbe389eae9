"""Coverage of 90% intervals over 1,200 replicates, and the bias of the plug-in spread."""

import nsmm_jax as nj

REPLICATES = 1200

if __name__ == "__main__":
    study = nj.study(REPLICATES, seed=1, days=2, trades_per_day=1500)
    summary = study.summary()
    summary["coverage_z"] = (summary["coverage_90"] - 0.9) / (0.9 * 0.1 / REPLICATES) ** 0.5
    print(study.headline(), study.facts(), summary.to_string(float_format="%.4g"), sep="\n")
    for name in ("spread", "spread_plugin"):
        bias, error = summary.loc[name, ["bias", "bias_mcse"]] / summary.loc[name, "truth"]
        print(f"{name}: a bias of {bias:.2%} ± {error:.2%}")
    stuck = nj.study(100, seed=0, days=1, trades_per_day=1000, price=2.0).summary()
    print("A 2-dollar stock on sixteenths:", stuck["coverage_90"].round(2).to_dict())
