"""Ten public programs from ten fields. Sizes are the authors' unless a comment says otherwise."""

from bench.scripts.program import KEEP, Program

CAMERA = """
config = Config("configs/test.yaml")
pipeline = Pipeline(config)
raw = numpy.fromfile("raw/test.RAW", "uint16").reshape(1080, 1920)
for shot in range(2):
    picture = pipeline.execute(numpy.roll(raw, 2 * shot, 1))[0]["output"]
"""
OPTION = """
from types import SimpleNamespace
pricer = TC_pricer(SimpleNamespace(payoff="call", S0=15, K=15, T=1),
                   SimpleNamespace(r=0.1, mu=0.1, sig=0.25), 0.01, 0.01, 0.0001)
price = pricer.price(N=800, TYPE="writer")
"""
MIXTURE = """
from prml.rv import VariationalGaussianMixture
model = VariationalGaussianMixture(n_components=10)
model.fit(clusters(100000, 2, 6, 0.05)[0] * 20, iter_max=30)
means, precisions, weights = model.mu, model.W, model.alpha
"""
EVOLUTION = """
from sko.DE import DE
from sko.tools import set_run_mode
def rastrigin(x):
    return 10 * x.shape[1] + (x**2 - 10 * numpy.cos(2 * numpy.pi * x)).sum(axis=1)
set_run_mode(rastrigin, "vectorization")
search = DE(rastrigin, n_dim=100, size_pop=2000, max_iter=300, lb=-5.12, ub=5.12)
search.run()
population, history = search.X, search.generation_best_Y
"""
MNIST = "[(x.astype('float32'), t) for x, t in [clusters(10000, 784, 10, 1.0)]] * 2"
ATOMS = """
cells = numpy.indices((4, 4, 4)).reshape(3, -1).T
basis = numpy.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2
sites, side = (cells[:, None] + basis).reshape(-1, 3) / 4, (256 / 0.75) ** (1 / 3)
write_cnf_atoms("cnf.inp", 256, side, sites * side, numpy.random.randn(256, 3))
"""

PROGRAMS = {
    # CFD: staggered-grid Navier-Stokes with Jacobi sweeps; slices of small arrays
    "step_flow": Program(
        "Ceyron/machine-learning-and-simulation", "english/simulation_scripts/flow_over_a_step.py",
        [("N_TIME_STEPS = 6000", "N_TIME_STEPS = 3200"), ("    plt.show()", "    " + KEEP)],
        "velocity_x_next velocity_y_next pressure_next"),
    # Seismology: acoustic finite differences; slices, one point written and one read each step
    "seismic": Program(  # only the notebook's NumPy version runs, for longer
        "daniel-koehn/Theory-of-seismic-waves-II",
        "05_2D_acoustic_FD_modelling/2_Optimizing_fdac2d_code.ipynb",
        [('open(css_file, "r").read()', "0"), ("from numba import jit", "jit = Off()"),
         ("%time", "#"), ("\n!g++", "\nif 0: '''"), ("YouTubeVideo('Zz_6P5qAJck')", "'''"),
         ("tmax = 0.502", "tmax = 1.502")], "seis_FD_numpy"),
    # Imaging: a camera's raw-to-RGB pipeline; integers, shifted windows and look-up tables
    "camera_isp": Program(
        "QiuJueqin/fast-openISP", "demo.py", [("__name__ == '__main__'", "False")], "picture",
        CAMERA, beside="."),
    # Finance: option prices with transaction costs; a shrinking 2-D tree after a loop over elements
    "option_costs": Program(
        "cantaro86/Financial-Models-Numerical-Methods", "src/FMNM/TC_pricer.py",
        [("import FMNM.cost_utils", "import cost_utils")], "price", OPTION,
        beside="src/FMNM/cost_utils.py"),
    # Statistics: variational Gaussian mixture; broadcasts, einsum and SciPy's logsumexp
    "mixture": Program(  # enlarged from a few hundred points
        "ctgk/PRML", "", [], "means precisions weights", MIXTURE, beside="prml"),
    # Optimisation: differential evolution; random numbers, row gathers and where
    "evolution": Program(  # enlarged from 50 x 3
        "guofei9987/scikit-opt", "", [], "population history", EVOLUTION, beside="sko"),
    # Graphics: Monte Carlo path tracing; extract and place, on arrays of changing length
    "path_tracer": Program(
        "rafael-fuente/Python-Raytracer", "example_cornellbox.py",
        [("img = Sc.render(samples_per_pixel = 10",
          "planes = []\nsys.modules['PIL'].fromarray = lambda plane, mode: planes.append(plane)\n"
          "img = Sc.render(samples_per_pixel = 6")],
        "picture", "picture = numpy.stack(planes).astype(int)", beside="sightpy"),
    # Deep learning: four optimisers train an MLP on stand-in MNIST; small BLAS, updates in place
    "mlp": Program(
        "oreilly-japan/deep-learning-from-scratch", "ch06/optimizer_compare_mnist.py",
        [("from dataset.mnist import load_mnist", ""), ("load_mnist(normalize=True)", MNIST),
         ("max_iterations = 2000", "max_iterations = 400")],
        "losses", "losses = list(train_loss.values())", beside="common"),
    # Quantum mechanics: a double slit by the split-step method; complex FFTs and products
    "double_slit": Program(
        "quantum-visualizations/qmsolve",
        "examples/time dependent solver examples/2D_double_slit.py",
        [("total_time = 0.7", "total_time = 0.175"), ("/8000.", "/2000."),
         ("store_steps = 800", "store_steps = 200"), ("visualization = init_visualization(sim)",
         "visualization = Off()")], "wave", "wave = sim.Ψ[-1]", beside="qmsolve"),
    # Chemistry: Lennard-Jones molecular dynamics; a Python loop over atoms, short vectors inside
    "lennard_jones": Program(
        "Allen-Tildesley/examples", "python_examples/md_nve_lj.py",
        [("import json\n", "import json\nsys.path.insert(0, 'python_examples')\n"),
         ("json.load(sys.stdin)", "{'nblock': 2, 'nstep': 80}"),
         ("cnf_prefix = ", ATOMS + "cnf_prefix = ")],
        "r v", beside="python_examples"),
}  # fmt: skip
