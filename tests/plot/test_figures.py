import pytest

from tvrepair.errors import InputError
from tvrepair.plot.figures import new_figure, plain, save_figure


def test_labels_that_look_like_mathtext_or_private_names_are_drawn(tmp_path):
    figure, axes = new_figure()
    for label in (r"$\nonsense$", "_hidden"):
        axes.plot([0, 1], label=plain(label))
    assert len(axes.legend().get_texts()) == 2
    save_figure(figure, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_an_unknown_picture_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png"):
        save_figure(new_figure()[0], tmp_path / "plot.doc")
