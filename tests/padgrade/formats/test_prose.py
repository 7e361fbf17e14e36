"""What a student typed keeps its meaning when it is shown."""

import pytest

from padgrade.formats.prose import markdown


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("2*3*4 and (n-1)*s + 2**k", "2*3*4 and (n-1)*s + 2**k"),
        ("**odd** and *even*", "<strong>odd</strong> and <em>even</em>"),
        (r"$$\begin{aligned}a &= 2\\ b &= 1\end{aligned}$$", "<mtable"),
        (r"\begin{align}a &= 2\end{align}", "<mtable"),
        (r"$a \not= b$", "≠"),
        (r"$\cancel{2} 1$", r"<code>\cancel{2} 1</code>"),
        (r"$\begin{eqnarray}a &=& 2\end{eqnarray}$", "<code>"),
    ],
)
def test_prose(typed, shown):
    assert shown in markdown(typed)
