"""Other people's programs, and how each is made to run unattended and keep its results.

Sizes are the authors' unless a comment says otherwise.
"""

import json
import shutil
from pathlib import Path
from typing import NamedTuple


class Program(NamedTuple):
    #: On GitHub.
    repository: str
    path: str
    substitutions: list[tuple[str, str]]
    #: The variables to compare.
    results: str
    #: Lines to run after the program's own.
    driver: str = ""
    #: A package or a module to copy next to the script.
    beside: str = ""
    #: As a share of a result's largest magnitude.
    tolerance: float = 1e-9


HEADER = '''\
import sys, numpy

class Off:
    """Stands in for plots, pictures, tables and progress bars."""
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self
    def __call__(self, *args, **kwargs):
        return args[0] if len(args) == 1 and isinstance(args[0], range) else self
    def __getitem__(self, key):
        return self
    def __iter__(self):
        yield self

sys.modules.update(dict.fromkeys("""matplotlib matplotlib.pyplot matplotlib.animation matplotlib.cm
    matplotlib.collections matplotlib.colors matplotlib.path matplotlib.patches
    viz_tools mpl_toolkits mpl_toolkits.mplot3d PIL
    IPython.core.display tqdm progressbar terminaltables""".split(), Off()))
numpy.random.seed(0)
'''
KEEP = "globals().update(locals())"  # makes the variables of a main() available for saving
MOCZ = [("plotRealTime = True", "plotRealTime = False"), ("return 0\n", KEEP + "\n")]
ROUGIER = "rougier/from-python-to-numpy"

PROGRAMS = {
    "finite_volume": Program(
        "pmocz/finitevolume-python", "finitevolume.py",
        [*MOCZ, ("tEnd = 2", "tEnd = 1"), ("tOut = 0.02", "tOut = 9")], "rho vx vy P"),
    "lattice_boltzmann": Program(
        "pmocz/latticeboltzmann-python", "latticeboltzmann.py",
        [*MOCZ, ("Nt = 4000", "Nt = 500")], "F"),
    "pic": Program(  # enlarged from 40,000 particles
        "pmocz/pic-python", "pic.py", [*MOCZ, ("N = 40000", "N = 1500000")], "pos vel",
        tolerance=1e-6),
    "spectral": Program(
        "pmocz/navier-stokes-spectral-python", "navier-stokes-spectral.py",
        [*MOCZ, ("tEnd = 1 ", "tEnd = 0.04 ")], "vx vy wz"),
    "gray_scott": Program(
        ROUGIER, "code/gray_scott.py", [], "U V", "for frame in range(200):\n    update(frame)"),
    "raytrace": Program(  # enlarged from 400 x 300
        "jamesbowman/raytrace", "rt3.py", [("(400, 300)", "(2560, 1440)")], "picture",
        "picture = numpy.stack(color.components())"),
    "cavity": Program(  # enlarged from 41 x 41, with the shorter time step that this needs
        "barbagroup/CFDPython", "lessons/14_Step_11.ipynb",
        [("%matplotlib inline", ""), ('open("../styles/custom.css", "r").read()', "0"),
         ("x = 41", "x = 257"), ("y = 41", "y = 257"), ("dt = .001", "dt = .0001"),
         ("nt = 100", "nt = 0"), ("nt = 700", "nt = 80")], "u v p"),
    "convnet": Program(
        "eriklindernoren/ML-From-Scratch", "mlfromscratch/examples/convolutional_neural_network.py",
        [("from __future__ import print_function", ""), ("n_epochs=50", "n_epochs=3"),
         ("Plot().plot_in_2d", KEEP + " #")], "train_err val_err", beside="mlfromscratch",
        tolerance=1e-6),
}  # fmt: skip

#: Programs that were first run after the tuning for those above.
FURTHER = {
    "nbody": Program(  # enlarged from 100 particles, for fewer steps
        "pmocz/nbody-python", "nbody.py",
        [*MOCZ, ("N         = 100 ", "N = 600 "), ("tEnd      = 10.0", "tEnd = 1.5")], "pos vel",
        tolerance=1e-6),
    "sph": Program("pmocz/sph-python", "sph.py", MOCZ, "pos vel", tolerance=1e-6),
    "schroedinger": Program(
        "pmocz/quantumspectral-python", "quantumspectral.py",
        [*MOCZ, ("tEnd = 0.03", "tEnd = 0.008")], "psi"),
    "magnetic_fluid": Program(
        "pmocz/constrainedtransport-python", "constrainedtransport.py",
        [*MOCZ, ("tEnd = 0.5", "tEnd = 0.25"), ("tOut = 0.01", "tOut = 9")], "rho vx vy P",
        tolerance=1e-6),
    "shallow_water": Program("jostbr/shallow-water", "swe.py", [], "u_n v_n eta_n"),
    "erosion": Program(
        "dandrino/terrain-erosion-3-ways", "simulation.py",
        [("int(1.4 * dim)", "40"), ("np.save('simulation', util.normalize(terrain))", KEEP)],
        "terrain", beside="util.py", tolerance=1e-6),
    "perlin": Program(
        "pvigier/perlin-numpy", "perlin_numpy/__init__.py", [("from .", "from perlin_numpy.")],
        "noise", "noise = generate_fractal_noise_3d((32, 256, 256), (1, 4, 4), 4)", "perlin_numpy"),
    "option_paths": Program("yhilpisch/py4fi", "jupyter36/mcs_full_vector_numpy.py", [], "C0"),
    "ocean_mixing": Program(
        "dionhaefner/pyhpc-benchmarks", "benchmarks/isoneutral_mixing/isoneutral_numpy.py", [],
        "mixed", "from isoneutral_mixing import generate_inputs\ninputs = generate_inputs(2**20)\n"
        "for _ in range(5):\n    mixed = run(*inputs)[0]", "benchmarks/isoneutral_mixing"),
    "maxwell": Program(  # for 2,000 steps, not 50
        "flaport/fdtd", "examples/01-basic-example.ipynb",
        [("grid.run(50,", "grid.run(2000,"), ("fig, axes = plt.sub", "if 0: '''"),
         ("grid.visualize(z=0)", "'''")], "E H", "E, H = grid.E, grid.H", "fdtd"),
}  # fmt: skip


def prepare(program: Program, checkouts: Path, folder: Path) -> Path:
    """Write the program into `folder` as a script that saves its results in result.npz."""
    checkout = checkouts / program.repository.partition("/")[2]
    text = (checkout / program.path).read_text()
    if program.path.endswith(".ipynb"):
        cells = json.loads(text)["cells"]
        text = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    for old, new in program.substitutions:
        if old not in text:
            raise ValueError(f"{program.path} has changed: {old!r} is not in it")
        text = text.replace(old, new)
    if program.beside:
        source = checkout / program.beside
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    saved = ", ".join(f"{name}={name}" for name in program.results.split())
    script = folder / "script.py"
    script.write_text(f"{HEADER}\n{text}\n{program.driver}\nnumpy.savez('result.npz', {saved})\n")
    return script
