"""Ten public programs from ten more fields, chosen and sized under NumPy alone, as a blind test.

Sizes are the authors' unless a comment says otherwise. Each comment ends with the commit to use.
"""

from bench.scripts.program import Program

#: Marching cubes needs scikit-image, so each batch gives the cells inside the solid instead.
SOLID = """
import sdf.core
sdf.core._marching_cubes = lambda volume: np.argwhere(volume[::4, ::4, ::4] < 0) * 4
inside = np.array(f.generate(samples=2**22, verbose=False))
"""
TRANSFORMER = """
rng, width = np.random.default_rng(0), 768
def weights(*shape):
    return 0.02 * rng.standard_normal(shape, dtype="float32")
def dense(inputs, outputs):
    return dict(w=weights(inputs, outputs), b=weights(outputs))
def norm():
    return dict(g=1 + weights(width), b=weights(width))
blocks = [dict(attn=dict(c_attn=dense(width, 3 * width), c_proj=dense(width, width)),
               mlp=dict(c_fc=dense(width, 4 * width), c_proj=dense(4 * width, width)),
               ln_1=norm(), ln_2=norm()) for _ in range(4)]
params = dict(wte=weights(8000, width), wpe=weights(1024, width), blocks=blocks, ln_f=norm())
text = rng.integers(8000, size=32).tolist()
tokens = generate(text, params, 12, 16)
logits = gpt2(text, **params, n_head=12)[-1]
"""
CELLS = """
import pandas, harmonypy
donors, components = (pandas.read_csv(f"data/pbmc_3500_{part}.tsv.gz", sep="\\t")
                      for part in ("meta", "pcs"))
corrected = harmonypy.run_harmony(components, donors, ["donor"], verbose=False).Z_corr
"""
KRIGING = """
from pykrige.ok import OrdinaryKriging
x, y = numpy.random.rand(2, 800)
depth = numpy.sin(6 * x) * numpy.cos(5 * y) + 0.1 * numpy.random.randn(800)
grid = numpy.linspace(0, 1, 100)
maps = [OrdinaryKriging(x, y, depth, variogram_model=model).execute("grid", grid, grid)
        for model in ("power", "spherical", "exponential", "linear")]
estimates, variances = numpy.array(maps).swapaxes(0, 1)
"""
SUN = """
minutes = 1704067200 + 60.0 * np.arange(366 * 24 * 60)
angles = solar_position(minutes, 32.2, -110.9, 700, 1013.25, 12, 67.0, 0.5667)
"""
VELOCIMETRY = """
del sys.modules["PIL"]
from PIL import Image
fields = []
for pair in range(6):
    a, b = (np.array(Image.open(f"test2/2image_{pair}{n}.tif")).astype("int32") for n in (0, 1))
    fields.append(extended_search_area_piv(a, b, 32, 16, use_vectorized=True))
u, v, quality = np.array(fields).swapaxes(0, 1)
"""
CREATURE = """
with open("animals.json", encoding="utf-8") as file:
    orbium = Board.from_data(next(each for each in json.load(file) if "cells" in each))
world = Board((SIZEY, SIZEX)).add(orbium)
world.params = orbium.params
automaton = Automaton(world)
for _ in range(4500):
    automaton.calc_once()
cells = world.cells
"""
APPEARANCE = """
sys.modules["colour.plotting"] = Off()
import colour
XYZ = colour.sRGB_to_XYZ(numpy.random.rand(720, 1280, 3))
white = numpy.array([95.05, 100.0, 108.88])
seen = colour.XYZ_to_CIECAM02(100 * XYZ, white, 318.31, 20.0)
match = colour.CIECAM02_to_XYZ(colour.CAM_Specification_CIECAM02(seen.J, seen.C, seen.h), white,
                               31.83, 20.0, colour.VIEWING_CONDITIONS_CIECAM02["Dim"]) / 100
difference = colour.delta_E(colour.XYZ_to_Lab(XYZ), colour.XYZ_to_Lab(match), "CIE 2000")
picture = colour.XYZ_to_sRGB(match)
"""

PROGRAMS = {
    # CAD: a knurled handle as a signed distance function; batches of points, in threads (d58a6fc)
    "knurling": Program(  # at the package's default of 2**22 samples, not 2**26
        "fogleman/sdf", "examples/knurling.py", [("f.save(", "# ")], "inside", SOLID, beside="sdf"),
    # Language models: GPT-2 generates text; products, softmax, GELU and layer norms (817292b)
    "gpt2": Program(  # random weights; 4 layers, not 12; 8,000 words, not 50,257; 16 tokens, not 40
        "jaymody/picoGPT", "gpt2.py",
        [('__name__ == "__main__"', "False"), (', "generating")', ")")], "tokens logits",
        TRANSFORMER),
    # Solid mechanics: a two-phase steel yields; einsum on tensor fields, FFTs in CG (1e460e6)
    "plasticity": Program(  # on 101 pixels a side, not 441, for 5 load increments, not 250
        "tdegeus/GooseFFT", "finite-strain/elasto-plasticity_2D-micrograph/odd.py",
        [("np.float", "float"), ("cg(tol=", "cg(rtol="), ("range(1,ninc+1)", "range(1,6)"),
         ("['phase']", "['phase'][:101, :101]"), ("np.savez(", "# ")],
        "F P ep", beside="finite-strain/elasto-plasticity_2D-micrograph/odd_image.npz"),
    # Materials: a mixture parts by the Cahn-Hilliard equation; float32, SciPy's FFTs (5888811)
    "spinodal": Program(  # for 2,000 steps, not 10,000
        "elvissoares/PyCahnHilliard", "cahnhilliard.py",
        [("Nsteps = 10000", "Nsteps = 2000"), ("fig, ax = plt.subplots", "fig = ax = Off()")],
        "concentration", "concentration = c[::100]"),
    # Genomics: Harmony aligns 3,500 cells of three donors; soft k-means in blocks (a770f2d)
    "single_cell": Program(  # version 0.0.10, which comes before the port to PyTorch
        "slowkow/harmonypy", "", [], "corrected", CELLS, beside="."),
    # Geostatistics: ordinary kriging with four variograms; distances, masks and BLAS (5e896fb)
    "kriging": Program(  # the 800 samples of its benchmark, onto 10,000 points, not 2,000
        "GeoStat-Framework/PyKrige", "", [], "estimates variances", KRIGING, beside="src/pykrige"),
    # Solar energy: the sun's position for each minute of a year; long sums of cosines (6382338)
    "sun_position": Program("pvlib/pvlib-python", "pvlib/spa.py", [], "angles", SUN),
    # Flow measurement: particle image velocimetry; windows, correlations and peaks (38ebc6b)
    "velocimetry": Program(
        "OpenPIV/openpiv-python", "openpiv/pyprocess.py", [], "u v quality", VELOCIMETRY,
        beside="openpiv/data/test2"),
    # Artificial life: a Lenia creature glides; FFT convolutions, a growth curve and clip (adfc542)
    "lenia": Program(  # for 4,500 steps, without its window
        "Chakazul/Lenia", "Python/old/Lenia.py",
        [("import reikna", "# "), ("import PIL", "# "), ("try: import tkinter", "# "),
         ("except: import Tkinter", "# "), ("__name__ == '__main__'", "False")],
        "cells", CREATURE, beside="Python/old/animals.json"),
    # Colour science: a picture is matched for a dim room by CIECAM02; powers and masks (9d74314)
    "appearance": Program(  # on a random picture of 1,280 x 720
        "colour-science/colour", "", [], "picture difference", APPEARANCE, beside="colour"),
}  # fmt: skip
