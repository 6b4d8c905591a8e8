"""Offer a plan for each related table that the scout found useful, ahead of the usual recipes."""

import re
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....plans.plan import Plan
from ....record.snapshot import Snapshot
from ....runtime.errors import counted
from ....task.kinds import as_for_rows
from ....task.table import Table
from .. import planner
from ..features.catalog import RECIPES
from ..recipe import Context, Recipe
from ..rendering import percent
from .candidates import Reach
from .cells import look_up_recipe, words_recipe
from .scouting import Candidate, Scouted, outcomes

MOST_PLANS = 7
# Of the gain that all related tables bring.
LEAST_SHARE = 0.015
# A table with this much of the best one's gain is in the baseline too. Alike tables add little
# one at a time, which noisy folds cannot show, and yet more together.
RIVAL_SHARE, MOST_RIVALS = 0.25, 3
MOST_OF_SECOND_PLAN = 12


@dataclass(frozen=True)
class _Menu:
    scouted: Scouted
    recipes: list[Recipe]  # best first
    chosen: list[list[Candidate]]
    shares: list[float]
    words: list[Recipe]


_menus: weakref.WeakKeyDictionary[Table, _Menu] = weakref.WeakKeyDictionary()


def first_features(snapshot: Snapshot, context: Context) -> tuple[list[Plan], pd.DataFrame]:
    """The baseline reads the best tables, since the main one may hold little but keys."""
    table = snapshot.table
    menu = _menu(table)
    if not menu.recipes:
        return as_for_rows(planner.first_features)(snapshot, context)
    shares = menu.shares[:MOST_RIVALS]
    places = {place for place, share in enumerate(shares) if share >= RIVAL_SHARE * shares[0]}
    # What holds for everybody can only be a background to a row's own.
    own = [place for place, chosen in enumerate(menu.chosen) if not chosen[0].reach.across]
    first = sorted(places | set(own[:1]))
    plans = [
        snapshot.plans.get(each.name) or Plan(each.name, each.write(context) or "", "built-in")
        for each in map(menu.recipes.__getitem__, first)
    ]
    rows = table.X.take(menu.scouted.positions).reset_index(drop=True)
    values = [each.values for place in first for each in menu.chosen[place]]
    return plans, pd.concat([rows, *values], axis=1)


def feature_recipes(snapshot: Snapshot) -> Iterator[Recipe]:
    menu = _menu(snapshot.table)
    yield from menu.recipes
    if recipe := _against_errors(menu, snapshot):
        yield recipe
    yield from menu.words
    yield from RECIPES


def _menu(table: Table) -> _Menu:
    if table not in _menus:
        scouted = Scouted.of(table)
        shares = scouted.best(outcomes(table)[scouted.positions])
        total, recipes, chosen, gains = sum(shares.values()), [], [], []
        for reach, ranked in _by_route(shares)[:MOST_PLANS]:
            if (share := sum(map(shares.__getitem__, ranked))) >= LEAST_SHARE * total:
                tried = sum(each.reach is reach for each in scouted.found)
                why = (
                    f"a rough model drew {percent(share)} of its gain from this table, and most "
                    f"from these of {counted(tried, 'candidate')}."
                )
                recipe, kept = look_up_recipe(_name(reach), ranked, why)
                recipes.append(recipe)
                chosen.append(kept)
                gains.append(share)
        seen = [reach for reach in scouted.reaches if reach.counts.any() and not reach.across]
        words = (words_recipe(_name(reach, "_words"), reach) for reach in seen)
        _menus[table] = _Menu(scouted, recipes, chosen, gains, list(filter(None, words))[:2])
    return _menus[table]


def _against_errors(menu: _Menu, snapshot: Snapshot) -> Recipe | None:
    """Look among the candidates that are left for what the best path still gets wrong."""
    table, scouted = snapshot.table, menu.scouted
    names = {_name(reach, "_more") for reach in scouted.reaches}
    if not snapshot.results or not names.isdisjoint(snapshot.plans):
        return None
    errors = np.full((len(table.X), table.problem.width), np.nan)
    errors[table.split.rows] = outcomes(table)[table.split.rows] - snapshot.results[0].predictions
    shares = scouted.best(errors[scouted.positions], [c for chosen in menu.chosen for c in chosen])
    for reach, ranked in _by_route(shares)[:1]:
        why = "of the summaries that no plan has, these best explain the errors of the best path."
        return look_up_recipe(_name(reach, "_more"), ranked[:MOST_OF_SECOND_PLAN], why)[0]
    return None


def _by_route(shares: Mapping[Candidate, float]) -> list[tuple[Reach, Sequence[Candidate]]]:
    groups: dict[Reach, list[Candidate]] = defaultdict(list)
    for candidate in shares:
        groups[candidate.reach].append(candidate)
    ranked = sorted(groups.items(), key=lambda group: -sum(map(shares.__getitem__, group[1])))
    return [(reach, _varied(found, shares)) for reach, found in ranked]


def _varied(ranked: Sequence[Candidate], shares: Mapping[Candidate, float]) -> list[Candidate]:
    """A further summary of one column adds less than its gain suggests, so others go first."""
    seen: Counter[object] = Counter()
    worth = {}
    for each in ranked:
        call = each.feature.parts[0].call
        column = call[1] if len(call) > 1 else call[0]
        seen[column] += 1
        worth[each] = shares[each] / seen[column] ** 1.5
    return sorted(ranked, key=worth.__getitem__, reverse=True)


def _name(reach: Reach, ending: str = "") -> str:
    name = "features/" + re.sub(r"\W+", "_", reach.window.name) + ending
    return f"{name}_table" if any(name == recipe.name for recipe in RECIPES) else name
