"""afjit arrays as the chunks of Dask arrays, in this process and on a cluster of two others."""

import os
import sys

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof
from dask.tokenize import tokenize
from distributed import Client, LocalCluster, wait
from oracle import assert_matches

import afjit
from afjit.arrays import values
from afjit.runtime import queue

MEMORY_LIMIT = 2 << 30
PATIENCE = 30

# A worker cannot import this file.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def blur(u):
    result = u.copy()
    result[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return result


def chunked(array):
    return da.from_array(array, chunks=(len(array) // 2, -1)).map_blocks(afjit.asarray)


@pytest.fixture
def grid(rng):
    return rng.random((400, 200))


@pytest.fixture
def threads():
    with dask.config.set(scheduler="threads"):
        yield


def test_dask_sees_the_true_size_and_finishes_the_work(grid):
    pending = afjit.sqrt(afjit.array(grid))
    assert sizeof(pending) == grid.nbytes
    assert not values.storage_of(pending).is_pending()


def test_tokens_follow_the_values(grid):
    x = afjit.array(grid)
    before = tokenize(x, ensure_deterministic=True)
    assert tokenize(x + 0) == before
    x[3, 3] = 7
    assert tokenize(x) != before


@pytest.mark.parametrize(
    "program",
    [
        lambda x: np.sqrt(x * x + 1),
        lambda x: (x - x.mean(axis=0)).std(axis=0),
        lambda x: da.concatenate([x.T[::2], x.T[1:7]]).rechunk(150),
        lambda x: da.where(x > 0.5, x, 0).max(axis=1).cumsum(axis=0),
        lambda x: x.T @ x,
        lambda x: x.map_overlap(blur, depth=1, boundary="periodic"),
    ],
)
def test_chunks_stay_afjit_arrays(grid, threads, program):
    result = program(chunked(grid)).compute()
    assert type(result) is afjit.Array
    assert_matches(result, program(da.from_array(grid, chunks=200)).compute())


@pytest.mark.parametrize("reduction", ["sum", "mean", "var", "min", "argmax", "any"])
def test_whole_reductions(grid, threads, reduction):
    assert_matches(getattr(chunked(grid), reduction)().compute(), getattr(grid, reduction)())


def test_an_afjit_array_is_cut_into_chunks_or_is_an_operand(grid, threads, default_settings):
    x = afjit.array(grid)
    result = (x[0] * da.from_array(x, chunks=200) + x[1]).compute()
    assert type(result) is afjit.Array
    assert_matches(result, grid[0] * grid + grid[1])


@pytest.fixture(scope="module")
def cluster_client(tmp_path_factory, private_cache):
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": MEMORY_LIMIT}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["local_directory"] = tmp_path_factory.mktemp("spill")
    # The cluster sets variables for its workers in this process's own environment.
    environment = dict(os.environ)
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        with Client(cluster) as client:
            yield client
    os.environ.clear()
    os.environ.update(environment)


def on_workers(client, function):
    return list(client.run(function).values())


def test_workers_launch_kernels_within_their_share_of_the_machine(cluster_client, grid):
    client = cluster_client
    for number, worker in enumerate(client.nthreads()):
        result = client.compute(np.tanh(chunked(grid + number)) * 2, workers=[worker])
        assert_matches(result.result(PATIENCE), np.tanh(grid + number) * 2)
    assert all(on_workers(client, lambda: afjit.stats().launches))
    assert on_workers(client, lambda: os.environ["CL_CONFIG_CPU_TBB_NUM_WORKERS"]) == ["1", "1"]
    assert on_workers(client, lambda: queue.POOL_BYTES) == [MEMORY_LIMIT // 8] * 2


def test_a_task_hands_on_no_pending_work(cluster_client, grid):
    chunk = cluster_client.submit(afjit.asarray, grid)
    for _ in range(3):
        chunk = cluster_client.submit(afjit.sin, chunk)
    wait(chunk, PATIENCE)
    assert cluster_client.nbytes([chunk.key], summary=False) == {chunk.key: grid.nbytes}
    held = on_workers(
        cluster_client,
        lambda dask_worker, key=chunk.key: (
            key in dask_worker.data and values.ready(dask_worker.data[key]) is None
        ),
    )
    assert held == [False, False]


@pytest.mark.parametrize("chunks", [chunked, lambda array: da.from_array(array, chunks=200)])
def test_jit_functions_run_on_workers(cluster_client, grid, chunks):
    x = chunks(grid).map_blocks(afjit.jit(lambda a: a * a + 1))
    x = x.map_overlap(afjit.jit(blur), depth=1, boundary="periodic")
    expected = blur(np.pad(grid * grid + 1, 1, mode="wrap"))[1:-1, 1:-1]
    assert_matches(cluster_client.compute(x).result(PATIENCE), expected)


def test_work_survives_a_restart_and_finds_its_kernels_on_disk(cluster_client, grid):
    client, expected = cluster_client, np.exp(grid) / 3
    victim = min(client.nthreads())
    kept = np.exp(chunked(grid)) / 3
    kept = client.persist(kept, workers=[victim], allow_other_workers=True)
    wait(kept, PATIENCE)
    compiled = client.run(lambda: afjit.stats().compiles)
    client.restart_workers([victim], PATIENCE)
    assert_matches(client.compute(kept).result(PATIENCE), expected)
    client.wait_for_workers(2, PATIENCE)
    (fresh,) = client.nthreads().keys() - compiled.keys()
    again = client.persist(np.exp(chunked(grid + 1)) / 3, workers=[fresh])
    wait(again, PATIENCE)
    stats = client.run(afjit.stats)[fresh]
    assert stats.launches and stats.disk_hits and not stats.compiles


def test_chunks_travel_where_pickle_is_forbidden(grid):
    from distributed.protocol import deserialize, serialize

    x, allowed = afjit.array(grid), ["dask", "msgpack"]
    for ours, theirs in [
        (x + 1, grid + 1),
        (x.T[::2], grid.T[::2]),
        (x[1, 2, ...], grid[1, 2, ...]),
    ]:
        arrived = deserialize(*serialize(ours, allowed, on_error="raise"), deserializers=allowed)
        assert type(arrived) is afjit.Array
        assert_matches(arrived, theirs)
