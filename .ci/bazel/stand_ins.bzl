"""Stand-ins for the rule sets that Bazel would download: each rule is Bazel 6's built-in one."""

_MACRO = "def {rule}(**attributes):\n    native.{rule}(**attributes)\n"

def _write_macros(repository):
    package = repository.attr.package
    repository.file(package + "/BUILD")
    macros = [_MACRO.format(rule = rule) for rule in repository.attr.rules]
    repository.file(package + "/defs.bzl", "\n".join(macros))

stand_in = repository_rule(
    _write_macros,
    attrs = {"package": attr.string(), "rules": attr.string_list()},
)
