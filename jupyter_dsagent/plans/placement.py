"""The one rule for which path hosts a plan."""

from collections.abc import Mapping, Sequence

from .plan import Plan, PlanPath, stage_of


def place(plan: Plan, plans: Mapping[str, Plan], hosts: Sequence[PlanPath]) -> PlanPath | None:
    """Return the first of these paths that holds the plan, or else the first with it added.

    A tune plan brings its model along. A plan never joins a copy of itself, on top of which it
    could gain nothing.
    """
    if holding := [host for host in hosts if plan.name in host]:
        return holding[0]
    if not hosts:
        return None
    if model := tuned_model(plan, plans):
        return next((host for host in hosts if model in host), hosts[0]).plus(model, plan.name)
    if plan.stage == "tune" and stage_of(plan.parent or "") == "model":
        return None  # that model is gone, and its parameters would mean something else to another
    twins = [name for name in hosts[0].of("features") if plans[name].is_twin_of(plan)]
    return hosts[0].without(*twins).plus(plan.name)


def tuned_model(plan: Plan, plans: Mapping[str, Plan]) -> str | None:
    """Return the model plan that a tune plan was written for, or is named after."""
    guesses = (plan.parent or "", plan.name.replace("tune/", "model/", 1))
    models = (name for name in guesses if stage_of(name) == "model" and name in plans)
    return next(models, None) if plan.stage == "tune" else None


def model_behind(plan: Plan, plans: Mapping[str, Plan]) -> str | None:
    """Return the model of a new tune plan, which may be a copy of another under a new name."""
    twins = [other for other in plans.values() if other.is_twin_of(plan)]
    return next(filter(None, (tuned_model(each, plans) for each in (plan, *twins))), None)
