"""The man page agrees with --help."""
import re
import subprocess

from conftest import ROOT

PAGE = ROOT / "docs/kbench.1"


def commands(kbench):
    return re.findall(r"^  ([a-z]+) ", kbench("--help").stdout, re.M)


def option_lines(kbench, command):
    """Each option's line of help, by its long name."""
    lines = re.findall(r"^  (?:-\w, )?(--?[a-z-]+)(.*)", kbench(command, "--help").stdout, re.M)
    return {"--help": "", **{"--output" if name == "-o" else name: text for name, text in lines}}


def entries():
    """Each option's commands and text, by its long name."""
    found = re.findall(r"^\.It .*Fl (-[a-z-]+) .*Bq (.*)\n((?:(?!\.It |\.El).*\n)*)", PAGE.read_text(), re.M)
    return {f"-{name}": (set(users.split(", ")), text) for name, users, text in found}


def test_it_is_clean():
    said = subprocess.run(["mandoc", "-Tlint", PAGE], capture_output=True, text=True)
    # Whether other programs' pages are installed is no matter of ours, nor is this machine's clock.
    assert [line for line in (said.stdout + said.stderr).splitlines()
            if not re.search("referenced manual not found|mandoc.db|date in the future", line)] == []


def test_it_has_each_command(kbench):
    text = PAGE.read_text()
    assert re.findall(r"^\.It Cm (\w+)$", text, re.M) == commands(kbench)
    synopsis = text.split(".Sh DESCRIPTION")[0]
    assert re.findall(r"^\.Nm\n\.Cm (\w+)$", synopsis, re.M) == commands(kbench) + ["help"]


def test_it_has_each_option_with_its_commands_choices_and_defaults(kbench):
    users = {}
    for command in commands(kbench):
        for name, text in option_lines(kbench, command).items():
            users.setdefault(name, set()).add(command)
            choices = re.search(r"(\.?\w+(, | or ))+\.?\w+(?=$| \(JUnit)", text.replace(" (default)", ""))
            facts = re.findall(r"\((?:default )?([0-9.]+)", text)
            facts += re.split(", | or ", choices[0]) if choices else []
            assert [fact for fact in facts if fact not in entries().get(name, ((), ""))[1]] == [], name
    assert users == {name: entry[0] for name, entry in entries().items()}
