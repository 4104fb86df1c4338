"""Blood flow speed from an OCTA image. The defaults are the published loss and augmentation."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.tasks import augmentation
from octaflow_jax.tasks.flow_ordinal import ordinal_entropy
from octaflow_jax.tasks.flow_scores import MAX_SPEED, PUBLISHED_CROP, flip_blend, flow_scores
from octaflow_jax.tasks.task import Arrays, Example, Panel, Task

LEAST_TRAINED_SPEED = 1.0


@dataclasses.dataclass(frozen=True)
class Flow(Task):
    """Regression of speed, over the pixels whose label exceeds 1.

    Attributes:
        protocol: `published` drops the registration borders, in training too, and scores the
            blend with the mirrored prediction.
        label: The measured `odt`, or the true `speed` of synthetic pairs.
        log_weight: Of 10·√(mean d² − variance_focus·(mean d)²), d being the error of log speed.
        linear_weight: Of the root mean square error of speed, which looks after fast vessels.
        relative_weight: Of the mean of |error| / label.
        vessel_weight: Of the cross-entropy of the `vessels` output, where an example has a mask.
        ordinal_weight: Of the ordinal entropy of the `features` output.
        rotation: The largest rotation, in degrees.
        zoom: The largest factor of enlargement or reduction.
        vertical_flip: Whether rows are mirrored at random, as columns always are.
        brightness: With probability ½ the image is scaled by a factor within this of 1.
        intensity: The strength of `augmentation.vary_intensity`.
    """

    name: ClassVar[str] = "flow"

    crop: tuple[int, int] = (480, 960)
    protocol: Literal["whole", "published"] = "whole"
    label: Literal["odt", "speed"] = "odt"
    log_weight: float = 1.0
    variance_focus: float = 0.85
    linear_weight: float = 0.0
    relative_weight: float = 0.0
    vessel_weight: float = 0.0
    ordinal_weight: float = 0.0
    rotation: float = 2.5
    zoom: float = 1.0
    vertical_flip: bool = False
    brightness: float = 0.1
    intensity: float = 0.0

    @property
    def retained(self) -> tuple[str, ...]:
        return ("vessels",) if self.vessel_weight else ()

    def prepare(self, example: Example) -> Arrays:
        if self.label not in example:
            raise InputError(f"{example['name']}: a flow model needs an `{self.label}` label")
        speed = example["odt"] / np.float32(1000) if self.label == "odt" else example["speed"]
        arrays = {"image": example["image"], "speed": speed, "valid": example["valid"]}
        vessels = example.get("vessels", example.get("own_vessels"))
        if self.vessel_weight:
            arrays["vessels"] = (
                np.zeros_like(example["valid"]) if vessels is None else vessels > 0.5
            )
        if self.protocol == "published":
            arrays = {k: v[PUBLISHED_CROP] for k, v in arrays.items()}
        return arrays | {"has_vessels": np.bool_(vessels is not None)}

    def augment(self, key: jax.Array, arrays: Arrays) -> Arrays:
        keys = jax.random.split(key, 4)
        angle, zoom, brighten, gain = jax.random.uniform(keys[0], [4], minval=-1)
        if self.rotation or self.zoom != 1:
            matrix = augmentation.rotation(angle * self.rotation) * self.zoom**zoom
            arrays = augmentation.warp(arrays, matrix)
        arrays = augmentation.flip(keys[1], arrays, axis=1)
        if self.vertical_flip:
            arrays = augmentation.flip(keys[2], arrays, axis=0)
        image = jnp.minimum(arrays["image"] * (1 + (brighten > 0) * gain * self.brightness), 255)
        if self.intensity:
            image = augmentation.vary_intensity(keys[3], image, self.intensity)
        return arrays | {"image": image}

    def loss_sums(self, outputs: Arrays, batch: Arrays) -> Arrays:
        for field, output in (("vessel_weight", "vessels_logits"), ("ordinal_weight", "features")):
            if getattr(self, field) and output not in outputs:
                raise InputError(f"task.{field} needs a network that outputs {output}")
        used = batch["valid"] & (batch["speed"] > LEAST_TRAINED_SPEED)
        label = jnp.where(used, batch["speed"], 1)
        error = used * (outputs["speed"] - label)
        d = used * jnp.log(jnp.maximum(outputs["speed"], 1e-6) / label)
        sums = {
            "pixels": used.sum(dtype=jnp.float32),
            "d": d.sum(),
            "d_squared": (d**2).sum(),
            "error_squared": (error**2).sum(),
            "relative": (abs(error) / label).sum(),
        }
        if self.vessel_weight:
            known = batch["valid"] & batch["has_vessels"][:, None, None]
            logits = outputs["vessels_logits"]
            sums["vessels"] = (known * (jax.nn.softplus(logits) - logits * batch["vessels"])).sum()
            sums["vessel_pixels"] = known.sum(dtype=jnp.float32)
        if self.ordinal_weight:
            sums["ordinal"] = jax.vmap(ordinal_entropy)(outputs["features"], label, used).sum()
            sums["images"] = used.any((1, 2)).sum(dtype=jnp.float32)
        return sums

    def loss(self, sums: Arrays) -> Arrays:
        def mean(name: str, count: str = "pixels") -> jax.Array:
            return sums[name] / jnp.maximum(sums[count], 1)

        spread = mean("d_squared") - self.variance_focus * mean("d") ** 2
        terms = {"log": self.log_weight * 10 * _root(spread)}
        if self.linear_weight:
            terms["linear"] = self.linear_weight * _root(mean("error_squared"))
        if self.relative_weight:
            terms["relative"] = self.relative_weight * mean("relative")
        if self.vessel_weight:
            terms["vessels"] = self.vessel_weight * mean("vessels", "vessel_pixels")
        if self.ordinal_weight:
            terms["ordinal"] = self.ordinal_weight * mean("ordinal", "images")
        return terms

    def infer(self, network: Callable[[Any], Arrays], images: Any) -> Arrays:
        speed = network(images)["speed"]
        if self.protocol == "published":
            speed = flip_blend(speed, network(images[..., ::-1])["speed"][..., ::-1])
        return {"speed": speed}

    def predict(self, model: Callable[[np.ndarray], Arrays], example: Example) -> Arrays:
        return self.infer(model, self.prepare(example)["image"])

    def scores(self, maps: Arrays, arrays: Arrays) -> Arrays:
        return flow_scores(maps["speed"], arrays["speed"], arrays["valid"])

    def panels(self, maps: Arrays, arrays: Arrays) -> list[Panel]:
        label = np.where(arrays["valid"], arrays["speed"], np.nan)
        return [
            Panel("OCTA", arrays["image"]),
            Panel("ODT" if self.label == "odt" else "True speed", label, "turbo", (0, MAX_SPEED)),
            Panel("Prediction", maps["speed"], "turbo", (0, MAX_SPEED)),
            Panel("Error", maps["speed"] - label, "coolwarm", (-MAX_SPEED / 2, MAX_SPEED / 2)),
        ]


def _root(square: jax.Array) -> jax.Array:
    """A square root whose gradient is finite at zero."""
    return jnp.sqrt(jnp.maximum(square, 1e-12))
