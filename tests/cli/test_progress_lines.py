from lacuna.cli.overrides import impute
from tests.helpers import write_table


def test_each_draw_gets_a_line_where_no_bar_can_be_shown(capsys):
    impute([*write_table(), "imputer=mean", "draws=2", "out=filled.csv"])
    assert capsys.readouterr().err == "Drawing tables: 1 of 2\nDrawing tables: 2 of 2\n"
