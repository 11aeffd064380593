"""The GPU's jobs written for `torch.compile` and JAX. They take CuPy's arrays where they lie."""

from functools import partial

import cupy as cp
import jax
import jax.numpy as jnp
import numpy as np
import torch
from scipy.optimize import minimize

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_default_matmul_precision", "highest")
torch._dynamo.config.recompile_limit = 64
_compiled = partial(torch.compile, dynamic=False)
_QUERIES_AT_ONCE, _ROWS_AT_ONCE = 512, 1_000_000


def _by_differences(xp, columns, queries):
    """Elementwise, so that a compiler can fuse it with the reduction."""
    return xp.logsumexp(-0.5 * sum((queries[:, j, None] - columns[j]) ** 2 for j in range(len(columns))), 1)


def _by_products(xp, columns, queries):
    return xp.logsumexp(queries @ columns - 0.5 * (columns**2).sum(0), 1) - 0.5 * (queries**2).sum(1)


def _kde(kernel, library, real, points, queries):
    padded = cp.resize(queries.astype(real), (-(-len(queries) // _QUERIES_AT_ONCE), _QUERIES_AT_ONCE, points.shape[1]))
    columns = library.from_dlpack(cp.ascontiguousarray(points.T, real))
    logs = [kernel(columns, library.from_dlpack(part)) for part in padded]
    return cp.from_dlpack(library.concatenate(logs))[: len(queries)].astype(cp.float64)


KDE = {
    name: {
        f"{way.__name__[4:]} in {real}": partial(_kde, compile_(partial(way, functions)), library, real)
        for way in (_by_differences, _by_products)
        for real in ("float32", "float64")
    }
    for name, compile_, functions, library in (
        ("torch.compile", _compiled, torch, torch),
        ("JAX", jax.jit, jax.nn, jnp),
    )
}


def _loss(xp, X, y, theta):
    """With its gradient, and each row's curvature."""
    scores = (X * theta[1:]).sum(1) + theta[0]
    chances = 1 / (1 + xp.exp(-scores))
    loss = (xp.log1p(xp.exp(-abs(scores))) + scores * (scores > 0) - y * scores).sum()
    return loss, xp.concatenate([(chances - y).sum()[None], (chances - y) @ X]), chances * (1 - chances)


def _curvature(X, weights):
    """In single precision, and as many short products: a tall, thin one leaves most of the GPU idle."""
    stacks = (X * weights[:, None] ** 0.5).to(torch.float32).reshape(1_000, -1, X.shape[1])
    return (stacks.mT @ stacks).sum(0), weights @ X, weights.sum()


_torch_loss, _torch_curvature = _compiled(partial(_loss, torch)), _compiled(_curvature)
_jax_loss = jax.jit(lambda *arguments: _loss(jnp, *arguments)[:2])


def _with_prior(theta, loss, gradient):
    return float(loss) + theta[1:] @ theta[1:] / 2, np.array(gradient.tolist()) + np.append(0, theta[1:])


def _lbfgs(loss, library, X, y, enough):
    """Peers are told the objective to reach, and stop there."""
    X, y = library.from_dlpack(X), library.from_dlpack(y.astype(cp.float64))

    def evaluate(theta):
        value, gradient = _with_prior(theta, *loss(X, y, library.from_dlpack(cp.asarray(theta)))[:2])
        return value / len(X), gradient / len(X)

    def stop(intermediate_result):
        if intermediate_result.fun * len(X) <= enough:
            raise StopIteration

    options = {"ftol": 0, "gtol": 0, "maxcor": 50, "maxiter": 300}
    return minimize(evaluate, np.zeros(X.shape[1] + 1), jac=True, method="L-BFGS-B", callback=stop, options=options).x


def _newton(X, y, enough):
    X, y, theta = torch.from_dlpack(X), torch.from_dlpack(y.astype(cp.float64)), np.zeros(X.shape[1] + 1)
    for _ in range(30):
        loss, gradient, weights = _torch_loss(X, y, torch.from_numpy(theta).cuda())
        value, gradient = _with_prior(theta, loss, gradient)
        if value <= enough:
            break
        gram, edge, corner = (part.cpu().numpy() for part in _torch_curvature(X, weights))
        hessian = np.block([[corner, edge], [edge[:, None], gram + np.eye(len(gram))]])
        theta = theta - np.linalg.solve(hessian, gradient)
    return theta


LOGISTIC = {
    "torch.compile, Newton": _newton,
    "torch.compile, L-BFGS": partial(_lbfgs, _torch_loss, torch),
    "JAX, L-BFGS": partial(_lbfgs, _jax_loss, jnp),
}


def _em_sums(softmax, X, whiten, offsets, peaks):
    """Two matrix products: one whitens for every component, and the other is in short stacks."""
    (n_rows, n_columns), count = X.shape, len(peaks)
    shares = softmax(peaks - 0.5 * ((X @ whiten - offsets).reshape(n_rows, count, n_columns) ** 2).sum(2), 1)
    weighted = (shares[:, :, None] * X[:, None]).reshape(500, -1, count * n_columns)
    return shares.sum(0), weighted.sum((0, 1)), (weighted.mT @ X.reshape(500, -1, n_columns)).sum(0)


def _em(kernel, library, X, log_weights, means, covariances):
    whiten = np.linalg.inv(np.linalg.cholesky(covariances))
    peaks = log_weights + np.log(whiten.diagonal(0, 1, 2)).sum(axis=1)
    tables = np.concatenate(whiten).T.copy(), np.einsum("kab,kb->ka", whiten, means).ravel(), peaks
    tables = [library.from_dlpack(cp.asarray(table)) for table in tables]
    parts = [kernel(library.from_dlpack(rows), *tables) for rows in X.reshape(-1, _ROWS_AT_ONCE, X.shape[1])]
    weights, firsts, seconds = (np.array(sum(each).tolist()) for each in zip(*parts, strict=True))
    means = firsts.reshape(means.shape) / weights[:, None]
    return seconds.reshape(covariances.shape) / weights[:, None, None] - means[:, :, None] * means[:, None]


EM = {
    "torch.compile": partial(_em, _compiled(partial(_em_sums, torch.softmax)), torch),
    "JAX": partial(_em, jax.jit(partial(_em_sums, jax.nn.softmax)), jnp),
}
