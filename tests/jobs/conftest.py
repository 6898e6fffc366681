import pytest
from distributed import LocalCluster


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """The address of a real Dask scheduler with two worker processes, on loopback."""
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path_factory.mktemp("dask"),
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(params=["cores", "cluster"])
def spread(request):
    """The options of a command, and of `open_workers`."""
    if request.param == "cores":
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("scheduler")}
