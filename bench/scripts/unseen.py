"""Ten public programs from ten fields, which afjit has been tuned with only a little.

Sizes are the authors' unless a comment says otherwise.
"""

from bench.scripts.program import Program

RADAR = """
from scipy.io import loadmat
files = [f"examples/data/AFRL/pass1/HH/data_3dsar_pass1_az00{n}_HH.mat" for n in (1, 2)]
parts = [loadmat(name)["data"][0][0] for name in files]
echoes = np.vstack([part["fp"].T for part in parts])
track = np.vstack([np.hstack([part[axis].T for axis in "xyz"]) for part in parts])
hertz, light = parts[0]["freq"][:, 0], 299792458.0
platform = dict(npulses=len(track), nsamples=len(hertz), pos=track, R_c=track[len(track) // 2],
                k_r=4 * pi * hertz / light, delta_r=light / (2 * np.ptp(hertz)))
picture = backprojection(echoes, platform, img_plane_dict(platform, res_factor=1.4))
"""
INCOME = """
def tauchen(n, rho, sigma):
    from scipy.special import ndtr
    from types import SimpleNamespace
    states = numpy.linspace(-3, 3, n) * sigma / (1 - rho**2) ** 0.5
    edges = numpy.concatenate([[-numpy.inf], (states[1:] + states[:-1]) / 2, [numpy.inf]])
    below = ndtr((edges - rho * states[:, None]) / sigma)
    return SimpleNamespace(state_values=states, P=numpy.diff(below))
"""
GRAPH = """
import networkx
graph = networkx.barabasi_albert_graph(700, 3, seed=0)
places = numpy.array(list(networkx.forceatlas2_layout(graph, seed=0).values()))
"""
POKER = """
table = Evaluation()
equity = [table.run_evaluation([13, 3], [12, 3], [], 10000, players) for players in range(2, 10)]
scores = table.ordered_multiplier[0]
"""

PROGRAMS = {
    # Astronomy: a microlensing map by ray shooting; a loop over stars, and 2-D histograms
    "microlensing": Program(  # 50 stars, not 500, and 2,000 rays a side, not 4,000
        "eggplantbren/Flotsam", "src/Microlensing/microlensing.py",
        [("xrange", "range"), ("scipy.histogram2d", "np.histogram2d"), ("0., 500", "0., 50"),
         ("N = 4000", "N = 2000"), ("import cPickle as pickle", ""), ("pickle.dump(", "# ")],
        "magnification track", "magnification, track = counts[0], rays[::97]"),
    # Neuroscience: spiking networks with delays; gathers from the past, and updates under masks
    "spiking": Program(  # for 200 ms, not 500
        "nuric/izhinet", "run.py", [("default=500", "default=200")], "spikes", beside="izhinet.py"),
    # Glaciology: the shallow-ice equation; differences, averages and powers
    "glacier": Program(  # for 700 steps, not 10,000
        "MargotSirdey/python-packaging", "materials/final_script.py",
        [("nt = 1e4", "nt = 700"), ("    visualise(data, S, H, physics.B)", "")], "S H"),
    # Epidemiology: people move and infect each other; masks on the columns of one table
    "outbreak": Program(  # for 1,200 steps, not to the epidemic's end
        "paulvangentcom/python_corona_simulation", "simulation.py",
        [("sim = Simulation()", "sim = Simulation(visualise=False)"),
         ("sim.run()", "for _ in range(1200): sim.tstep()")],
        "people", "people = sim.population", beside="."),
    # Graphs: the ForceAtlas2 layout of 700 nodes; all pairs by broadcasting, norms and einsum
    "graph_layout": Program("networkx/networkx", "", [], "places", GRAPH, beside="networkx"),
    # Games: the odds of a poker hand at tables of two to nine; sorts and counts on short axes
    "poker": Program(
        "dickreuter/neuron_poker", "tools/montecarlo_numpy2.py", [], "equity scores", POKER,
        beside="tools"),
    # Audio: a song's repeating background is parted from its voice; FFTs, medians and masks
    "separation": Program(
        "zafarrafii/REPET-Python", "repet.py", [("signal.hamming", "signal.windows.hamming")],
        "background", "background = adaptive(*wavread('audio_file.wav'))", beside="audio_file.wav"),
    # Image restoration: total-variation denoising; rolls, and a norm that ends the loop
    "denoising": Program(  # to a tolerance of 0.015, not 0.1, which takes more steps
        "jesolem/PCV", "examples/ch1_rof_denoise.py",
        [("from pylab import *", "figure = gray = subplot = imshow = axis = show = Off()"),
         ("from scipy.misc import imsave", "imsave = Off()"), ("(im,im)", "(im, im, 0.015)"),
         ("from scipy.ndimage import filters", "import scipy.ndimage as filters")],
        "U T", beside="PCV"),
    # Radar: a synthetic-aperture picture by backprojection; interp and complex exponentials
    "radar": Program(  # AFRL_demo.py, whose reader needs Python 2, on two files, not three
        "dm6718/RITSAR", "ritsar/imgTools.py",
        [("from . import", "from ritsar import"), ("[nsamples/2]", "[nsamples//2]"),
         ("[npulses/2]", "[npulses//2]")],
        "picture", RADAR, beside="."),
    # Economics: optimal saving by value iteration; broadcasts to 3-D and 4-D, where and max
    "savings": Program(  # only the notebook's NumPy version runs, for 60 iterations
        "QuantEcon/cbc_2024", "4_thursday/opt_savings_1.ipynb",
        [("import quantecon as qe", INCOME), ("qe.tauchen", "tauchen"), ("import jax", "#"),
         ("!nvidia-smi", ""), ("max_iter=10_000", "max_iter=60"),
         ("fig, ax = plt.subplots()", "ax = Off()"), ("ax.legend()", "'''")], "v_star σ_star"),
}  # fmt: skip
