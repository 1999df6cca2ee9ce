"""Which tests tests/run.sh selects, in a copy of the tree that these tests may change."""
import shutil
import subprocess

import pytest
from lab import ROOT


@pytest.fixture
def tree(tmp_path):
    return shutil.copytree(ROOT, tmp_path / "tree", symlinks=True,
                           ignore=shutil.ignore_patterns(".git", "build", "build-*"))


def run(tree, *words, status=0):
    done = subprocess.run([tree / "tests/run.sh", *words], cwd=tree / "src", text=True,
                          capture_output=True)
    assert done.returncode == status, done.stderr
    return done


def selected(tree, *words):
    return set(run(tree, "--list", *words).stdout.split())


def test_a_file_selects_its_area(tree):
    area = selected(tree, "ship")
    unit = {path for path in area if path.startswith("tests/unit/")}
    assert {"tests/unit/test_spool.c", "tests/system/test_delivery.py"} <= area
    assert "tests/system/test_wire.py" not in area
    for word in "src/ship/spool.c", "ship/spool.h", "tests/system/test_delivery.py":
        assert selected(tree, word) == area, word
    assert selected(tree, "src/ship") == selected(tree, "ship", "kafka")
    assert selected(tree, "ship", "--unit") == selected(tree, "tests/unit/test_spool.c") == unit
    run(tree, "--list", "shipp", status=2)
    run(tree, "LICENSE", status=1)


def test_the_quick_run_has_every_test_file(tree):
    files = {str(path.relative_to(tree)) for folder in ("unit", "system")
             for path in tree.glob(f"tests/{folder}/test_*")}
    assert selected(tree, "quick") == selected(tree, "tests/support/lab.py") == files


def test_changed_takes_the_branchs_commits_and_edits_and_new_files(tree):
    def git(command):
        subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid",
                        *command.split()], cwd=tree, check=True, capture_output=True)

    for command in "init -b main", "add .", "commit -m tree", "switch -c topic":
        git(command)
    assert selected(tree, "changed") == set()
    git("rm src/ship/spool.c")
    git("commit -m removal")
    (tree / "src/advise/facts.c").write_text("")
    (tree / "src/filter/new.c").touch()
    assert selected(tree, "changed") == selected(tree, "ship", "advise", "filter")


def test_the_check_names_what_belongs_to_no_area_and_what_has_gone(tree):
    run(tree, "--check")
    added = ["src/novel/a.c", "src/capture/novel/a.c", "include/fastpkt/novel.h",
             "tests/unit/test_novel.c", "tests/system/test_novel.py"]
    for name in added:
        (tree / name).parent.mkdir(exist_ok=True)
        (tree / name).touch()
    (tree / "tests/system/test_echo.py").unlink()
    said = run(tree, "--check", status=1).stderr
    assert [name for name in [*added, "tests/system/test_echo.py"] if name not in said] == []
