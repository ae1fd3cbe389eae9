"""Learn the midpoint's law from the quoted tapes, and score it on tapes that it was not learnt from.

    NSMM_DATA=... python -m validation.book.learn [--write]

It prints the tables of docs/book.md, in about ten minutes of one core. `--write` replaces the package's
numbers, which is needed after any change to the clues, the law of trades or its fit. Scores are those of
the scoreboard beside the tapes, for `fit` with its defaults.
"""

import argparse
import importlib.util
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from nsmm_jax.fitting.book.errors import mean_of
from nsmm_jax.models.book import midpoint, reader
from validation.book.lessons import all_lessons, weights
from validation.book.network import Learner
from validation.book.tapes import FAMILIES, QUOTED

COLUMNS = ["spread", "covers", "width", "tenths", "sigma", "sigma_bias", "value"]
LEAST_DOUBT = 0.04  # about the error on the longest one-tick tapes: a longer one would not remove it


def with_hindsight(numbers, lessons):
    """Add the smoother's slopes, by least squares in filtered sds, and the variance that it leaves."""
    terms, misses = [], []
    for lesson in lessons:
        estimates = lesson.estimates(numbers)
        sd, usable = np.sqrt(estimates.variance), lesson.targets.per_spread > 0
        miss = lesson.trades["price"] - lesson.targets.offset * lesson.unit - estimates.midpoint
        weight = usable / sd / np.sqrt(len(sd))
        # Each tape counts by its own errors, whether or not its sds are right.
        weight /= np.linalg.norm(miss.clip(-5 * sd, 5 * sd) * weight)
        terms.append(reader.hindsight_terms(estimates, lesson.trades) * weight)
        misses.append(miss.clip(-5 * sd, 5 * sd) * weight)
    terms, misses = np.hstack(terms).T, np.concatenate(misses)
    slopes, (left,), *_ = np.linalg.lstsq(terms, misses)
    return numbers | {"hindsight": np.append(slopes, left / (misses @ misses))}


def doubt(held_out):
    """The weights of `doubt_terms` with which a Student law best explains the errors on unseen tapes."""
    terms, errors, chances = [], [], []
    for lesson, numbers in held_out:
        spread, usable = lesson.estimates(numbers).spread, lesson.targets.per_spread > 0
        terms.append(reader.doubt_terms(spread, lesson.trades))
        chances.append(mean_of(spread, 0.0).chance)
        errors.append(
            np.log(spread.mean() / np.mean(2 * np.abs(lesson.targets.offset * lesson.unit)[usable]))
        )

    def loss(logs):
        variance = terms @ np.exp(logs) + np.square(chances)
        return np.mean(np.log(variance) + 6 * np.log1p(np.square(errors) / variance / 5))

    bounds = [(2 * np.log(LEAST_DOUBT), 3)] + [(-12, 5)] * (len(terms[0]) - 1)
    found = np.exp(minimize(loss, np.full(len(bounds), -4.0), bounds=bounds).x)
    short, misses = np.array([not lesson.example.scored for lesson, _ in held_out]), np.abs(errors)
    covers = misses < 1.645 * np.sqrt(terms @ found + np.square(chances))
    print(f"Short tapes are {misses[short].mean():.0%} off, and this doubt covers {covers[short].mean():.0%}")
    return found


def folds(lessons, by):
    """For each origin or family of the scored tapes: the lessons that it holds out, and its tapes."""
    examples = pd.DataFrame([lesson.example for lesson in lessons])
    for _, scored in examples[examples["scored"]].groupby(by, sort=False):
        out = examples["origin"].isin(scored["origin"])
        if by == "family":
            family = scored["family"].iloc[0]
            out |= examples["family"].isin([family, "textbook"] if family == "simulated" else [family])
        yield out.to_numpy(), list(scored["name"].unique())


def scores(numbers_by_tape, sees):
    spec = importlib.util.spec_from_file_location("scoreboard", QUOTED / "scoreboard.py")
    spec.loader.exec_module(scoreboard := importlib.util.module_from_spec(spec))
    rows = []
    for tape, trades in scoreboard.tapes(QUOTED / "tapes"):
        with mock.patch.object(reader, "learnt", lambda tape=tape: numbers_by_tape[tape.name]):
            rows.append(scoreboard.score(tape, trades, sees))
    each = pd.DataFrame(rows).set_index(["family", "name"])
    sizes = each.assign(**each[["spread", "sigma"]].abs(), sigma_bias=each["sigma"])
    families = sizes.groupby("family").mean().loc[list(FAMILIES), COLUMNS]
    families.loc["all"] = families.mean()
    return each, families


def main(write, lessons):
    learner = Learner(lessons)
    real = [lesson for lesson in lessons if lesson.example.scored]
    numbers = with_hindsight(learner.learn(weights(lessons, np.ones(len(lessons), bool))), real)
    unseen, held_out = {"origin": {}, "family": {}}, []
    for by, found in unseen.items():
        for out, names in folds(lessons, by):
            its = numbers | learner.learn(weights(lessons, ~out))
            found |= dict.fromkeys(names, its)
            if by == "origin":
                chosen = (lesson for lesson, left in zip(lessons, out, strict=True) if left)
                held_out += [
                    (each, its) for each in chosen if each.example.scored or "short" in each.example.name
                ]
    numbers["doubt"] = doubt(held_out)
    print(
        f"{sum(each.size for each in numbers.values())} numbers; doubt {np.sqrt(numbers['doubt']).round(3)}"
    )
    if write:
        rounded = {
            name: np.vectorize(lambda x: float(f"{x:.4g}"))(each).tolist() for name, each in numbers.items()
        }
        lines = (
            f' "{name}": {json.dumps(each)}'.replace("], [", "],\n  [") for name, each in rounded.items()
        )
        Path(midpoint.__file__).with_name("learnt.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for by, found in unseen.items():
        for sees in ("trades", "sides", "quotes"):
            each, families = scores(
                {name: its | {"doubt": numbers["doubt"]} for name, its in found.items()}, sees
            )
            print(f"\nEach {by} left out; the fit sees {sees}\n{families.round(3)}")
            print(
                "Off by over 15%:",
                each["spread"][each["spread"].abs() > 0.15].droplevel(0).round(2).to_dict(),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    main(parser.parse_args().write, all_lessons())
