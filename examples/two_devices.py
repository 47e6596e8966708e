"""Trains on two mirrored devices, with the schedule, optimizer and strategy from one file."""

from pathlib import Path

import digits
import tensorflow as tf

from lr_decay.keras import FitToRun, LearningRateLogger
from lr_decay.optimizers import load_optimizer, nest_of

FILE = Path(__file__).with_name("optimizer.yaml")

# Two virtual CPUs, so that this runs anywhere.
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    model = digits.classifier()
    model.compile(load_optimizer(FILE), digits.LOSS)
print(" > ".join(type(member).__name__ for member in nest_of(model.optimizer)))

callbacks = [FitToRun(), LearningRateLogger()]
model.fit(digits.X_TRAIN, digits.Y_TRAIN, digits.BATCH_SIZE, 12, verbose=2, callbacks=callbacks)
print(f"Test accuracy: {digits.accuracy(model):.1%}")
