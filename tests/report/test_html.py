"""A history with regressions, in a real browser."""

import re
import shlex
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from journals import case, command, read
from pages import drawn, go, names, opened, tabs, view
from playwright.sync_api import expect
from showcase import AWKWARD, MARKUP, write_follow_ups, write_history

from compilewatch.contract.home import Home
from compilewatch.report.formats import render_report

LAST = "night-0011"
SHOWN = AWKWARD.replace("\x1b", r"\x1b")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("home"))
    write_history(home)
    write_follow_ups(home)
    return home


@pytest.fixture(scope="module")
def report(home, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    assert command(home, "report", LAST, "--format", "html", "--output", path) == (0, "", "")
    return path


@pytest.fixture
def at(browser, report):
    return lambda address="", **settings: opened(browser, report.as_uri() + address, **settings)


def card(page, model):
    return page.locator(".finding").filter(has=page.get_by_role("link", name=model, exact=True))


def test_the_first_screen_says_what_is_wrong_since_when_and_what_to_do(at, home):
    with at(permissions=["clipboard-read", "clipboard-write"]) as page:
        expect(view(page).locator("h1")).to_have_text(render_report(home, LAST, "text").splitlines()[2])
        expect(page.locator(".finding h3")).to_have_text(["bert", "Scan/export-strict/dynamic", "gpt2", "vit", SHOWN])
        sections = ["New regressions", "Still open 1", "Suspects 1", "Recovered 1", "Improvements 1", "Totals"]
        expect(view(page).locator("h2")).to_have_text([*sections, "Did not pass"])
        bert = card(page, "bert")
        expect(bert).to_be_in_viewport(ratio=1)
        expect(bert).to_contain_text(re.compile(r"good\s*torch 2.13.0.*bad\s*torch 2.14.0.*Blame\s*inductor", re.S))
        assert [line["y"] for line in drawn(bert.locator(".chart"))["lines"]] == [[1] * 11 + [0], [0]]
        bert.get_by_role("button", name="Copy").first.click()
        expect(bert.get_by_role("button")).to_have_text(["Copied", "Copy"])
        expect(bert).to_contain_text("compilewatch bisect --regression")
        copied = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        assert copied[:8] == ["compilewatch", "run", "--model", "bert.py", "--stage", "accuracy", "--torch", "2.14.0"]
        expect(card(page, "gpt2")).to_contain_text("gpt2.py:88 Data-dependent branching")
        expect(card(page, "vit")).to_contain_text("compiled_ms +10.0% (+6.0% to +14.0%), measured again")

        page.get_by_role("link", name="Totals").click()
        rate = page.locator(".tile").first
        expect(rate).to_be_in_viewport()
        expect(rate).to_contain_text(re.compile(r"60.0%\s+3 of 5, was 100.0%"))
        assert drawn(rate.locator(".chart"))["lines"][0]["y"] == [1] * 11 + [0.6]


def test_models_sort_and_filter_and_the_address_keeps_both(at, home):
    slowest_first = read(home, "select model from speedups where run_id = ? and speedup > 0 order by speedup", LAST)
    order = [re.compile(f"^{model} ") for (model,) in slowest_first]
    unmeasured = [re.compile("^bert"), re.compile("^it's")]
    with at("#models") as page:
        page.get_by_role("button", name="Speedup").click()
        expect(names(page)).to_have_text(order + unmeasured)
        page.get_by_role("button", name="Speedup").click()
        expect(names(page)).to_have_text(order[::-1] + unmeasured)
        assert view(page).locator(".sparkline").count() == 8
        view(page).get_by_role("searchbox").fill("VISION")
        expect(names(page)).to_have_text(["resnet18 vision", "unet vision", "vit vision"])
        view(page).get_by_label("Show").select_option("New regressions")
        expect(names(page)).to_have_text(["vit vision"])
        assert page.url.endswith("#models?sort=-speedup&q=VISION&show=new")
        page.reload()
        expect(names(page)).to_have_text(["vit vision"])
        names(page).get_by_role("link").click()
        expect(view(page).locator("h1")).to_have_text("vit pass")
        page.go_back()
        view(page).get_by_role("searchbox").fill("no such model")
        expect(view(page).locator("output")).to_have_text("Nothing matches")


def test_a_models_page_draws_the_view_history(at, home):
    rows = read(home, "select value, high from history where model = 'unet' and metric = 'speedup' order by started_at")
    with at(f"#case?id={case('unet').id}") as page:
        chart = drawn(page.get_by_role("img", name="Speedup over time"))
        line, *marks = chart["lines"]
        assert line["y"] == pytest.approx([value for value, _ in rows], rel=1e-3)
        assert chart["band_tops"][0] == pytest.approx([high for _, high in rows if high], rel=1e-2)
        assert {(*mark["x"], mark["marker"]) for mark in marks} == {(7, "x"), (11, "star")}
        assert chart["above"] == [[0, "2.12.0"], [5, "2.13.0"], [11, "2.14.0"]]
        speedup = page.get_by_role("img", name="Speedup over time")
        speedup.drag_to(speedup, source_position={"x": 200, "y": 80}, target_position={"x": 300, "y": 90}, steps=5)
        assert speedup.evaluate("chart => chart.view.model.x_range.start") > 1
        zoomed = speedup.locator(".bk-Figure").element_handle()
        speedup.dblclick()
        zoomed.wait_for_element_state("hidden")
        for words in ("recovered on 2026-01-12", "2 times eager's error", "AOTAutograd"):
            expect(view(page)).to_contain_text(words)

        page.goto(page.url.replace(case("unet").id, case("resnet18").id))
        expect(view(page).locator("h1")).to_have_text("resnet18 pass")
        lines = drawn(page.get_by_role("img", name="Speedup over time"))["lines"]
        assert sorted(len(line["x"]) for line in lines) == [2, 10]  # other shapes at first


def test_graph_breaks_kernels_exporters_and_noise(at, home):
    with at("#breaks") as page:
        expect(page.locator(".cause > summary b")).to_have_text(["Data-dependent branching", "Tensor.item", MARKUP])
        expect(page.locator(".cause").first).to_contain_text("3 models")
        page.locator(".cause").nth(1).get_by_role("link", name="lstm").click()
        expect(view(page)).to_contain_text("lstm.py:31 Tensor.item (2 times)")

        chart = drawn(go(page, "Kernels").get_by_role("img", name="GB/s of softmax"))
        eager, compiled = chart["lines"]
        sql = "select gb_per_s from microbench where run_id = ? and model like 'softmax%compiled' order by ms"
        assert compiled["y"] == pytest.approx([speed for (speed,) in read(home, sql, LAST)])
        assert (chart["below"], chart["ceiling"]) == ([[0, "512x256"], [1, "512x1024"], [2, "512x16384"]], [12])
        assert eager["marker"] != compiled["marker"]

        go(page, "Exporters").get_by_label("Show").select_option("Changed")
        expect(view(page).locator("tbody tr:visible > th")).to_have_text(["Scan"])
        page.get_by_role("link", name="broke").click()
        expect(view(page).locator("pre")).to_have_text(f"Unsupported: {MARKUP}")

        expect(go(page, "Environment")).to_contain_text("another process took 40% of the cores")


def test_any_two_runs_compare_as_the_macros_do(at, home):
    base = "night-0001"  # on which one model had other shapes
    ratios = "coalesce(columns('_ratio'), 0)"  # speedup, compiled time, cold compile and peak memory
    rows = "rows => rows.map(row => [row.querySelector('a')?.hash, ...[...row.cells].map(cell => cell.dataset.value)])"

    def numbers(cells):
        return pytest.approx([float(cell or 0) for cell in cells], rel=1e-3)

    with at("#compare?base=night-0005") as page:
        page.get_by_label("Base").select_option(base)
        expect(view(page)).to_have_attribute("data-pair", "1,11")
        shown = {row[0][-16:]: row[3:7] for row in page.locator("[data-cases] tbody tr").evaluate_all(rows)}
        expected = read(home, f"select case_id, {ratios} from compare_runs(?, ?)", base, LAST)
        assert {case_id: rest for case_id, *rest in expected} == {key: numbers(row) for key, row in shown.items()}
        suites = read(home, f"select {ratios} from compare_summary(?, ?) order by suite", base, LAST)
        shown = page.locator("[data-suites] tbody tr").evaluate_all(rows)
        assert [list(suite) for suite in suites] == [numbers(row[3:]) for row in shown]
        view(page).get_by_label("Show").select_option("Status differs")
        expect(names(page)).to_have_count(3)


def test_a_regression_leads_to_its_bisection(at):
    with at() as page:
        expect(card(page, "gpt2")).to_contain_text("last good 2.11.0, first bad 2.14.0, with 1 untested")
        page.get_by_role("link", name="See the bisection").click()
        steps = ["good last good", "skipped", "bad first bad", "bad"]
        expect(view(page).locator("tbody td:nth-child(2)")).to_have_text(steps)
        expect(view(page).locator(".diff .good").last).to_have_text("+tmp1 = tmp0.expm1();")
        commits = view(page).get_by_role("link", name="commits").get_attribute("href")
        assert re.fullmatch(r"https://github.com/pytorch/pytorch/compare/2110f+\.\.\.2140f+", commits)
        go(page, "Experiments").get_by_role("link", name="compare: 2.11.0").click()
        expect(view(page).locator("h1")).to_have_text("Worse in 3 of 4 cases.")


def test_an_experiments_report_opens_on_it(browser, home, tmp_path):
    command(home, "report", "night-0900", "--format", "html", "--output", tmp_path / "r.html")
    with opened(browser, (tmp_path / "r.html").as_uri()) as page:
        expect(view(page).locator("h1")).to_have_text("Worse in 3 of 4 cases.")
        for words in ("wrong: accuracy pass -> mismatch", "m.py:7: item", "2x (1.87x to 2.15x)"):
            expect(view(page)).to_contain_text(words)
        view(page).get_by_label("Show").select_option("Worse")
        expect(names(page)).to_have_text(["slow", "slow"])
        expect(go(page, "Compare").get_by_label("Base")).to_have_value("night-0900")
        go(page, "Models").get_by_role("link", name="wrong").click()
        expect(view(page).locator("pre")).to_have_text("output differs")


def test_names_errors_and_notes_stay_text_and_every_view_fits_a_dark_phone(at):
    with at(viewport={"width": 375, "height": 700}, color_scheme="dark") as page:
        expect(card(page, SHOWN).locator("dd", has_text=MARKUP)).to_have_text([MARKUP, MARKUP])  # error and note
        card(page, SHOWN).get_by_role("link", name=SHOWN).click()
        expect(view(page).locator("h1")).to_have_text(f"{SHOWN} mismatch")
        drawn(view(page).locator(".chart").first)
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        for title in tabs(page):
            go(page, title)
            assert page.evaluate("document.documentElement.scrollWidth") == 375, title
        drawn(go(page, "Kernels").locator(".chart").first)  # it was left before it could be drawn
        assert page.locator("img, a[href=x]").count() == 0
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")


def test_they_stay_text_in_markdown_and_the_terminal(home):
    text, markdown = (render_report(home, LAST, each) for each in ("text", "markdown"))
    assert f"accepted   {MARKUP}" in text and SHOWN in text
    assert "\x1b" not in text + markdown
    prose = re.sub(r"```sh\n.*\n```", "", markdown).replace("<br>", "")
    assert r"accepted: \</script\>\<img" in prose and not re.search(r"(?<!\\)[<&]", prose)


def test_an_address_that_names_nothing_says_so(at):
    with at("#case?id=%22]") as page:
        expect(view(page).locator("h1")).to_have_text("This report has no such case")
        page.goto(page.url.partition("#")[0] + "#compare?base=gone&sort=nothing")
        expect(view(page).locator(".notice")).to_have_text("This report has no run gone, so base is night-0010.")


def test_it_works_from_a_host_with_a_strict_policy(browser, report):
    class Host(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("Content-Security-Policy", "connect-src 'none'; form-action 'none'")
            super().end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Host, directory=report.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with opened(browser, f"http://127.0.0.1:{server.server_port}/{report.name}") as page:
            chart = drawn(page.locator(".chart").first)
        server.shutdown()
    assert chart["lines"][-1]["y"] == [0]


def test_without_scripts_the_findings_and_tables_are_still_there(browser, report):
    with opened(browser, report.as_uri(), java_script_enabled=False) as page:
        assert card(page, "bert").is_visible()
        assert page.get_by_role("rowheader", name="resnet18").is_visible()
