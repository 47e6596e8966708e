"""The ways in which the real runs of Keras, `Trainer` and Lightning are broken."""

from lr_decay.schedules import warmup_cosine

PLAN = warmup_cosine(0.1, 60, 12)

DIAGNOSES = {
    "fast": "too fast",
    "slow": "too slowly",
    "restarted": "restarted at step 30",
    "still": "never moved",
    "scaled": "scaled by 1.02",
    "cut": "cut at step 3",
    "short": "planned shorter",
    "long": "planned longer",
}


def assert_verdict(test, report, fault):
    """A sound run passes, and a broken one gets its own diagnosis and no other."""
    found = [name for name, words in DIAGNOSES.items() if words in (report.cause or "")]
    expected = [fault] if fault in DIAGNOSES else []
    test.assertEqual((report.ok, found), (not expected, expected), report)
