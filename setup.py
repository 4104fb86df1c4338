"""Installs `octaflow_jax`, with `datasets/` and `launch/` as subpackages of it."""

import pathlib
import re

import setuptools

ROOT = pathlib.Path(__file__).parent
BESIDE = ("datasets", "launch")

packages = setuptools.find_packages(include=["octaflow_jax*"])
packages += [
    f"octaflow_jax.{name}"
    for name in setuptools.find_namespace_packages(
        include=[f"{folder}*" for folder in BESIDE], exclude=["*__pycache__"]
    )
]
packages += [
    "octaflow_jax.inference.bundled",
    *(
        f"octaflow_jax.inference.bundled.{path.parent.name}"
        for path in ROOT.glob("octaflow_jax/inference/bundled/*/model.json")
    ),
]

setuptools.setup(
    name="octaflow-jax",
    version=re.findall(r'__version__ = "(.+)"', (ROOT / "octaflow_jax/__init__.py").read_text())[0],
    description="Blood flow speed, segmentation and biomarkers from OCT angiography, in JAX",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=packages,
    package_dir={f"octaflow_jax.{folder}": folder for folder in BESIDE},
    package_data={
        "": [
            "py.typed",
            "*.pyi",
            "*.html",
            "*.css",
            "*.js",
            "*.json",
            "*.safetensors",
            "*.md",
            "*.sh",
        ]
    },
    entry_points={"console_scripts": ["octaflow = octaflow_jax.launch.cli:main"]},
    install_requires=[
        "absl-py>=2.1",
        "chex>=0.1.90",
        "etils[epath]",
        "filelock",
        "flatbuffers",  # jax.export needs it to store traces.
        "flax>=0.12",
        "huggingface-hub",
        "imagecodecs",
        "importlib-resources",  # TFDS needs it without saying so.
        "jax>=0.10.2",
        "lazy-loader>=0.4",
        "matplotlib>=3.9",
        'ml-dtypes!=0.7.0; python_version < "3.12"',  # With NumPy 2.4 it takes 0.7 s to import.
        "numpy>=2.1",
        "openpyxl",
        "optax>=0.2.5",
        "orbax-checkpoint>=0.11",
        "pillow>=11",
        "pydicom>=3",
        "safetensors",
        "scikit-image>=0.25",
        "scipy>=1.14",
        "tensorboardX",
        "tensorflow-datasets>=4.9.9",
        "tifffile",
        "tqdm",
    ],
    extras_require={
        "cuda12": ["jax[cuda12]"],
        "cuda13": ["jax[cuda13]"],
        "tpu": ["jax[tpu]", "gcsfs"],
        "torch": ["torch>=2.10"],
        "dev": ["build", "hypothesis", "mypy", "pytest", "pytest-xdist", "ruff", "skan"],
    },
)
