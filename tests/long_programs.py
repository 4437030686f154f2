"""Random programs of 10 to 60 statements, with what short ones lack.

They have loops, drop most of their names, change tier on the way, and share memory with NumPy in
one of three ways: by copies, by writes through `numpy.asarray`, or by aliases that they keep.
"""

import random

import numpy as np
from random_programs import UNARY, Writer

RECORDS = [
    [("a", "f8"), ("b", "f8")],
    [("a", "f4", (3,)), ("b", "i4")],
    [("a", "i8"), ("b", "f4"), ("c", "f4")],
]
DRAWS = [
    "modern.random({})",
    "modern.random({}, 'f4')",
    "modern.normal(1, 2, {})",
    "modern.integers(-5, 99, {})",
    "modern.choice([-1, 1], {})",
    "legacy.uniform(-1, 2, {})",
    "legacy.standard_normal({})",
    "legacy.randint(0, 9, {})",
    "legacy.exponential(2, {})",
]


class LongWriter(Writer):
    def __init__(self, *sibling):
        super().__init__(*sibling)
        self.crossing = self.pick("copies", "writes", "aliases")
        self.grid = self.pick((70, 9), (33, 65, 3), (3, 90, 101), (160, 171), (2, 14001), (9001, 4))

    def extents(self):
        return self.grid if self.random.random() < 0.6 else super().extents()

    def term(self, name, value, depth):
        if not depth:
            return self.pick(name, name, f"({self.like(value.shape)})")
        a, b = self.term(name, value, depth - 1), self.term(name, value, depth - 1)
        return self.pick(
            f"({a} {self.pick(*'++--**/')} {b})",
            f"({a} {self.pick(*'+-*/%')} {self.pick(2, 3, *[self.real()] * 2, 'np.int64(7)')})",
            f"(1.5 - {a})",
            f"xp.sqrt(abs({a} * 1.0))",
            f"(-(1.0 * {a})) ** 2",
            *[f"xp.{self.pick(*UNARY)}({a} * 0.3)"] * 2 * self.rounding,
        )

    def formula(self):
        name, value = self.variable("iuf")
        return self.new(f"{name} + {self.term(name, value, self.pick(1, 2, 3))}")

    def replace(self):
        """A new value for an old name, which closes a loop and leaves the old value dead."""
        name, value = self.variable("f", range(1, 9))
        made = f"({name} * 0.5 + {self.term(name, value, self.pick(0, 1, 2))})"
        return f"{name} = {made}.astype('{value.dtype}')" + self.pick("", "", ".copy()")

    def components(self):
        name, value = self.variable("f", range(2, 9))
        axis = int(np.argmin(value.shape))
        extent = value.shape[axis]
        if not 1 < extent <= 9:
            raise ValueError
        inner = self.pick(":", ":", "1:-1")
        before, after = f"{inner}, " * axis, f", {inner}" * (value.ndim - 1 - axis)

        def part(i):
            return f"{name}[{before}{i % extent}{after}]"

        def write(i):
            shift = self.pick("1, 0", "-1, -1", "(1, 2), (0, -1)")
            return self.pick(
                f"{part(i)} = xp.roll({part(i)}, {shift})",
                f"{part(i)} += {part(self.pick(i, i + 1, i - 1))} * 0.5",
                f"{part(i)} = {part(i + 1)}",
                f"{part(i)} = {i}",
                f"t = {part(i)}.copy(); {part(i)} = {part(i + 1)}; {part(i + 1)} = t; del t",
                f"{part(i)} = {part(i)}[::-1] - {self.like(eval(part(i), self.scope).shape)}",
            )

        order = [*range(extent)] * self.pick(1, 1, 2)
        return "; ".join(map(write, order[self.pick(0, 0, 1) :]))

    def shifted_writes(self):
        """Writes of one shape in a row, to regions that may overlap."""
        name, value = self.variable("f", range(1, 9))
        keys = self.pick(("1:", ":-1"), ("2:", "1:-1", ":-2"), (":-1:2", "1::2", "-2::-2"))
        before = self.pick("", "..., ")
        parts = [f"{name}[{before}{key}]" for key in self.random.sample(keys, len(keys))]
        shape = eval(parts[0], self.scope).shape
        # NumPy misses the overlap of two 1-D views with different strides.
        apart = " * 1" * (len(shape) == 1)
        return "; ".join(f"{part} = ({self.like(shape)}){apart}" for part in parts)

    def from_borrowed(self):
        """Nothing but its owner sees the memory that this reads, so it looks free to overwrite."""
        lent = f"borrow(data({self.salt()}, {self.shape() or (5,)}, 'float64'))"
        made = self.new(self.pick(f"{lent} * 2", f"{lent}.copy()"))
        return made + self.pick("", f"; v{self.count}[-1:] = 5", f"; v{self.count}[::2] += 1")

    def scatter(self):
        name, value = self.variable("iuf", range(1, 9))
        many = 30_000 // max(value[0].size, 1) + 1
        count = self.pick(5, min(300, 4 * many), many)
        if not value.flags.writeable:
            # NumPy's `at` writes even so.
            raise ValueError

        def index(axis):
            return f"xp.array(data({self.salt()}, ({count},), 'int64'))" + (
                f" % {value.shape[axis] or None}"
            )

        given = f"xp.array(data(3, ({count},), '{value.dtype}'))"
        return self.pick(
            f"{name}[{index(0)}] = 7",
            f"xp.add.at({name}, {index(0)}, 1)",
            f"xp.add.at({name}, ({', '.join(map(index, range(value.ndim)))},), {given})",
            f"xp.maximum.at({name}, (slice(None), {index(-1)}), 3)" * (value.shape[0] < 5),
            f"t = {name}[..., 0] > 0; {name}[t] = {name}[t][::-1]; del t",
            f"t = {name} > 7; {name}[t] = {name}[t] // 2; del t",
        )

    def in_threads(self):
        """Threads write separate parts of one array, or all read it."""
        name, _ = self.variable("iuf", range(1, 9))
        return self.pick(
            f"together(lambda x: x.__setitem__(..., x * 2 + 1), {name}[::2], {name}[1::2])",
            f"together(lambda x: x.__setitem__(x > 1, 0), {name}[:1], {name}[1:])",
            f"seen.extend(together(lambda x: np.array(x * 3 - 1), {name}, {name}, {name}[::-1]))",
        )

    def draw(self):
        return self.new(self.random.choice(DRAWS).format(self.shape() or 5))

    def records(self):
        fields, shape = self.random.choice(RECORDS), self.shape() or (5,)
        first = f"z = xp.zeros({shape}, {fields})"
        exec(first, self.scope)
        return "; ".join([first, *[self.new(f"z['{field[0]}']") for field in fields]])

    def whole_records(self):
        if "z" not in self.scope:
            raise ValueError
        return self.pick(
            "z[-1] = z[0]",
            "z['a'] += 1",
            "z['b'] = 4",
            "z[...] = z[::-1].copy()",
            "seen.append(z.copy()['a'])",
        )

    def cross(self):
        name, value = self.variable(ranks=range(1, 9))
        if self.random.random() < 0.3:
            return f"keep({name})"
        if self.crossing == "copies":
            return f"export({name})"
        if self.crossing == "writes":
            return f"np.asarray({name})[{self.key(value.shape)}] = 5"
        return self.pick(
            *[f"held = np.asarray({name})"] * 2,
            "held[..., ::2] = 6",
            "held += held > 0",
            "seen.append(held.copy())",
            "del held",
        )

    def housekeep(self):
        (name, _), (other, _) = self.variable(), self.variable()
        return self.pick(
            *[f"del {name}"] * 5,
            f"evaluate({name}, {other})",
            *[f"seen.append(np.array({name}))"] * 3,
            f"tier({self.salt()})",
        )

    def loop(self):
        name, _ = self.variable()
        self.add(lambda: f"seen.append(np.array({name}))")
        return f"again({self.pick(2, 3, 5, 8)}, {self.pick(1, 3, 4)})"

    def steps(self):
        steps = [self.create, self.twin, self.draw, self.scatter, self.summarise, self.combine]
        steps += [self.shifted_writes, self.from_borrowed, self.in_threads]
        steps += [self.loop, self.cross, self.components, self.reduce, self.rearrange] * 2
        steps += [self.elementwise, self.view, self.write, self.replace] * 3
        steps += [self.formula, self.housekeep] * 5
        if self.crossing == "aliases":
            steps += [self.records, self.whole_records]
        return steps


def generate(seed, length=None, stretch=0, numbers=0, rounding=False):
    length = length or random.Random(seed).randint(10, 60)
    return LongWriter(seed, stretch, numbers, rounding).write_program(length)
