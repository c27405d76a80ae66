"""A repository with a real project in it, and the events that GitHub would send about it."""

import json
import os
import shutil
import subprocess
from copy import deepcopy

from planner.ci.command import ci
from planner.domain.request import Location, Request
from tests.ci.github.server import REPOSITORY

_GIT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
_GIT |= {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


class Team:
    """The warehouse's project lies in a subfolder of the repository."""

    def __init__(self, warehouse, github, scratch):
        self.warehouse, self.github, self.scratch = warehouse, github, scratch
        self.root = warehouse.root.parent
        (self.root / ".gitignore").write_text("*.duckdb*\n.cache\nlogs\nscratch*\n__pycache__\n")
        self.git("init", "--quiet", "--initial-branch=main")
        self.publish(self.commit())

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.root,
            env=os.environ | _GIT,
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout.strip()

    def commit(self, files=None, **models):
        self.warehouse.write(files, **models)
        self.git("add", "--all")
        self.git(
            "commit",
            "--quiet",
            "--allow-empty",
            "--message",
            f"Edit after {len(self.github.requests)} requests",
        )
        return self.git("rev-parse", "HEAD")

    def publish(self, commit):
        self.main = commit
        self.git("update-ref", "refs/remotes/origin/main", commit)

    def checkout(self, commit):
        self.git("checkout", "--quiet", "--detach", commit)
        shutil.rmtree(self.warehouse.root / ".cache" / "model_definition", ignore_errors=True)

    def open(self, number, files=None, /, pull=None, **models):
        self.checkout(self.main)
        self.github.open(number, self.commit(files, **models), self.main, **pull or {})

    def push(self, number, files=None, /, **models):
        head = self.github.pulls[number]["head"]
        self.checkout(head["sha"])
        head["sha"] = self.commit(files, **models)

    def check(self, number, event="pull_request", action="synchronize", pull=None):
        """As a runner would: on a trial merge."""
        pull = pull or self.github.pulls[number]
        self.try_merge(pull)
        return self.run(event, action=action, pull_request=pull)

    def approve(self, number, login="lead", body=""):
        self.github.review(number, login, body=body)
        return self.check(number, "pull_request_review", "submitted")

    def try_merge(self, pull):
        self.checkout(self.main)
        self.git("merge", "--quiet", "--no-ff", "--no-edit", pull["head"]["sha"])

    def merge(self, number):
        """Squashes it. Returns the push event."""
        pull, before = self.github.pulls[number], self.main
        self.checkout(before)
        self.git("merge", "--quiet", "--squash", pull["head"]["sha"])
        self.publish(self.commit())
        pull.update(state="closed", merged_at="2025-03-11T02:00:00Z", merge_commit_sha=self.main)
        return {"ref": "refs/heads/main", "before": before, "after": self.main}

    def promote(self, push):
        self.checkout(push["after"])
        return self.run("push", **push)

    def close(self, number):
        self.github.pulls[number]["state"] = "closed"
        self.checkout(self.main)
        return self.run("pull_request", action="closed", pull_request=self.github.pulls[number])

    def variables(self, event, **payload):
        paths = {
            name: self.scratch / name
            for name in ("GITHUB_EVENT_PATH", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")
        }
        for path in paths.values():
            path.write_text("")
        paths["GITHUB_EVENT_PATH"].write_text(json.dumps({"repository": REPOSITORY, **deepcopy(payload)}))
        return {
            **self.github.variables,
            "GITHUB_EVENT_NAME": event,
            **{name: str(path) for name, path in paths.items()},
        }

    def run(self, event, progress=lambda _: None, gateway=None, **payload):
        location, request = (
            Location((self.warehouse.root,), gateway),
            Request(execution_time=self.warehouse.now),
        )
        with self.warehouse.counting():
            return ci(location, request, variables=self.variables(event, **payload), progress=progress)

    @property
    def summary(self):
        return (self.scratch / "GITHUB_STEP_SUMMARY").read_text()

    def comment(self, number):
        (body,) = self.github.bodies(number)
        return body

    def environments(self):
        return {name for (name,) in self.warehouse.sql("SELECT name FROM sqlmesh._environments")}

    def schemas(self):
        return {name for (name,) in self.warehouse.sql("SELECT schema_name FROM information_schema.schemata")}


def checks(report):
    return {check.name: check.status for check in report.checks}
