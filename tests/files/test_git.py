from pathlib import Path

import pytest

from planner.domain.errors import PlannerError
from planner.files.git import find_repository
from tests.repository import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my repo", {"a b/x.sql": "one\n", "a*/y.sql": "star\n", "other/z.sql": "z\n"})


def files(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_merge_base_is_where_the_branch_left_the_ref(repo):
    fork = repo.git("rev-parse", "HEAD")
    repo.commit({"later.txt": ""})
    repo.git("switch", "-q", "-c", "topic", fork)
    repo.commit({"mine.txt": ""})
    assert find_repository(repo.root / "a b").merge_base("main") == fork


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("--output=x", "is not a git ref"),
        ("", "is not a git ref"),
        ("a\nb", "is not a git ref"),
        ("mian", "has no commit mian. Check the name"),
        ("main:other", "has no commit"),
        ("release", "Did you mean origin/release"),
    ],
)
def test_what_names_no_commit_is_refused(repo, ref, message):
    repo.git("update-ref", "refs/remotes/origin/release", "HEAD")
    with pytest.raises(PlannerError, match=message):
        find_repository(repo.root).merge_base(ref)


def test_a_folder_outside_any_repository_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    with pytest.raises(PlannerError, match="is not in a git repository"):
        find_repository(tmp_path)


def test_a_missing_git_is_named(repo, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(PlannerError, match="git cannot be run"):
        find_repository(repo.root)


def test_a_repository_without_commits_is_refused(tmp_path):
    with pytest.raises(PlannerError, match="Commit a first version"):
        find_repository(Repo(tmp_path).root).merge_base("HEAD")


def test_a_shallow_clone_is_told_how_to_get_its_history(repo, tmp_path):
    fork = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-q", "-c", "topic")
    repo.commit({"mine.txt": ""})
    repo.git("clone", "-q", "--depth=1", "--no-single-branch", repo.root.as_uri(), str(tmp_path / "clone"))
    clone = find_repository(tmp_path / "clone")
    for ref in ("origin/main", "origin/absent"):
        with pytest.raises(PlannerError, match=r"git fetch --unshallow.*fetch-depth: 0"):
            clone.merge_base(ref)
    repo.git("-C", str(clone.root), "fetch", "-q", "--unshallow")
    assert clone.merge_base("origin/main") == fork


def test_a_file_is_read_as_it_was(repo):
    (repo.root / "link.sql").symlink_to("a b/x.sql")
    repo.commit()
    repo.write({"a b/x.sql": "two\n", "new.sql": ""})
    repository = find_repository(repo.root)
    assert repository.read("main", repo.root / "a b/x.sql") == b"one\n"
    assert repository.read("main", repo.root / "link.sql") == b"one\n"
    assert repository.read("main", repo.root / "new.sql") is None
    with pytest.raises(PlannerError, match="is a folder"):
        repository.read("main", repo.root / "other")


def test_an_export_holds_the_named_folders_and_leaves_the_repository_alone(repo, tmp_path, monkeypatch):
    repo.git("config", "core.splitIndex", "true")
    repo.write({"a*/y.sql": "staged\n"})
    repo.git("add", "-A")
    before = repo.contents()
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    find_repository(repo.root).export("main", tmp_path / "out", [Path("a*"), Path("absent")])
    assert files(tmp_path / "out") == {"a*/y.sql": b"star\n"}
    assert repo.contents() == before


def test_an_export_is_a_checkout_and_not_an_archive(repo, tmp_path):
    repo.commit({".gitattributes": "other export-ignore\n*.sql text eol=crlf\n"})
    find_repository(repo.root).export("main", tmp_path / "out", [Path("other")])
    assert files(tmp_path / "out") == {"other/z.sql": b"z\r\n"}


def test_a_submodule_is_exported_at_the_commit_that_was_recorded(repo, tmp_path):
    inner = Repo(repo.root / "lib", {"m.py": "old"})
    repo.commit()
    inner.commit({"m.py": "new"})
    assert find_repository(repo.root).export("main", tmp_path / "out", [Path("lib")]) == []
    assert files(tmp_path / "out") == {"lib/m.py": b"old"}
    (inner.root / ".git").rename(tmp_path / "gone")
    assert find_repository(repo.root).export("main", tmp_path / "again") == [Path("lib")]
