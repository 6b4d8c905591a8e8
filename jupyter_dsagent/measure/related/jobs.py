"""The workers' jobs, with the related tables at hand."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...plans.compiling import CompiledPath
from ...runtime.fitting import Rows
from ...runtime.related.look_up import using, without_anchors
from ...task.kinds import as_for_rows
from .. import jobs
from ..failures import blaming
from .cut_off import check_cut_off


def fit_fold(table: jobs.SharedTable, job: jobs.FoldJob) -> jobs.FoldFit:
    database = table.context
    with using(database, database.looked_up):
        for cell in job.path.cells if job.check else ():
            with blaming(cell.name):
                check_cut_off(cell, database, table.X)
        return as_for_rows(jobs.fit_fold)(table, job)


def call_on_input(
    table: jobs.SharedTable, job: tuple[CompiledPath, np.ndarray, Callable[[Rows], Any]]
) -> Any:
    steps, positions, function = job

    def as_plans_see(rows: Rows) -> Any:
        return function(replace(rows, X=without_anchors(rows.X)))

    with using(table.context, table.context.looked_up):
        return as_for_rows(jobs.call_on_input)(table, (steps, positions, as_plans_see))
