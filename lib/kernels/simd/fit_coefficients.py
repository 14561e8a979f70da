"""Prints the polynomial coefficients of math.hpp, highest power first. Needs mpmath."""

import mpmath as mp

mp.mp.dps = 50


def show(name, coefficients, digits):
    print(name, "{" + ", ".join(mp.nstr(c, digits, min_fixed=-3) for c in coefficients) + "}")


def fit(name, function, interval, terms):
    for count, digits in zip(terms, (10, 18)):  # float, double
        coefficients, error = mp.chebyfit(function, interval, count, error=True)
        show(f"{name} (error {mp.nstr(error, 2)})", coefficients, digits)


def scaled_erfc(u):
    t = (u + 1) / 2
    z = 3 / t - 3 if t > 0 else mp.mpf(10) ** 12
    return mp.erfc(z) * mp.exp(z * z) * (z + 3) / 3


def fit_tanh(above=5, below=4, limit=9):
    """tanh(x) / x as P(x^2) / Q(x^2) with P(0) = Q(0) = 1, by reweighted least squares."""
    xs = [limit * mp.cos(mp.pi * (i + 0.5) / 400) for i in range(200)]
    weights = [mp.mpf(1)] * len(xs)
    for _ in range(8):
        rows, right = [], []
        for x, w in zip(xs, weights):
            f = mp.tanh(x) / x
            rows.append([w / f * x ** (2 * k) for k in range(1, above)] + [-w * x ** (2 * k) for k in range(1, below + 1)])
            right.append(w * (1 - 1 / f))
        solution = list(mp.qr_solve(mp.matrix(rows), mp.matrix(right))[0])
        p, q = solution[: above - 1][::-1] + [1], solution[above - 1 :][::-1] + [1]
        weights = [1 / mp.polyval(q, x * x) for x in xs]
    error = max(abs(x * mp.polyval(p, x * x) / mp.polyval(q, x * x) / mp.tanh(x) - 1) for x in xs)
    show(f"tanh numerator (error {mp.nstr(error, 2)})", p, 10)
    show("tanh denominator", q, 10)


def fit_normal_tail(degree=9, limit=6):
    """log P(X > a) as a polynomial in a, by least squares. An error counts by how much of it reaches GELU."""
    points = [limit * mp.sin(mp.pi * (i + 0.5) / 800) ** 2 for i in range(400)]
    weights = [mp.ncdf(-a) * (0.2 + a) for a in points]
    rows = [[w * a**k for k in range(degree, 0, -1)] for a, w in zip(points, weights)]
    right = [w * mp.log(2 * mp.ncdf(-a)) for a, w in zip(points, weights)]
    p = [*mp.qr_solve(mp.matrix(rows), mp.matrix(right))[0], -mp.log(2)]
    errors = [(mp.exp(mp.polyval(p, a)) / mp.ncdf(-a) - 1, mp.ncdf(-a)) for a in points]
    absolute, relative = max(abs(e * tail) for e, tail in errors), max(abs(e) for e, _ in errors)
    show(f"log of the normal tail (error {mp.nstr(absolute, 2)}, relative {mp.nstr(relative, 2)})", p, 10)


half = mp.log(2) / 2
fit("(exp(r) - 1 - r) / r^2", lambda r: mp.hyp1f1(1, 3, r) / 2, [-half, half], (5, 11))
fit("erf(x) / x in x^2", lambda s: 2 / mp.sqrt(mp.pi) * mp.hyp1f1(0.5, 1.5, -s), [0, 1], (7, 13))
fit("erfc(z) exp(z^2) / t in 2t - 1, t = 3 / (3 + z)", scaled_erfc, [-1, 1], (10, 24))
fit_tanh()
fit_normal_tail()
