"""Random NumPy programs for which any difference from NumPy is a fault.

A program is lines of Python over `xp`. It is written by running it on NumPy, so every line is
valid. It can run again with another `k` (an offset) and `alias` (inputs that are one array).

With `rounding` it also has transcendentals, and sums and products that depend on their order.
Without, its results are the same in the device's arithmetic as in NumPy's.
"""

import random
import warnings
from contextlib import suppress
from math import prod

import numpy as np
from program_runs import ERRORS, MAX_SIZE, environment, execute

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
REALS = ["bool", *INTEGERS, "float16", "float32", "float64", "float32", "float64", "float64"]
DTYPES = [*REALS, "complex64", "complex128"]
#: Around the vector width, the short-reduction limit, work-groups and the split of a reduction.
EXTENTS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 40, 64, 65, 257, 513]
LONG = [1023, 1025, 4096, 8191, 8193, 16384, 16385, 24999, 25000, 40001]
UNARY = """exp exp2 expm1 log log2 log10 log1p sin cos tan tanh sinh cosh arcsin arccos arctan
    arcsinh arctanh cbrt sqrt reciprocal sinc""".split()


class Steady(random.Random):
    """Takes one draw for each choice, however many there are to choose from."""

    def random(self):
        return super().random()


class Writer:
    """One `seed` gives siblings: programs of the same statements, which share most kernels.

    `stretch` lengthens their long axes, and `numbers` chooses their data, constants and tiers.
    """

    def __init__(self, seed, stretch=0, numbers=0, rounding=False):
        self.rounding = rounding
        self.seed, self.stretch, self.attempts = seed, stretch, 0
        self.random, self.numbers = Steady(seed), random.Random(f"{seed} {numbers}")
        self.scope = environment(np)
        self.lines = []
        self.count = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def salt(self):
        return self.numbers.randrange(99)

    def real(self):
        return self.numbers.choice([0.5, 0.25, 1.5, -1.5, 0.1, 3.0, -0.0])

    def variable(self, kinds="biufc", ranks=range(9)):
        names = [
            name
            for name, value in self.scope.items()
            if name[0] == "v" and value.dtype.kind in kinds and value.ndim in ranks
        ]
        # Recent values make deep graphs.
        name = self.random.choice(names[-3:] if self.random.random() < 0.6 else names)
        return name, self.scope[name]

    def array(self):
        """A variable to take a view of. That of a scalar that has been read is a plain ndarray."""
        name, value = self.variable()
        return f"xp.asarray({name})" if isinstance(value, np.generic) else name, value

    def new(self, expression):
        if np.size(eval(expression, self.scope)) > MAX_SIZE:
            raise ValueError
        self.count += 1
        return f"v{self.count} = {expression}"

    def shape(self):
        return tuple(n + self.stretch * (n > 32) for n in self.extents())

    def extents(self):
        rank = self.pick(0, 1, 1, 2, 2, 2, 2, 3, 3, 4)
        if rank == 1 and self.random.random() < 0.4:
            return (self.pick(*LONG),)
        if rank in (2, 3) and self.random.random() < 0.2:
            # Enough short rows to have them written out.
            lead = (
                (self.pick(*LONG[:6]),) if rank == 2 else (self.pick(2, 33, 64), self.pick(65, 257))
            )
            return (*lead, self.pick(2, 3, 3, 4, 5, 9, 20))
        return tuple(self.pick(*(EXTENTS if rank < 3 else EXTENTS[:17])) for _ in range(rank))

    def like(self, shape, kinds="biuf"):
        """An expression that broadcasts to `shape`."""
        if self.random.random() < 0.25:
            # A float beyond an integer type's range converts to no value in particular.
            real = self.real() if "f" in kinds else 0.5
            return self.pick("2", "3", "True", str(real), "np.int8(-3)", "k + 1")
        for _ in range(4):
            try:
                name, value = self.variable(kinds)
            except IndexError:
                break
            if value.ndim >= len(shape) and all(map(int.__ge__, value.shape, shape)):
                rest = ["0"] * (value.ndim - len(shape))
                if 0 not in value.shape[len(shape) :]:
                    return (
                        f"{name}[{', '.join([*map(self.span, value.shape, shape), *rest, '...'])}]"
                    )
        own = tuple(self.pick(n, n, n, 1) for n in shape[self.pick(0, 0, 1) :])
        dtype = self.pick(*[t for t in DTYPES if np.dtype(t).kind in kinds])
        return f"xp.array(data({self.salt()}, {own}, '{dtype}'))"

    def span(self, extent, count):
        """A slice of `count` of `extent` elements."""
        spare = extent - count
        if count > 1 and 2 * count <= extent and self.random.random() < 0.3:
            return f"1:{2 * count}:2"
        if count and self.random.random() < 0.15:
            return f"{count - 1}::-1"
        if spare >= 2 and self.random.random() < 0.5:
            return f"k:k + {count}"
        start = self.random.randint(0, spare)
        return f"{start}:{start + count}"

    def key(self, shape):
        items = []
        for extent in shape:
            if extent and self.random.random() < 0.2:
                items.append("k" if extent > 2 else str(self.random.randrange(-extent, extent)))
            else:
                count = self.pick(extent, extent - 1, extent - 2, extent // 2)
                items.append(self.span(extent, max(count, 0)))
            if self.random.random() < 0.05:
                items.append("None")
        return ", ".join(items + ["..."] * self.pick(0, 0, 1)) or "..."

    def axis(self, value):
        return self.random.randrange(-value.ndim, value.ndim)

    def create(self):
        shape, dtype, seed = self.shape(), self.pick(*DTYPES), self.salt()
        made = f"data({seed}, {shape}, '{dtype}')"
        return self.new(
            self.pick(
                *[f"xp.array({made})"] * 4,
                f"xp.asarray({made})",
                f"xp.array(np.asfortranarray({made}))",
                f"borrow({made})",
                f"xp.zeros({shape}, '{dtype}')",
                f"xp.full({shape}, 3, '{dtype}')",
                f"xp.arange({np.prod(shape, dtype=int)}).reshape({shape})",
            )
        )

    def twin(self):
        name, value = self.variable(ranks=range(1, 9))
        made = f"xp.array(data({self.salt()}, {value.shape}, '{value.dtype}'))"
        return self.new(f"{name} if alias else {made}")

    def elementwise(self):
        name, value = self.variable()
        if value.dtype.kind == "c":
            other = self.like(value.shape, "biufc")
            return self.new(self.pick(f"{name} + {other}", f"{other} - {name}", f"{name}.conj()"))
        a, b = self.like(value.shape), self.like(value.shape)
        operator = self.pick(*"+ + - * * / // % < == & | ^ >>".split())
        target = self.pick(*DTYPES)
        safe = value.dtype.kind != "f" or np.dtype(target).kind in "bfc"
        return self.new(
            self.pick(
                f"{name} {operator} ({a})",
                f"({a}) {operator} {name}",
                f"{name} * ({a}) + ({b})",
                f"xp.where({name} > ({a}), {name}, {b})",
                f"xp.maximum({name}, {a}) + 0",
                f"xp.sqrt(abs({name})) - {name} ** 2",
                f"{name}[..., :40, None] - {name}[..., None, :33]",
                f"{name}.astype('{target if safe else 'float32'}')",
                f"jit(lambda a, b: a * b + a)({name}, {a})",
                f"jit(lambda a, b: a.T + b.T)({name}, {name})",
                f"xp.searchsorted([-7, -2, 0, 0, 5][k:], {name}, '{self.pick('left', 'right')}')",
            )
        )

    def view(self):
        name, value = self.array()
        axes = self.random.sample(range(value.ndim), value.ndim)
        narrower = f"'{self.pick(*INTEGERS)}'" if value.dtype.kind in "iu" else f"{name}.real.dtype"
        return self.new(
            self.pick(
                *[f"{name}[{self.key(value.shape)}]"] * 4,
                f"{name}.transpose({axes})",
                f"{name}.T",
                f"{name}.ravel('{self.pick(*'CCFK')}')",
                f"{name}.reshape({self.pick((-1, 2), (2, -1), (3, -1, 1), value.shape[::-1])})",
                f"xp.broadcast_to({name}, {(self.pick(2, 17), *value.shape)})",
                f"{name}.{self.pick('real', 'imag')}",
                f"{name}.view({narrower})",
                f"{name}.copy()",
            )
        )

    def write(self):
        name, value = self.variable()
        key = self.key(value.shape)
        shape = np.shape(eval(f"{name}[{key}]", self.scope))
        kinds = "biufc" if value.dtype.kind == "c" else "biuf" if value.dtype.kind == "f" else "biu"
        a, b = self.like(shape, kinds), self.like(shape, kinds)
        alike = getattr(eval(a, self.scope), "dtype", None) == value.dtype
        apart = f"{a}.copy()" if a.endswith("]") and not alike else a
        rows = range(min(value.shape[:1] or [0], default=0))[:4]
        return self.pick(
            # NumPy misses the overlap of two 1-D views with different strides.
            f"{name}[{key}] = {a}" + ".copy()" * (len(shape) == 1 and a.endswith("]")),
            f"{name}[{key}] = ({a}) + ({b})",
            f"{name}[{key}] {self.pick('+', '-')}= {a}",
            f"xp.add({a}, {b}, out={name}[{key}])",
            # NumPy changes masked-out elements of an output that overlaps another type.
            f"xp.subtract({apart}, 1, out={name}[{key}], where={self.like(shape, 'b')} > 0)",
            f"{name} += {self.like(value.shape, kinds)}",
            f"{name}[{name}.real > 1] = 4",
            f"{name}[{name}.real > 1] += 2",
            f"{name}[{name}[:, 0].real > 1, {self.pick('-1', ':2')}] += 2",
            f"{name}[{name}[..., 0].real > 1] += xp.arange({name}.shape[-1]) > 1",
            "; ".join(f"{name}[{i}] = {name}[{self.pick(i, i, 0)}, ...].T.T + {i}" for i in rows),
            f"jit(lambda a, b: a.__setitem__(..., a + b))({name}, 1)",
        )

    def reduce(self):
        name, value = self.variable("biuf", range(1, 9))
        axis = self.axis(value)
        axes = self.pick(None, axis, axis, -1, tuple({0, axis % value.ndim}))
        keep = self.pick(True, False)
        exact = f"whole({name}.astype('float32'))" if value.dtype == "float16" else f"whole({name})"
        small = f"({exact} % 7)" if value.dtype.kind in "iu" else exact
        return self.new(
            self.pick(
                f"{exact}.sum({axes}, keepdims={keep})",
                f"{exact} - {exact}.sum({axes}, keepdims=True)",
                f"({small} - {small}.min({axis}, keepdims=True)).sum({axis}, dtype='float64')",
                f"{name}.{self.pick('min', 'max')}({axes}, keepdims={keep}) + 0",
                f"{name} == {name}.max({axis}, keepdims=True)",
                f"{name}.{self.pick('argmin', 'argmax')}({self.pick(None, axis)}, keepdims={keep})",
                f"({name} > 0).{self.pick('any', 'all', 'sum', 'mean')}({axes})",
                f"{exact}.sum({axes}, where={name} > 1, initial=2)",
                f"{exact}[{name} > 1].sum()",
                f"xp.nanmax({name}, {axes}) + 0",
                f"{exact}.cumsum({self.pick(None, axis, axis)})",
                f"xp.maximum.accumulate({name}, {axis}) + 0",
            )
        )

    def combine(self):
        (a, x), (b, y) = self.variable("biuf", range(1, 9)), self.variable("biuf")
        if prod(np.broadcast_shapes(x.shape, y.shape)) > MAX_SIZE:
            raise ValueError
        axis = self.axis(x)
        mixed = f"whole(({a} {self.pick('+', '*', '>')} {b}) + np.float32(0))"
        return self.new(
            self.pick(
                f"{a} + {b}",
                f"{mixed}.{self.pick('sum', 'max', 'argmin')}({axis}, keepdims=True) + 0",
                f"{mixed}.astype('float64').cumsum({axis})",
                f"xp.roll({mixed}, 1, {axis}).copy()",
            )
        )

    def summarise(self):
        """A named summary of an array, and work on both that may share a kernel with it."""
        name, value = self.variable("iuf", range(1, 9))
        axis, other = self.axis(value), self.axis(value)
        first = self.new(f"whole({name} + 0).{self.pick('max', 'min')}({axis}, keepdims=True) + 0")
        exec(first, self.scope)
        both = f"whole((whole({name} + 0) - v{self.count}).astype('float64'))"
        then = self.pick(f"cumsum({axis})", f"cumsum({other})", f"sum({other})", f"argmax({other})")
        return f"{first}; {self.new(f'{both}.{then}')}"

    def rearrange(self):
        name, value = self.variable(ranks=range(1, 9))
        axis = self.axis(value)
        extent = value.shape[axis]
        picks = (self.shape()[:2] or (5,)) if value.size < 300 else (5,)
        index = f"xp.array(data({self.salt()}, {picks}, 'int64') % {extent})"
        lead = ":, " * (axis % value.ndim)
        made = self.pick(
            f"xp.roll({name}, {self.pick(1, -1, 2, 5)}, {axis})",
            f"xp.roll({name}, (1, -2), (0, -1)) + {name}",
            f"xp.concatenate([{name}, {name}[{lead}::-2] + 1], {axis})",
            f"xp.stack([{name}, {name} + {name}], {axis})",
            f"xp.pad({name}, (1, 2), '{self.pick('constant', 'edge', 'wrap', 'reflect')}')",
            f"{name}[{lead}{index} - {self.pick(0, extent)}]",
            f"{name}[{name}.real > 0]",
            f"xp.diff({name}, axis={axis})",
            f"xp.array([{name}[0] + {name}[-1], {name}[0]])",
        )
        return self.new(self.pick(made, f"({made}).copy()"))

    def inexact(self, kinds="biuf", ranks=range(9)):
        """An expression whose elements use all their digits, and its value."""
        name, value = self.variable(kinds, ranks)
        choices = [f"({name} * 0.37)", f"xp.sin({name} * 1.0)", f"({name} / 7)"]
        made = self.pick(*choices, *[name] * 4)
        return made, eval(made, self.scope)

    def transcend(self):
        a, value = self.inexact("biufc")
        b = self.like(value.shape, "biufc" if value.dtype.kind == "c" else "biuf")
        exponent = self.pick(2, 2.0, 0.5, -1, 3, 1.5, -0.5, 0.3, 1, 0)
        return self.new(
            self.pick(
                *[f"xp.{self.pick(*UNARY)}({a})"] * 3,
                f"xp.{self.pick(*UNARY)}(abs({a}) / 9) * ({b})",
                f"xp.{self.pick('arctan2', 'hypot', 'logaddexp', 'power')}({a}, {b})",
                f"{a} ** {exponent}",
                f"xp.power({a}, {exponent})",
                f"{a} {self.pick('*', '/')} ({b})",
                f"xp.{self.pick(*UNARY)}({a}[{a}.real > 0])",
                f"xp.log({a}, out=xp.zeros_like({a} * 1.0), where={a}.real > 0)",
            )
        )

    def total(self):
        a, value = self.inexact("biufc", range(1, 9))
        axis = self.axis(value)
        axes = self.pick(None, axis, axis, -1, tuple({0, axis % value.ndim}))
        method = self.pick("sum", "sum", "mean", "mean", "var", "std")
        return self.new(
            self.pick(
                *[f"{a}.{method}({axes}, keepdims={self.pick(True, False)})"] * 4,
                f"{a} - {a}.{method}({axes}, keepdims=True)",
                f"{a}.{method}({axes}, where={a}.real > 0)",
                f"{a}.real.sum({axes}, '{self.pick('float32', 'float64')}')",
                f"{a}.sum({axes}, initial={self.real()})",
                f"{a}[{a}.real > 0].{method}()",
                f"xp.nan{method}({a}, {axes})",
                f"({a} / 99 + 1).{self.pick(f'prod({axes})', f'cumprod({axis})')}",
                f"{a}.cumsum({axis})",
                f"xp.linalg.norm({a}, {self.pick(None, 1, 3)}, {self.pick(None, axis, axis)})",
                f"xp.trapezoid({a}, axis={axis})",
            )
        )

    def contract(self):
        a, value = self.inexact("iufc", range(1, 4))
        if value.ndim > 1 and value.size * value.shape[-2] > 20 * MAX_SIZE:
            raise ValueError
        b = f"xp.broadcast_to({self.like(value.shape)}, {value.shape})"
        return self.new(
            self.pick(
                f"{a} @ {a}.swapaxes(-1, {-min(value.ndim, 2)})",
                f"{a} @ ({b} * 0.3)[{'0, ' * (value.ndim - 1)}:]",
                f"xp.einsum('...i,...i', {a}, {self.pick(a, f'({b} * 0.3)')})",
                f"xp.vdot({a}, {b})",
            )
        )

    def rounding_steps(self):
        return ([self.transcend, self.total] * 4 + [self.contract]) * self.rounding

    def sparse(self):
        name, value = self.variable("iu", [2])
        other = f"xp.array(data(1, {value.shape[self.pick(0, 1) :]}, 'int64'))"
        return self.new(f"(abs(sparse({name}.astype('int64'))) * {other}).sum({self.pick(0, 1)})")

    def housekeep(self):
        name, _ = self.variable()
        other, _ = self.variable()
        return self.pick(
            f"for _ in range(140): {name}[(0,) * {name}.ndim]",
            *[f"del {name}"] * 4,
            f"evaluate({name}, {other})",
            f"export({name})",
            "collect()",
        )

    def steps(self):
        steps = [self.create, self.twin, self.sparse]
        steps += [self.elementwise, self.view, self.write, self.housekeep] * 4
        steps += [self.reduce] * 3 + [self.rearrange, self.summarise] * 2
        if self.random.random() < 0.3:
            # One graph with many named values, which then share kernels.
            steps = [self.combine] * 4 + [self.summarise] * 2 + [self.reduce, self.rearrange]
            steps += [self.elementwise, self.view, self.write]
        return steps

    def add(self, step):
        # Siblings that parted ways in one statement meet again in the next.
        self.attempts += 1
        self.random.seed(self.seed * 4096 + self.attempts)
        with suppress(*ERRORS):
            line = step()
            execute(line, self.lines, self.scope)
            self.lines.append(line)

    def write_program(self, length):
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            steps = self.steps() + self.rounding_steps()
            while len(self.lines) < length:
                alive = any(name[0] == "v" for name in self.scope)
                self.add(self.random.choice(steps) if alive else self.create)
        return self.lines


def generate(seed, length, stretch=0, numbers=0, rounding=False):
    return Writer(seed, stretch, numbers, rounding).write_program(length)
