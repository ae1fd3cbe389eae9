"""What tables and figures call the estimates."""

ANNUAL = ("mu", "sigma")
GREEK = {
    **{"mu": "μ", "sigma": "σ", "rho": "ρ", "psi": "ψ", "alpha": "α", "beta": "β", "gamma": "γ"},
    **{"delta": "δ", "epsilon": "ε", "zeta": "ζ", "eta": "η", "theta": "θ"},
}
SPREADS = {
    "spread": "Spread, by trades",
    "spread_weighted": "Spread, by shares",
    "spread_plugin": "Plug-in spread, by trades",
    "spread_plugin_weighted": "Plug-in spread, by shares",
}


def label(name: str) -> str:
    return (GREEK | SPREADS).get(name, name.replace("_", " ").capitalize())
