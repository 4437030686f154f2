"""Integer functions with NumPy's results."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from afjit.backends.dpex.functions.notation import T, U, W, quotient


def integer_magnitude(a: int) -> int:
    return U(W(0) - W(a) if a < 0 else W(a))


def signed_divisor(b: int) -> int:
    # Division by zero is undefined, and so is that of the lowest value by -1. Both divide by 1
    # instead, which gives the remainder that NumPy has for them.
    return 1 if b == 0 or b == -1 else b


def signed_fmod(a: int, b: int) -> int:
    divisor = signed_divisor(b)
    return T(a - quotient(a, divisor) * divisor)


def signed_remainder(a: int, b: int) -> int:
    rest = signed_fmod(a, b)
    return T(W(rest) + W(b)) if rest != 0 and (rest < 0) != (b < 0) else rest


def signed_floor_divide(a: int, b: int) -> int:
    whole, rest = quotient(a, signed_divisor(b)), signed_fmod(a, b)
    whole = T(W(whole) - W(rest != 0 and (rest < 0) != (b < 0)))
    return 0 if b == 0 else T(W(0) - W(a)) if b == -1 else whole


def unsigned_divide(a: int, b: int) -> int:
    return 0 if b == 0 else quotient(a, 1 if b == 0 else b)


def unsigned_remainder(a: int, b: int) -> int:
    return 0 if b == 0 else T(a - unsigned_divide(a, b) * b)


def integer_power(a: int, b: int) -> int:
    result, square, bits = W(1), W(a), W(U(b))
    while bits != W(0):
        result = result * square if bits & W(1) == W(1) else result
        square, bits = square * square, bits >> W(1)
    return T(result)


def integer_gcd(a: int, b: int) -> int:
    kept, divisor = integer_magnitude(a), integer_magnitude(b)
    while divisor != U(0):
        kept, divisor = divisor, U(kept - quotient(kept, divisor) * divisor)
    return kept


def integer_lcm(a: int, b: int) -> int:
    common = integer_gcd(a, b)
    return quotient(integer_magnitude(a), U(1) if common == U(0) else common) * integer_magnitude(b)
