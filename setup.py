"""The package's metadata. Tool settings are in pyproject.toml."""

from pathlib import Path

from setuptools import find_packages, setup

EXTRAS = {
    "plot": ["matplotlib>=3.8"],
    "torch": ["torch>=2.3"],
    "jax": ["jax>=0.4.38"],
    "paddle": ["paddlepaddle>=3.0"],
    "tf-keras": ["tf_keras"],
    "transformers": ["accelerate", "torch>=2.3", "transformers>=5"],
    "lightning": ["lightning>=2.6"],
    "tensorboard": ["tensorboard"],
    "examples": ["matplotlib>=3.8", "scikit-learn"],
}
TEST_TOOLS = [*EXTRAS["examples"], "hypothesis", "mpmath", "pytest>=8", "pytest-xdist"]
# The peers that the tests compare with. torch is pinned because its releases differ by gigabytes.
TEST_PEERS = ["optax", "orbax-checkpoint", "pandas", "torch==2.13.0"]
LINTERS = ["mypy", "ruff"]

setup(
    name="lr_decay",
    version="0.1.0",
    description="Exact, fast learning-rate schedules for TensorFlow and Keras",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    packages=find_packages(include=["lr_decay", "lr_decay.*"]),
    package_data={"lr_decay": ["py.typed"]},
    python_requires=">=3.11,<3.15",
    install_requires=[
        "absl-py>=2.1",
        "array-api-compat>=1.12",
        "keras>=3.12,<3.17",
        "numpy>=1.26,<2.6",  # TensorFlow 2.22 fails to import beside NumPy 2.6.
        "plotext>=6.1,<7",
        "ruamel.yaml>=0.18",
        "scipy>=1.11",
        "tensorflow>=2.18,<2.23",
    ],
    extras_require={
        **EXTRAS,
        "test": TEST_TOOLS,
        "dev": sorted(set().union(*EXTRAS.values(), TEST_TOOLS, TEST_PEERS, LINTERS)),
    },
    entry_points={"console_scripts": ["lr-decay = lr_decay.cli:run"]},
    classifiers=[
        "Programming Language :: Python :: 3",
        "Topic :: Scientific/Engineering :: Artificial Intelligence",
        "Typing :: Typed",
    ],
)
