"""The manual and the examples, against the product. tests/sql has the documented queries."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from interface import config_keys, flags
from journals import case, command, steady, write_run
from manual import DOCS, blocks_of
from measuring import WITHOUT_INDUCTOR

from compilewatch.cli import app
from compilewatch.contract.home import Home
from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan
from compilewatch.store import schema

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
PAGES = {
    path: path.read_text()
    for path in [
        ROOT / "README.md",
        EXAMPLES / "README.md",
        ROOT / "CHANGELOG.md",
        ROOT / "tests" / "README.md",
        *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("docs/guides/*.md")]),
    ]
}
MANUAL = "\n".join(PAGES.values())


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


def commands():
    job = re.search(r"compilewatch compare .*\n.*", (EXAMPLES / "github-actions.yml").read_text())[0]
    lines = [
        *"".join(blocks("sh")).splitlines(),
        *re.findall(r"\| `(compilewatch [^`]*)` \|", PAGES[EXAMPLES / "README.md"]),
        job,
    ]
    return [
        shlex.split(line.partition(">>")[0], comments=True)[1:] for line in lines if line.startswith("compilewatch ")
    ]


@pytest.mark.parametrize("words", commands(), ids=shlex.join)
def test_each_command_is_understood(words):
    found = typer.main.get_command(app).commands[words[0]]
    assert found.make_context(words[0], words[1:]).args == []


def test_the_commands_that_only_read_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run(home := Home(tmp_path / "home"), 0, [("performance", case("a"), steady(4, 2))])
    reading = [words for words in commands() if words[0] in ("init", "query", "report", "list", "export")]
    assert len(reading) > 5
    assert [(words, done) for words in reading if (done := command(home, *words))[0]] == []


def test_the_sample_history_is_imported(home, tmp_path):
    [sample] = blocks("csv")
    (path := tmp_path / "history.csv").write_text(sample)
    assert command(home, "import", path)[1].startswith("Imported 3 rows into 2 runs")


@pytest.mark.parametrize("text", blocks("toml"), ids=lambda text: text.split()[0])
def test_each_config_is_valid(tmp_path, text):
    (path := tmp_path / "compilewatch.toml").write_text(text)
    assert load_config(path, {}) != load_config(None, {})


def test_the_gpu_nightly_can_be_planned():
    said = []
    plan = make_plan(load_config(EXAMPLES / "gpu-nightly.toml", {}), EXAMPLES, "cuda", say=said.append)
    assert ({case.batch_size for case in plan.cases.values() if case.model == "ranker"}, said) == ({1024}, [])


def test_each_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", PAGES[page], re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    broken = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []


def test_each_command_key_and_view_is_in_the_manual():
    wanted = [f"compilewatch {name}" for name in flags() if " " not in name]
    wanted += [key.rpartition(".")[2] for key in config_keys()]
    wanted += [f"`{path.stem}`" for path in (schema.SQL / "views").glob("*.sql")]
    assert [name for name in wanted if name not in MANUAL] == []


@pytest.mark.slow
def test_the_models_and_the_kernel_pass(measure):
    shown = [text for page in ("models.md", "tutorial.md") for _, text in blocks_of(DOCS / page)]
    sources = {f"shown_{number}": text for number, text in enumerate(shown) if "def build(" in text}
    stored = measure(
        sources,
        models=[str(EXAMPLES / "ranker.py")],
        stages=["accuracy", "microbench"],
        microbench={"files": [EXAMPLES / "swiglu.py"], "seconds": 0.01, "budget": 0.01},
        timing={"min_processes": 2, "min_pairs": 2},
        exclude=["*/eager", "*/compiled*"],
        **WITHOUT_INDUCTOR,
    )
    rows = stored.rows("from results where stage in ('accuracy', 'microbench')")
    assert [row["detail"] or row["status"] for row in rows] == ["pass"] * (len(sources) + 3)
