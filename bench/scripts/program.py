"""How another person's program is made to run unattended and keep its results."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple


class Program(NamedTuple):
    #: On GitHub.
    repository: str
    #: Empty if the driver is all of the script.
    path: str
    substitutions: list[tuple[str, str]]
    #: The variables to compare.
    results: str
    #: Lines to run after the program's own.
    driver: str = ""
    #: A package or a module to copy next to the script.
    beside: str = ""
    #: Optional packages that it would import if they were installed.
    hidden: tuple[str, ...] = ()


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
    viz_tools mpl_toolkits mpl_toolkits.mplot3d PIL cmasher pylab IPython.display matplotlib.widgets
    h5py skimage skimage.io
    IPython.core.display tqdm progressbar terminaltables""".split(), Off()))
numpy.random.seed(0)

def clusters(points, dimensions, classes, spread):
    """Stands in for a data set that would have to be downloaded."""
    rng = numpy.random.default_rng(0)
    labels = rng.integers(classes, size=points)
    centres = rng.random((classes, dimensions))
    return centres[labels] + spread * rng.standard_normal((points, dimensions)), labels
'''
KEEP = "globals().update(locals())"  # makes the variables of a main() available for saving


def prepare(program: Program, checkouts: Path, folder: Path) -> Path:
    """Write the program into `folder` as a script that saves its results in result.npz."""
    checkout = checkouts / program.repository.partition("/")[2]
    text = (checkout / program.path).read_text() if program.path else ""
    if program.path.endswith(".ipynb"):
        cells = json.loads(text)["cells"]
        text = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    for old, new in program.substitutions:
        if old not in text:
            raise ValueError(f"{program.path} has changed: {old!r} is not in it")
        text = text.replace(old, new)
    if program.beside:
        source = checkout / program.beside
        if source.is_dir():
            target = folder if source == checkout else folder / source.name
            shutil.copytree(source, target, dirs_exist_ok=True)
        else:
            shutil.copy(source, folder)
    for package in program.hidden:
        (folder / f"{package}.py").write_text("raise ImportError")
    saved = ", ".join(f"{name}={name}" for name in program.results.split())
    script = folder / "script.py"
    script.write_text(f"{HEADER}\n{text}\n{program.driver}\nnumpy.savez('result.npz', {saved})\n")
    return script
