"""One ordered map, which runs in this process, on this computer's cores, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Final

from keelwatch.errors import KeelwatchError


class Workers:
    """This process alone. Its subclass spreads the same work, and gives the same results."""

    parallel = False

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        lost: Callable[[Item, str], Result] | None = None,
    ) -> Iterator[Result]:
        """Like the built-in: lazy, in order, and an item's exception is raised in its turn.

        The function, the items and the results must pickle. A worker keeps its copy of the
        function from item to item, so that may cache what is costly to open. If an item's worker
        dies, the item is run again. If that goes on, `lost(item, why)` stands in for its result,
        or, without `lost`, the map raises KeelwatchError.
        """
        return map(function, items)


SERIAL: Final = Workers()


@contextmanager
def open_workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[Workers]:
    """`jobs` of 0 is one for each core. Leaving the block abandons whatever has not finished."""
    if scheduler and jobs != 1:
        raise KeelwatchError("give either --jobs or --scheduler: a cluster has its own workers")
    jobs = jobs or os.process_cpu_count() or 1
    if not scheduler and jobs == 1:
        yield SERIAL
        return
    from keelwatch.jobs.ordered import Pool, Spread

    pool: Pool
    if scheduler:
        from keelwatch.jobs.cluster import Cluster

        pool = Cluster(scheduler)
    else:
        from keelwatch.jobs.cores import Cores

        pool = Cores(jobs)
    with closing(pool):
        yield Spread(pool)
