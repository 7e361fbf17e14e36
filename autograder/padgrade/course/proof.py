from padgrade.course.grading import unproven  # MOVED  # noqa
