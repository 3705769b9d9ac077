"""A user's git repository. No verdict depends on the machine: a slow commit does 30 times the work."""
import json
import subprocess

from conftest import ROOT

CASE = "gemm:m=6,n=7,k=8"
WIDE = ["--threshold", "200", "--time", "120", "--skip-check", "repeat,state,special,bounds"]
SIDES = (ROOT / "tests/plugins/sides.c").read_text()
BUILD = f"echo $PWD >>$BUILDS && cc -O1 -shared -fPIC -I{ROOT}/kernels mine.c -o mine.so"


class Repository:
    def __init__(self, kbench, name="a repo"):
        self.kbench, self.folder = kbench, kbench.directory / name
        self.scratch, self.log = kbench.directory / "tmp dir", kbench.directory / "builds"
        self.folder.mkdir()
        self.scratch.mkdir(exist_ok=True)
        self.log.touch()
        self.env = {"TMPDIR": str(self.scratch), "BUILDS": str(self.log), "GITHUB_BASE_REF": "",
                    "CI_MERGE_REQUEST_DIFF_BASE_SHA": ""}
        self.git("init", "-q", "-b", "main")
        self.write({"mine.c": '#include "knobs.h"\n' + SIDES, ".gitignore": "*.so\nruns\n"})
        self.count = 0

    def git(self, *arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *author, *arguments], cwd=self.folder, text=True).strip()

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def commit(self, subject=None, files=None, **knobs):
        """The macros of sides.c, and BROKEN for a commit that doesn't compile."""
        self.count += 1
        lines = ["#error" if name == "BROKEN" else f"#define {name} {value}" for name, value in knobs.items()]
        self.write({"knobs.h": "\n".join(lines) + "\n", **(files or {})})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject or f"Change {self.count}")
        return self.git("rev-parse", "HEAD")

    def builds(self):
        return self.log.read_text().splitlines()

    def assert_clean(self):
        assert len(self.git("worktree", "list").splitlines()) == 1 and not list(self.scratch.iterdir())

    def __call__(self, *arguments, env=None, **options):
        done = self.kbench(*arguments, **{"cwd": self.folder, **options}, env={**self.env, **(env or {})})
        self.assert_clean()
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--format", "json", **options).stdout)
