import os

from blocksight.analysis.watch import folders
from blocksight.analysis.watch.folders import FolderScanner


def old_file(path, content="x"):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content)
    os.utime(path, (0, 0))
    return str(path)


def test_a_round_looks_at_few_old_files_and_still_misses_no_change(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_TURNS_A_ROUND", 10)
    paths = [old_file(tmp_path / "day" / f"{number}.jsonl") for number in range(100)]
    old_file(tmp_path / "state" / "own.jsonl")
    (tmp_path / "day" / "loop").symlink_to(tmp_path)
    scanner = FolderScanner([str(tmp_path)], str(tmp_path / "state"))
    assert scanner.scan()[0].keys() == set(paths)
    assert scanner.scan() == ({}, [])

    added = old_file(tmp_path / "new" / "file.jsonl")
    os.replace(old_file(tmp_path / "day" / ".draft", "replaced"), paths[0])
    os.remove(paths[1])
    changed, gone = scanner.scan()
    assert (changed.keys(), gone) == ({added, paths[0]}, [paths[1]])

    for path in paths[2:]:
        with open(path, "a") as file:
            file.write("grown")
    rounds = [scanner.scan()[0] for _ in range(11)]
    assert max(map(len, rounds)) == 10 and sorted(path for each in rounds for path in each) == sorted(
        paths[2:]
    )
