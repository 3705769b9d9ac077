"""The manual's links lead somewhere, in a checkout and once installed."""
import os
import re

import pytest

from conftest import BUILD, ROOT
from installed import run


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    return re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(top):
    """A link may not leave `top`, where it would depend on what else is installed."""
    broken = []
    for page in [top / "README.md", top / "CHANGELOG.md", *top.glob("docs/*.md")]:
        for link in links(page):
            if re.match("https?://", link):
                continue
            name, _, anchor = link.partition("#")
            target = (page.parent / name if name else page).resolve()
            if not (target.is_file() and top.resolve() in target.parents
                    and (not anchor or anchor in anchors(target))):
                broken.append(f"{page.name}: {link}")
    return broken


def test_links_work_in_a_checkout():
    assert broken_links(ROOT) == []


@pytest.mark.skipif(BUILD.name == "sanitize", reason="the sanitizers add nothing to make")
def test_links_work_once_installed(tmp_path):
    run("make", "-j1", f"BUILD={os.path.relpath(BUILD, ROOT)}", "install", f"PREFIX={tmp_path}", cwd=ROOT)
    assert broken_links(tmp_path / "share/doc/kbench") == []


def test_broken_links_are_found(tmp_path):
    top = tmp_path / "doc"
    top.mkdir()
    (tmp_path / "outside.c").touch()
    (top / "CHANGELOG.md").write_text("# What `ab` can't do\n```sh\n# comment\n```\n")
    bad = ["gone.md", "#gone", "CHANGELOG.md#comment", "../outside.c"]
    good = ["CHANGELOG.md", "CHANGELOG.md#what-ab-cant-do"]
    (top / "README.md").write_text(" ".join(f"[x]({link})" for link in bad + good))
    assert broken_links(top) == [f"README.md: {link}" for link in bad]


def test_the_readme_lists_each_page_once():
    table = prose(ROOT / "README.md").split("## Documentation")[1]
    listed = re.findall(r"^\| \[[^]]*\]\(docs/(\S+)\) \|", table, re.M)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_code_names_only_pages_that_exist():
    """The fixtures are copies of released files, which never change."""
    folders = [".ci", "kernels", "mk", "plugins", "scripts", "src", "tests", "web"]
    files = [ROOT / "Makefile", *(path for folder in folders for path in (ROOT / folder).rglob("*"))]
    named = {(str(path.relative_to(ROOT)), page) for path in files
             if path.is_file() and not {"fixtures", "__pycache__"} & set(path.relative_to(ROOT).parts)
             for page in re.findall(r"\bdocs/[\w-]+\.md", path.read_text(errors="replace"))}
    assert named and [(path, page) for path, page in named if not (ROOT / page).is_file()] == []
