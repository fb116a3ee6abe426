from rich.table import Table

from blocksight.core.terminal import open_console, plain

ODD = "a\x1b[31m\x9b\u202eb"


def test_no_control_character_reaches_a_terminal(capsys):
    table = Table(ODD, caption=ODD)
    table.add_row(ODD)
    console = open_console()
    for thing in (f"{ODD}\n{ODD}", plain(ODD), table):
        console.print(thing)
    lines = capsys.readouterr().out.split("\n")
    assert lines[:3] == [r"a\x1b[31m\x9b\u202eb"] * 3
    assert all(line.isprintable() for line in lines)
