"""The array API standard, DLPack, and SYCL's array interface."""

import gc

import numpy as np
import pytest
from oracle import assert_identical
from scenarios import on_both_paths

import afjit
from afjit.runtime import queue as queues

EXPECTED = np.arange(12.0).reshape(3, 4) * 2


def pending():
    return afjit.arange(12.0).reshape(3, 4) * 2


@pytest.fixture
def dpnp(on_device):
    # After afjit has opened its device: SYCL's list of devices is fixed at the first query.
    if queues.current().backend.name != "sycl":
        pytest.skip("needs the sycl backend")
    return pytest.importorskip("dpnp")


def test_the_namespace_and_its_inspection():
    x = pending()
    info = x.__array_namespace__(api_version="2024.12").__array_namespace_info__()
    assert x.__array_namespace__() is afjit
    assert info.devices() == [info.default_device()] == [x.device]
    assert info.default_dtypes(device=x.device)["real floating"] == np.float64
    assert set(info.dtypes(kind="bool")) == {"bool"}
    assert x.to_device(x.device) is x.to_device("cpu") is x
    assert afjit.zeros(2, device=x.device).device == x.device
    with pytest.raises(ValueError, match="afjit.options"):
        afjit.zeros(2, device="elsewhere")


def test_numpys_conversion_sees_writes_and_outlives_the_array():
    x = pending()
    alias = np.asarray(x[::-1])
    x += 1
    afjit.eval(x)
    del x
    afjit.eval(pending() - 5)
    assert_identical(alias, EXPECTED[::-1] + 1)
    assert alias.flags.writeable and np.array(pending()).flags.writeable


@on_both_paths
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_dlpack_out_aliases(library, host_below):
    other = pytest.importorskip(library)
    with afjit.options(host_below=host_below):
        x = pending()
        twin, shared = x.copy(), other.from_dlpack(x.T)
        before = x + 0
        shared[0] = -1
        x += 1
        assert shared.tolist() == x.T.tolist() and x[1, 0] == 0
        assert_identical(before, EXPECTED)
        assert_identical(twin, EXPECTED)


@on_both_paths
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_dlpack_in_aliases_unless_asked_to_copy(library, host_below):
    theirs = pytest.importorskip(library).asarray(EXPECTED.copy())
    with afjit.options(host_below=host_below):
        x, copied = afjit.from_dlpack(theirs), afjit.from_dlpack(theirs, copy=True)
        before = x + 0
        theirs[0] = -1
        x[1] = -2
        assert x.tolist() == theirs.tolist()
        assert_identical(before, EXPECTED)
        assert_identical(copied, EXPECTED)


def test_dlpack_out_copies_only_when_asked():
    x = pending()
    address = np.asarray(x).ctypes.data
    assert np.from_dlpack(x, copy=True).ctypes.data != address
    assert np.from_dlpack(x).ctypes.data == address
    assert np.from_dlpack(pending().sum(keepdims=True)[0, 0, ...]) == EXPECTED.sum()


def test_dpnp_takes_a_result_with_no_copy(dpnp):
    x = pending()
    address = np.asarray(x).ctypes.data
    theirs = dpnp.asarray(x, copy=False)
    assert theirs.__sycl_usm_array_interface__["data"][0] == address
    del x
    gc.collect()
    afjit.eval(pending() - 5)
    assert_identical(dpnp.asnumpy(theirs + 0), EXPECTED)


@on_both_paths
@pytest.mark.parametrize("make", [pending, lambda: afjit.array(EXPECTED)])
def test_writes_show_on_both_sides_of_an_export(dpnp, make, host_below):
    with afjit.options(host_below=host_below):
        x = make()
        theirs, before = dpnp.asarray(x, copy=False), x + 0
        theirs += 1
        theirs.sycl_queue.wait()
        x *= 2
        assert_identical(dpnp.asnumpy(theirs), (EXPECTED + 1) * 2)
        assert_identical(before, EXPECTED)


@on_both_paths
def test_dpnp_takes_views_and_scalars(dpnp, host_below):
    with afjit.options(host_below=host_below):
        view = pending()[::-1, 1::2]
        assert_identical(dpnp.asnumpy(dpnp.asarray(view)), EXPECTED[::-1, 1::2])
        assert float(dpnp.asarray(pending().sum())) == EXPECTED.sum()
        assert dpnp.asarray(pending()[:0]).shape == (0, 4)


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_dpnp_arrays_are_copied_or_borrowed(dpnp, usm_type):
    theirs = (dpnp.asarray(EXPECTED, usm_type=usm_type) + 0)[::-1, 1:]
    copied, borrowed = afjit.asarray(theirs), afjit.asarray(theirs, copy=False)
    assert_identical(afjit.from_dlpack(theirs) + 0, EXPECTED[::-1, 1:])
    theirs += 1
    theirs.sycl_queue.wait()
    assert_identical(copied + 0, EXPECTED[::-1, 1:])
    assert_identical(borrowed + 0, EXPECTED[::-1, 1:] + 1)
    assert afjit.asarray(theirs[:0]).shape == (0, 3)


def test_memory_that_the_host_cannot_reach(dpnp, monkeypatch):
    from afjit.backends.sycl import backend, interchange

    own = backend.SyclBackend(queues.current().backend.queue, "", _device_memory=True)
    monkeypatch.setitem(queues._queues, ("sycl", "apart"), queues.Queue(own))
    monkeypatch.setattr(interchange, "_host_reaches", lambda block: False)
    theirs = dpnp.asarray(EXPECTED)[::-1, 1:]
    with afjit.options(backend="sycl", device="apart"):
        borrowed = afjit.asarray(theirs, copy=False)
        assert not borrowed.flags.writeable
        assert_identical(borrowed + afjit.asarray(theirs), EXPECTED[::-1, 1:] * 2)
        assert_identical(dpnp.asnumpy(dpnp.asarray(pending())), EXPECTED)


def test_the_users_own_queue(dpnp):
    import dpctl

    queue = dpctl.SyclQueue(queues.current().backend.queue.sycl_device, property="in_order")
    with afjit.options(device=queue):
        x = afjit.ones(4, device=queue).cumsum().to_device(queue)
        assert x.__sycl_usm_array_interface__["syclobj"] is queue
        assert dpnp.asarray(x, copy=False).tolist() == [1, 2, 3, 4]


def test_other_backends_have_no_sycl_interface():
    with afjit.options(backend="numpy"):
        assert not hasattr(pending(), "__sycl_usm_array_interface__")


def test_from_dlpack_tells_the_producer_not_to_copy():
    class Producer:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, copy=None, **options):
            if copy is False:
                raise BufferError("would have to copy")
            return np.ones(3).__dlpack__(**options)

    assert afjit.from_dlpack(Producer()).tolist() == [1, 1, 1]
    with pytest.raises(BufferError, match="would have to copy"):
        afjit.from_dlpack(Producer(), copy=False)


@pytest.mark.parametrize("kind", ["Shared", "Host", "Device"])
def test_a_block_of_dpctls_is_borrowed_writable(kind):
    import dpctl.memory

    block = getattr(dpctl.memory, f"MemoryUSM{kind}")(16, queue=afjit.ones(1).sycl_queue)
    afjit.asarray(block, copy=False)[:] = 7
    assert block.copy_to_host().tolist() == [7] * 16
