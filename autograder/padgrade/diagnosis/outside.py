from padgrade.diagnosis.explain import changed_argument_findings as overwriting  # MOVED  # noqa
