load("@rules_python//python:defs.bzl", "py_library", "py_test")

# Third-party packages come from the active Python environment. setup.py lists them.
py_library(
    name = "lr_decay_lib",
    srcs = glob(["lr_decay/**/*.py"]),
    data = ["lr_decay/py.typed"],
    imports = ["."],
    visibility = ["//visibility:public"],
)

py_library(
    name = "test_support",
    testonly = True,
    srcs = glob(
        ["lr_decay_test/*.py"],
        exclude = ["lr_decay_test/*_test.py"],
    ),
    data = glob([
        "examples/*.yaml",
        "lr_decay_test/saved/**",
    ]),
    deps = [":lr_decay_lib"],
)

# The tests of the core, which need no framework but TensorFlow. pytest runs these and all the others.
[
    py_test(
        name = name,
        size = "medium",
        srcs = ["lr_decay_test/%s.py" % name],
        deps = [
            ":lr_decay_lib",
            ":test_support",
        ],
    )
    for name in [
        "composition_test",
        "config_test",
        "formulas_test",
        "keras_schedule_test",
        "lengths_test",
        "train_interface_test",
        "train_values_test",
    ]
]
