"""Redraws the pictures in docs/images. Run it from the project's folder."""

from matplotlib.figure import Figure

from lr_decay import cli
from lr_decay import schedules as s
from lr_decay.schedules import sampling

GALLERY = {
    "Exponential": s.Exponential(0.1, 200, 0.6, staircase=True),
    "NaturalExp": s.NaturalExp(0.1, 200, 0.5),
    "InverseTime": s.InverseTime(0.1, 100, 0.5),
    "InverseSqrt": s.InverseSqrt(0.1, 50),
    "Power": s.Power(0.1, 100),
    "PiecewiseConstant": s.PiecewiseConstant([400, 700], [0.1, 0.04, 0.01]),
    "Polynomial": s.Polynomial(0.1, 400, power=2.0, cycle=True),
    "Cosine": s.Cosine(0.1, 1000),
    "CosineRestarts": s.CosineRestarts(0.1, 140, m_mul=0.8),
    "LinearCosine": s.LinearCosine(0.1, 1000, num_periods=2.5),
    "NoisyLinearCosine": s.NoisyLinearCosine(0.1, 1000, initial_variance=0.05),
    "Constant": s.Constant(0.1),
    "Linear": s.Linear(0.1, 0.01, 800),
    "Ramp": s.Ramp(0.1, 0.0, 1000, "1-sqrt"),
    "Rex": s.Rex(0.1, 1000),
    "Cyclic": s.Cyclic(0.01, 0.1, 125, mode="halving"),
    "OneCycle": s.OneCycle(0.1, 1000),
    "warmup_cosine": s.warmup_cosine(0.1, 1000, 100),
    "warmup_linear": s.warmup_linear(0.1, 1000, 100),
    "warmup_stable_decay": s.warmup_stable_decay(0.1, 1000, 100, 250),
    "warmup, then cooldown": s.InverseSqrt(0.1, 100).warmup(100).cooldown(at=750, steps=250),
}

figure = Figure(figsize=(10, 11), dpi=90, layout="constrained")
panels = figure.subplots(7, 3, sharex=True, sharey=True).flat
for axes, (name, schedule) in zip(panels, GALLERY.items(), strict=True):
    axes.plot(*sampling.sample(schedule, 1000), linewidth=1.2)
    axes.set(title=name, ylim=(0, 0.125))
    axes.spines[["top", "right"]].set_visible(False)
figure.supxlabel("step")
figure.supylabel("learning rate")
figure.savefig("docs/images/gallery.png")

cli.main(["plot", "examples/recipe.yaml", "--steps=56250", "--output", "docs/images/recipe.png"])
