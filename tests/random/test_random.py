import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import scipy.stats

import jaxbandit as jb
from jaxbandit.policies.boltzmann.boltzmann import boltzmann_weights
from jaxbandit.random import discrete, generator, samplers
from tests.compiler.harness import fused, runnable_targets

ONES = 0xFFFFFFFF


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [  # the known-answer vectors published with Random123
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        ([ONES] * 4, [ONES] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_philox_gives_the_published_answers(counter, key, expected):
    words = generator.philox(list(np.uint32(key)), list(np.uint32(counter)))
    assert [int(word) for word in words] == expected


def test_no_two_streams_rounds_runs_seeds_or_children_share_a_word():
    def words(seed, run, t):
        keys = [stream.key(seed, run, t) for stream in generator.STREAMS]
        first = keys[2]
        keys += [*jax.random.split(first), jax.random.fold_in(first, 0), *jax.random.split(keys[0])]
        return jnp.concatenate(
            [
                samplers.words(key, (size,))
                for key, size in zip(keys, [5, 1, 6, *[2] * 6], strict=True)
            ]
        )

    places = np.indices((2, 4, 4), np.uint32).reshape(3, -1)
    (drawn,) = fused(words, *places)
    assert len(np.unique(drawn)) == drawn.size


def on_every_engine(function, *arguments):
    yield "scan", np.asarray(jax.jit(jax.vmap(function))(*arguments))
    for target in runnable_targets():
        yield target, fused(function, *arguments, target=target)[0]


@pytest.mark.parametrize(
    ("transform", "law"),
    [
        (samplers.gumbel_from, scipy.stats.gumbel_r),
        (lambda word: -samplers.exponential_from(word), scipy.stats.weibull_max(1)),
        (samplers.normal_from, scipy.stats.norm),
    ],
)
def test_both_tails_are_right_down_to_the_last_word(transform, law):
    low = np.r_[np.arange(64), np.geomspace(64, 2**31 - 1, 1984)].astype(np.uint32)
    tail = (low + 0.5) / 2**32
    for engine, draws in on_every_engine(transform, np.r_[low, ~low]):
        lower, upper = np.split(draws.astype(float), 2)
        np.testing.assert_allclose(law.cdf(lower), tail, rtol=3e-5, err_msg=engine)
        np.testing.assert_allclose(law.sf(upper), tail, rtol=3e-5, err_msg=engine)


def test_uniform_stays_inside_the_open_interval():
    words = np.uint32([0, ONES] * 16)
    for _, draws in on_every_engine(samplers.uniform_from, words):
        assert draws[0] == 2.0**-33
        assert 1 - 1e-7 < draws[1] < 1


def test_rare_softmax_events_get_their_share_of_words_to_within_one():
    """Arms of probability 2⁻³², 2⁻³⁰ and 2⁻²⁶ lie before, between and after two likely ones."""
    logits = np.log(np.float32([2.0**-31, 1, 2.0**-29, 1, 2.0**-25]))
    around = np.arange(-2048, 2048)
    words = (np.r_[around, 2**31 + around] % 2**32).astype(np.uint32)

    def draw(word, logits):
        return discrete.draw(word, discrete.integer_weights(boltzmann_weights(logits, 1.0)))

    for engine, arms in on_every_engine(draw, words, np.tile(logits, (len(words), 1))):
        assert set(np.bincount(arms)[::2] - [1, 4, 64]) <= {0, 1}, engine


@pytest.mark.parametrize(
    ("sampler", "law", "wrong"),
    [
        (jb.random.uniform, scipy.stats.uniform, scipy.stats.uniform(0, 1.02)),
        (jb.random.exponential, scipy.stats.expon, scipy.stats.expon(0, 1.04)),
        (jb.random.gumbel, scipy.stats.gumbel_r, scipy.stats.gumbel_l),
        (jb.random.normal, scipy.stats.norm, scipy.stats.t(12)),
    ],
)
def test_samplers_have_their_distributions(sampler, law, wrong):
    runs = np.arange(2**14, dtype=np.uint32)
    (draws,) = fused(lambda run: sampler(generator.POLICY.key(0, run, 1), (10,)), runs)
    assert scipy.stats.kstest(draws.ravel(), law.cdf).pvalue > 1e-4
    assert scipy.stats.kstest(draws.ravel(), wrong.cdf).pvalue < 1e-4
    assert abs(np.corrcoef(draws.T) - np.eye(10)).max() < 4 / np.sqrt(len(runs))


@pytest.mark.parametrize("arms", [45, 208, 333])
def test_a_draw_inverts_the_cumulative_integer_weights(arms):
    rng = np.random.default_rng(arms)
    weights = rng.integers(0, 3, (512, arms), np.uint32)
    words = np.r_[0, 2**32 - 1, rng.integers(2**32, size=510)].astype(np.uint32)
    weights[-1] = 0
    cumulative = weights.cumsum(axis=1, dtype=np.uint64)
    points = words * cumulative[:, -1] >> 32
    expected = [*map(np.searchsorted, cumulative[:-1], points + 1), discrete.NO_ARM]
    for engine, positions in on_every_engine(discrete.draw, words, weights):
        np.testing.assert_array_equal(positions, expected, engine)


@pytest.mark.parametrize(
    "size", [71, *(pytest.param(n, marks=pytest.mark.slow) for n in (17, 32, 230))]
)
def test_a_draw_among_flags_picks_the_flag_that_the_word_numbers(size):
    rng = np.random.default_rng(size)
    words = np.resize(np.uint32([0, 2**32 - 1, *rng.integers(2**32, size=61)]), 256)
    flags = rng.random((256, size)) < np.linspace(0, 1, 256)[:, None] ** 4
    expected = [
        np.flatnonzero(row)[int(word) * int(row.sum()) >> 32] if row.any() else discrete.NO_ARM
        for word, row in zip(words, flags, strict=True)
    ]
    for engine, positions in on_every_engine(discrete.draw, words, flags):
        np.testing.assert_array_equal(positions, expected, engine)


def test_argmax_is_uniform_among_exact_maximisers_only():
    values = jnp.array([1.0, np.nextafter(np.float32(1), 0), 1.0, -np.inf, 1.0])
    keys = jax.random.split(jax.random.key(0), 30_000)
    counts = np.bincount(jax.vmap(jb.random.argmax, (0, None))(keys, values), minlength=5)
    assert counts[[1, 3]].tolist() == [0, 0]
    assert scipy.stats.chisquare(counts[::2]).pvalue > 1e-4


@pytest.mark.parametrize(("low", "high"), [(0, 7), (-3, 4), (-(2**31), 2**31 - 1)])
def test_randint_is_uniform_on_its_range(low, high):
    draws = np.asarray(jb.random.randint(jax.random.key(0), (70_000,), low, high), np.int64)
    assert low <= draws.min() <= draws.max() < high
    counts = np.bincount((draws - low) * 7 // (high - low))
    assert scipy.stats.chisquare(counts).pvalue > 1e-4
    assert scipy.stats.chisquare(counts * [1.1, 1, 1, 1, 1, 1, 1]).pvalue < 1e-4


def test_randint_takes_the_arguments_of_jax():
    key, lows = jax.random.key(0), np.array([1, 5, 9])
    for randint in jb.random.randint, jax.random.randint:
        draws = randint(key, (2, 3), minval=lows, maxval=np.array([2, 5, 0]), dtype=jnp.int8)
        np.testing.assert_array_equal(draws, np.int8([lows, lows]), strict=True)
    with pytest.raises(TypeError, match=r"maxval=2\.5"):
        jb.random.randint(key, (), 0, 2.5)
