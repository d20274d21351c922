"""QR factors, eigenvalues and singular values, against LAPACK and their definitions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.compiler.edges import SLOW, precision
from tests.compiler.harness import LANES, assert_matches_vmap, fused, runnable_targets

FIRST = list(runnable_targets())[:1]
EDGES = {"qr": jnp.linalg.qr, "eigh": jnp.linalg.eigh, "svd": jnp.linalg.svd}


def awkward(height, width, dtype, copies=4):
    """Matrices that are random, singular, graded, clustered, already reduced, huge or tiny."""
    rng, rank = np.random.default_rng([height, width]), min(height, width)
    normal = rng.normal(size=(copies, height, width))
    u, _, vt = np.linalg.svd(normal, full_matrices=False)
    spectra = np.ones(rank), np.logspace(0, -9, rank), np.arange(rank) % 2, np.eye(rank)[0]
    whole = rng.integers(-1, 2, normal.shape)
    kinds = [
        *(u * spectrum @ vt for spectrum in spectra),
        *(normal, 0 * normal, normal * 1e30, normal * 1e-25, np.ones_like(normal)),
        *(normal * np.logspace(-6, 6, width), normal * np.logspace(6, -6, height)[:, None]),
        *(whole, whole * (rng.random(normal.shape) < 0.2), whole * np.eye(height, width, 1)),
        *(np.tril(np.triu(whole), 1), whole * np.eye(height, width)),
    ]
    return np.concatenate(kinds).astype(dtype)


def decompositions(a):
    square = a[: min(a.shape), : min(a.shape)]
    return (
        *jnp.linalg.qr(a),
        *jnp.linalg.svd(a, full_matrices=False),
        *jnp.linalg.eigh(square, symmetrize_input=False),
    )


def errors(a, q, r, u, s, vt, w, v):
    """Each defining property's largest error, relative to the matrix's norm."""
    a = a.astype(float)
    rank, norm = s.shape[1], np.linalg.norm(a, 2, (1, 2), keepdims=True) + 1e-300
    symmetric = np.tril(a[:, :rank, :rank]) + np.tril(a[:, :rank, :rank], -1).mT
    found = {
        "QR = A": (q @ r - a) / norm,
        "USVᵀ = A": (u * s[:, None] @ vt - a) / norm,
        "VWVᵀ = A": (v * w[:, None] @ v.mT - symmetric) / norm,
        "singular values": (s - np.linalg.svdvals(a)) / norm[:, 0],
        "eigenvalues": (w - np.linalg.eigvalsh(symmetric)) / norm[:, 0],
        "orthonormal": [x.mT @ x - np.eye(rank) for x in (q, u, vt.mT, v)],
        "triangular": np.tril(r, -1) != 0,
    }
    return {name: np.abs(error).max() for name, error in found.items()}


@pytest.mark.parametrize(
    ("shape", "dtype", "targets", "copies"),
    [
        ((9, 7), np.float32, FIRST, 4),
        pytest.param((6, 8), np.float32, list(runnable_targets()), 4, marks=SLOW),
        pytest.param((40, 35), np.float32, FIRST, 2, marks=SLOW),
        pytest.param((4, 4), np.float32, FIRST, 2000, marks=SLOW),
        *(pytest.param(x, np.float64, FIRST, 4, marks=SLOW) for x in [(1, 1), (2, 3), (18, 18)]),
    ],
)
def test_decompositions_are_as_accurate_as_lapack(shape, dtype, targets, copies):
    a = awkward(*shape, dtype, copies)
    limit = 10 * max(shape) * np.finfo(dtype).eps  # LAPACK's own tests allow 20 to 50 times
    for target in targets:
        with precision(dtype):
            found = errors(a, *(x.astype(float) for x in fused(decompositions, a, target=target)))
        assert {name: error for name, error in found.items() if not error <= limit} == {}, target


@SLOW
def test_every_form_matches_jax():
    def function(a):
        square, several = a[:4], jnp.stack([a, a[::-1]])
        upper = lax.linalg.eigh(square, lower=False, symmetrize_input=False)
        u, _, vt = jnp.linalg.svd(a)
        return (
            *(
                jnp.linalg.qr(x, mode)
                for x in (a, a.T, several)
                for mode in ("reduced", "complete")
            ),
            *(abs(upper[0]), upper[1], abs(jnp.linalg.eigh(several[:, :4])[1])),
            *(u @ u.T, abs(u[:, :4]), abs(vt), jnp.linalg.svdvals(several.mT)),
            *(jnp.linalg.pinv(a), jnp.linalg.lstsq(a, a.sum(1) ** 2)[0], jnp.linalg.norm(a, 2)),
            *(jnp.linalg.matrix_rank(a.at[:, 0].set(a[:, 1])), jnp.linalg.cond(square)),
            *(jnp.linalg.qr(a[:, :0], "complete"), jnp.linalg.eigh(a[:0, :0])),
            *(jnp.linalg.svd(a[:0]), jnp.linalg.svd(a[:, :0], full_matrices=False)),
            jax.grad(lambda x: jnp.linalg.eigvalsh(x)[0] + jnp.linalg.svdvals(x)[0])(square),
        )

    with precision(np.float64):
        a = np.random.default_rng(0).normal(size=(LANES, 6, 4))
        assert_matches_vmap(function, a, on=FIRST, rtol=1e-9, atol=1e-9)


@SLOW
def test_a_matrix_that_is_not_finite_has_nan_values():
    a = np.resize(np.eye(3, dtype=np.float32), (LANES, 3, 3))
    for lane in range(LANES):
        a[lane].flat[lane % 9] = [np.nan, np.inf][lane % 2]
    results = fused(lambda a: (jnp.linalg.eigvalsh(a), jnp.linalg.svdvals(a)), a, target=FIRST[0])
    assert np.isnan(results).all()
