"""Muon (Jordan et al., 2024): momentum that is made orthogonal before it is applied.

On small convolutional networks it reaches Adam's loss in far fewer steps.
"""

import jax
import jax.numpy as jnp
import optax


def orthogonalized(kernel: jax.Array) -> jax.Array:
    """`kernel` as a matrix [inputs, outputs] with its singular values brought near 1.

    It is scaled to about the size of an update of Adam's, so that the two share a rate.
    """
    x = kernel.reshape(-1, kernel.shape[-1])
    x = x / (jnp.linalg.norm(x) + 1e-12)
    for _ in range(5):  # Newton–Schulz, with the authors' coefficients.
        gram = x.T @ x
        x = 3.4445 * x + x @ (2.0315 * gram @ gram - 4.775 * gram)
    return 0.2 * max(x.shape) ** 0.5 * x.reshape(kernel.shape)


def muon_or(other: optax.GradientTransformation) -> optax.GradientTransformation:
    """Muon for the kernels of spatial convolutions, and `other` for all other parameters."""

    def kinds(params: optax.Params) -> optax.Params:
        return jax.tree.map(lambda p: "muon" if p.ndim == 4 and len(p) > 1 else "other", params)

    muon = optax.chain(
        optax.trace(0.95, nesterov=True),
        optax.stateless_with_tree_map(lambda momentum, _: orthogonalized(momentum)),
    )
    return optax.multi_transform({"muon": muon, "other": other}, kinds)
