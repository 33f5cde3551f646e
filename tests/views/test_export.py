"""Exports read back by pyarrow, and plots."""

import sys

import pyarrow.csv
import pyarrow.parquet
import pytest
from matplotlib import pyplot
from matplotlib.axes import Axes
from support.interpreters import CHECKOUT
from views import traces

import leaktrace
from leaktrace.cli.export import FRAMES

READERS = {"parquet": pyarrow.parquet.read_table, "csv": pyarrow.csv.read_csv}


@pytest.mark.parametrize("form", READERS)
def test_each_frame_is_read_back_with_its_columns_and_totals(cli, killed, tmp_path, form):
    assert cli("export", killed, "-o", tmp_path / "new" / "folder", "--format", form).status == 0
    trace = leaktrace.open(killed)
    for name, frame_of in FRAMES.items():
        table, frame = READERS[form](tmp_path / "new" / "folder" / f"{name}.{form}"), frame_of(trace)
        assert table.column_names == list(frame.columns)
        assert table.num_rows == len(frame)
        assert len(frame) or name in ("descriptors", "segments", "holders")
        for column in frame.select_dtypes("number"):
            assert sum(filter(None, table[column].to_pylist())) == pytest.approx(frame[column].sum(), rel=1e-12)


@pytest.mark.parametrize("form", READERS)
def test_holders_are_exported(cli, tmp_path, form):
    trace = CHECKOUT / "tests/release/pins/0.1.0/resources.ltrace"
    assert cli("export", trace, "-o", tmp_path, "--format", form).status == 0
    assert READERS[form](tmp_path / f"holders.{form}")["kept_by"].to_pylist() == ["children", "previews"]


@pytest.mark.parametrize("form", READERS)
def test_an_empty_trace_gives_empty_tables_and_says_so(cli, empty, tmp_path, form):
    said = cli("export", empty, "-o", tmp_path, "--format", form)
    assert "nothing was recorded" in said.err
    assert READERS[form](tmp_path / f"timeline.{form}").num_rows == 0


def test_parquet_without_pyarrow_says_what_to_install(cli, leaky, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    said = cli("export", leaky, "-o", tmp_path, "--format", "parquet")
    assert said.status == 2
    assert "pip install pyarrow" in said.err


def test_a_file_in_the_folders_place_is_left_alone(cli, leaky):
    said = cli("export", leaky, "-o", leaky)
    assert said.status == 2
    assert "cannot make the folder" in said.err


def test_a_plot_has_axes_for_each_resource_with_the_timelines_values(leaky):
    trace = leaktrace.open(leaky)
    axes = trace.plot()
    assert [ax.get_ylabel() for ax in axes[:3]] == ["shared memory", "host memory", "heap"]
    used, limit = axes[0].get_lines()
    assert max(used.get_ydata()) == trace.timeline.query("resource == 'shm'").bytes.max() == traces.EPOCHS * traces.LEAK
    assert limit.get_ydata()[0] == 512 * traces.MIB
    assert [text.get_text() for text in axes[0].get_legend().get_texts()] == ["live", "/dev/shm", "phase eval"]
    own = pyplot.figure().add_subplot()
    assert trace.plot("npu:1", ax=own) is own
    assert isinstance(trace.plot("heap"), Axes)
    pyplot.close("all")


def test_nothing_to_plot_is_said(leaky, empty):
    with pytest.raises(leaktrace.LeaktraceError, match="no resource 'pinned'; it has shm"):
        leaktrace.open(leaky).plot("pinned")
    with pytest.raises(leaktrace.LeaktraceError, match="nothing to plot"):
        leaktrace.open(empty).plot()
