"""Eighteen public programs, mostly simulations. Sizes are the authors' unless a comment says."""

from bench.scripts.program import KEEP, Program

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
        "pmocz/pic-python", "pic.py", [*MOCZ, ("N = 40000", "N = 1500000")], "pos vel"),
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
         ("Plot().plot_in_2d", KEEP + " #")], "train_err val_err", beside="mlfromscratch"),
    "nbody": Program(  # enlarged from 100 particles, for fewer steps
        "pmocz/nbody-python", "nbody.py",
        [*MOCZ, ("N         = 100 ", "N = 600 "), ("tEnd      = 10.0", "tEnd = 1.5")], "pos vel"),
    "sph": Program("pmocz/sph-python", "sph.py", MOCZ, "pos vel"),
    "schroedinger": Program(
        "pmocz/quantumspectral-python", "quantumspectral.py",
        [*MOCZ, ("tEnd = 0.03", "tEnd = 0.008")], "psi"),
    "magnetic_fluid": Program(
        "pmocz/constrainedtransport-python", "constrainedtransport.py",
        [*MOCZ, ("tEnd = 0.5", "tEnd = 0.25"), ("tOut = 0.01", "tOut = 9")], "rho vx vy P"),
    "shallow_water": Program("jostbr/shallow-water", "swe.py", [], "u_n v_n eta_n"),
    "erosion": Program(
        "dandrino/terrain-erosion-3-ways", "simulation.py",
        [("int(1.4 * dim)", "40"), ("np.save('simulation', util.normalize(terrain))", KEEP)],
        "terrain", beside="util.py"),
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
         ("grid.visualize(z=0)", "'''")], "E H", "E, H = grid.E, grid.H", "fdtd",
        hidden=("torch",)),
}  # fmt: skip
