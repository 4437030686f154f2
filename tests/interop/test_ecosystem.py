"""Libraries written for NumPy take afjit arrays."""

import io

import numpy as np
import pytest
from oracle import assert_matches
from scenarios import on_both_paths, programs

import afjit


def _samples(xp):
    return xp.random.default_rng(0).standard_normal((40, 3)) * 2 + 1


def scipy_functions(xp):
    from scipy import fft, integrate, interpolate, linalg, ndimage, signal, spatial, special, stats

    x = _samples(xp)
    grid = xp.linspace(0, 1, 40)
    return (
        linalg.solve(x.T @ x, x[0]),
        fft.rfft(x, axis=0),
        ndimage.gaussian_filter(x, 1.0),
        signal.convolve(x[:, 0], x[:5, 1]),
        special.j0(x),
        stats.zscore(x),
        stats.norm.rvs(size=3, random_state=xp.random.default_rng(1)),
        integrate.simpson(x[:, 0], x=grid),
        interpolate.CubicSpline(grid, x)(grid / 2),
        spatial.KDTree(x).query(x[:2] + 0.1)[0],
    )


def scipy_callbacks(xp):
    from scipy import integrate, optimize

    target = xp.arange(3.0) + 1
    fit = optimize.least_squares(lambda p: xp.asarray(p) - target, xp.zeros(3))
    least = optimize.minimize(lambda p: xp.sum((p - target) ** 2), xp.zeros(3))
    path = integrate.solve_ivp(lambda t, y: -target * y, (0, 1), xp.ones(3))
    return fit.x.round(4), least.x.round(4), path.y[:, -1]


def scipy_sparse(xp):
    from scipy import sparse
    from scipy.sparse.linalg import cg

    x = _samples(xp)
    matrix = sparse.csr_array(xp.eye(40) * 2)
    return matrix @ x, x.T @ matrix, cg(matrix, x[:, 0])[0]


def matplotlib_figures(xp):
    from matplotlib.figure import Figure

    x = _samples(xp)
    figure = Figure(figsize=(2, 2), dpi=40)
    axes = figure.subplots()
    axes.imshow(x, vmax=x.max())
    axes.plot(x[:, 0], x[:, 1])
    axes.scatter(x[:, 0], x[:, 1], c=x[:, 2], s=abs(x[:, 2]))
    axes.contourf(x)
    axes.hist(x[:, 0])
    axes.set_xlim(x.min(), x.max())
    figure.savefig(pixels := io.BytesIO(), format="raw")
    return [np.frombuffer(pixels.getvalue(), "u1")]


def pillow_images(xp):
    from PIL import Image

    return [np.asarray(Image.fromarray((abs(_samples(xp)) * 20).astype("u1")))]


def pandas_frames(xp):
    import pandas as pd

    x = _samples(xp)
    frame = pd.DataFrame({"a": x[:, 0], "positive": x[:, 1] > 0})
    frame["b"] = x[:, 2]
    frame["c"] = xp.array(3.0)
    return (
        frame.describe(),
        frame["a"].map(lambda value: xp.where(value > 0, 1, 0)).describe(),
        frame.groupby("positive").mean(),
        pd.DataFrame(x).sum(),
        pd.Series(x[:, 0]).cumsum(),
        (x[:, 0] + frame["a"]).abs(),
        frame["a"] * x[:, 1],
        frame[x[:, 1] > 0]["b"],
        frame.iloc[x[:, 1] > 0]["b"],
        frame.loc[x[:, 1] > 0, "a"],
        frame["a"].where(x[:, 1] > 0, 0)[x[:, 0] > 0],
        frame["positive"] & (x[:, 0] > 0),
        pd.Series(x[:, 1] > 0).astype(int),
        xp.sqrt(frame["a"].abs()).iloc[:3],
        xp.mean(frame["a"]),
        xp.asarray(frame[["a", "b"]]),
    )


def xarray_arrays(xp):
    import xarray as xr

    x = _samples(xp)
    labelled = xr.DataArray(x, dims=("t", "c"), coords={"t": xp.arange(40)})
    return (
        (labelled - labelled.mean("t")).values,
        labelled.sel(t=slice(3, 9)).sum("c").values,
        labelled.where(labelled > 0).max("t").values,
        xp.exp(labelled).transpose().values,
        xr.concat([labelled, labelled], "t").values,
    )


def scikit_learn_models(xp):
    from sklearn import cluster, decomposition, linear_model, model_selection, preprocessing, tree

    x = _samples(xp)
    y = x @ xp.arange(3.0)
    state = xp.random.RandomState(0)
    train, test, labels, _ = model_selection.train_test_split(x, y > 3, random_state=state)
    return (
        linear_model.Ridge().fit(x, y).predict(x),
        preprocessing.StandardScaler().fit_transform(x),
        decomposition.PCA(2).fit(x).explained_variance_,
        cluster.KMeans(2, random_state=state).fit(x).labels_,
        tree.DecisionTreeClassifier(random_state=state).fit(train, labels).predict(test),
    )


def numpy_testing(xp):
    x = _samples(xp)
    xp.testing.assert_allclose(x + 1, x * 1 + 1)
    xp.testing.assert_array_equal(x > 0, ~(x <= 0))
    xp.testing.assert_almost_equal(x.sum(), x.T.sum())
    return [xp.polynomial.Polynomial.fit(x[:, 0], x[:, 1], 2)(x[0]), xp.poly1d(x[0])(x[1])]


@on_both_paths
@pytest.mark.parametrize("program", programs(globals()))
def test_gives_what_it_does_on_ndarrays(program, host_below):
    expected = program(np)
    with afjit.options(host_below=host_below, strict=False):
        for actual, wanted in zip(program(afjit), expected, strict=True):
            assert_matches(actual, wanted, ulps=4096)


def test_a_histogram_plot_takes_the_array_whole():
    from matplotlib.figure import Figure

    data = np.random.default_rng(0).random(100_000)
    x = afjit.array(data) * 2
    counts, _, _ = Figure().subplots().hist(x, 10)
    assert np.array_equal(counts, np.histogram(data * 2, 10)[0])
    assert type(x.to_numpy()) is np.ndarray and np.shares_memory(x.to_numpy(), np.asarray(x))
