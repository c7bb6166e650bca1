"""How often intervals hold the truth, and the sampler beside NumPyro's.

python -m benchmarks.posterior [coverage | numpyro] [--repeats N]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

from benchmarks.few_rows import TASKS
from benchmarks.public import exact, leaf_rows
from benchmarks.store import Store, markdown_table, mean_sd
from skbk import ACClassifier, Logistic, Network, Node
from skbk._network.kinds import effects, linear, regression
from skbk._training.hmc import diagnose
from tests.networks import public_network

STORE = Store("posterior")
N_ROWS, N_COLUMNS, N_EFFECTIVE = 200, 12, 400


def held(name, target, n_rows, seed):
    """Give the share of true probabilities within their 90% intervals, the width and R-hat.

    Last comes the share that would be held if no interval were extended to 0 or 1.
    """
    network = public_network(name)
    X, y = leaf_rows(network, target, n_rows, seed)
    X_test = leaf_rows(network, target, 300, 1000 + seed)[0]
    true = exact(network, target, X, y).predict_proba(X_test)
    classifier = ACClassifier(network.forget(), target, n_draws=200, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        low, high = classifier.fit(X, y).predict_interval(X_test)
    drawn = [classifier.model_.drawn(i).posteriors(X_test, False)[0] for i in range(200)]
    ends = (low, high), np.quantile(drawn, [0.05, 0.95], axis=0, method="weibull")
    share, central = (((a <= true) & (true <= b)).mean() for a, b in ends)
    return share, (high - low).mean(), classifier.r_hat_, central


def coverage(repeats):
    rows, shares = [], []
    for task in TASKS:
        keys = [(*task, N_ROWS, seed) for seed in range(repeats)] + [(*task, 4 * N_ROWS, 0)]
        *few, more = (STORE.get(key, lambda key=key: held(*key)) for key in keys)
        share, widths, r_hats, central = np.transpose(few)
        shares.append([100 * share.mean(), 100 * central.mean()])
        cells = [mean_sd(100 * share, 0), mean_sd(100 * central, 0)]
        cells += [f"{widths.mean():.3f}", f"{more[1]:.3f}"]
        rows.append([", ".join(task), *cells, f"{r_hats.max():.2f}"])
    rows.append(["mean", *(f"{mean:.1f}" for mean in np.mean(shares, axis=0)), None, None, None])
    sizes = (f"Width, {n} rows" for n in (N_ROWS, 4 * N_ROWS))
    header = ["Task", "Held, %", "By quantiles alone, %", *sizes, "R-hat"]
    print(markdown_table(header, rows), end="\n\n")


def peer_sampler(X, y):
    """NUTS on the same model, with one chain and in single precision."""
    import jax
    import numpyro
    import numpyro.distributions as distributions
    from numpyro.infer import MCMC, NUTS

    median = np.quantile(X, 0.5, axis=0, method="inverted_cdf")
    spread = 1.4826 * np.median(np.abs(X - median), axis=0)
    standard, size = (X - median) / spread, linear._FREE_SPREAD / np.sqrt(N_COLUMNS)

    def model(standard, y):
        scale = numpyro.sample("scale", distributions.LogNormal(0, effects.SCALE_SPREAD))
        units = numpyro.sample("units", distributions.Normal().expand([N_COLUMNS]))
        level = numpyro.sample("level", distributions.Normal(0, regression._INTERCEPT_SPREAD))
        slopes = numpyro.deterministic("slopes", size * scale * units)
        numpyro.sample("y", distributions.BernoulliLogits(level + standard @ slopes), obs=y)

    def sampler(n_draws):
        chain = MCMC(
            NUTS(model),
            num_warmup=200,
            num_samples=n_draws,
            progress_bar=False,
            jit_model_args=True,
        )

        def run(seed):
            chain.run(jax.random.PRNGKey(seed), standard, y)
            return np.asarray(chain.get_samples()["slopes"])[:, None] / spread

        return run

    return sampler


def our_sampler(X, y):
    table = pd.DataFrame(X).add_prefix("x")
    network = Network(
        [*(Node(c, float) for c in table), Node("y", [0, 1], list(table), Logistic())]
    )

    def sampler(n_draws):
        def run(seed):
            fitted = ACClassifier(network, "y", n_draws=n_draws, random_state=seed).fit(table, y)
            return fitted.draws_

        return run

    return sampler


def slopes_of(draws):
    if isinstance(draws, np.ndarray):
        return draws
    return np.reshape([d["y"].knowledge.coefficients for d in draws], (-1, 4, N_COLUMNS))


def numpyro(repeats):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, N_COLUMNS))
    y = (rng.logistic(size=N_ROWS) < X @ rng.normal(0, 0.4, N_COLUMNS)) * 1
    rows, ends = [], []
    for name, sampler in (("skbk", our_sampler(X, y)), ("NumPyro", peer_sampler(X, y))):
        # Each takes the fewest draws that give every coefficient enough effective ones.
        for n_draws in range(400, 4000, 100):
            run = sampler(n_draws)
            effective = [diagnose(slopes_of(run(seed)))[1].min() for seed in range(3)]
            if np.mean(effective) >= N_EFFECTIVE:
                break
        seconds = []
        for seed in range(repeats):
            start = time.perf_counter()
            run(seed)
            seconds.append(time.perf_counter() - start)
        rows.append([name, n_draws, f"{np.mean(effective):.0f}", mean_sd(seconds, 3)])
        many = slopes_of(sampler(8000)(0)).reshape(-1, N_COLUMNS)
        ends.append(np.quantile(many, [0.05, 0.95], axis=0))
    print(markdown_table(["Sampler", "Draws", "Effective", "Seconds"], rows), end="\n\n")
    apart = np.abs(ends[0] - ends[1]) / np.ptp(ends[1], axis=0)
    print(f"The ends of 90% intervals differ by at most {apart.max():.1%} of their width.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["coverage", "numpyro"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for table in arguments.tables:
        {"coverage": coverage, "numpyro": numpyro}[table](arguments.repeats)
