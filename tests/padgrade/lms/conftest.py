"""A platform needs only one lesson."""

import pytest


@pytest.fixture
def course(small_course):
    return small_course
