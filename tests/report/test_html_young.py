"""Homes with little in them, in a real browser."""

from journals import case, command, loaded, steady, write_run
from pages import drawn, go, names, opened, tabs, view
from playwright.sync_api import expect
from showcase import MARKUP, write_history

from compilewatch.store.publish import publish


def report(browser, home, *run):
    path = home.path.parent / "report.html"
    assert command(home, "report", *run, "--format", "html", "--output", path) == (0, "", "")
    return opened(browser, path.as_uri())


def test_an_empty_database_and_then_a_first_run(browser, home):
    assert command(home, "report", "--format", "html")[0] == 2  # no home at all is more likely a mistake
    publish(home)
    with report(browser, home) as page:
        expect(page.locator("h1")).to_have_text("No runs yet")
    assert command(home, "report")[0] == command(home, "report", "--format", "html", "--fail-on", "open")[0] == 2

    write_history(home, nights=1)
    with report(browser, home) as page:
        expect(view(page).locator("h1")).to_have_text("2 cases did not pass.")
        assert tabs(page) == ["Overview", "Models", "Graph breaks", "Kernels", "Exporters", "Environment"]
        for title in tabs(page):
            go(page, title)
        go(page, "Models").get_by_role("searchbox").fill("vision")
        page.get_by_role("button", name="Speedup").click()
        expect(names(page)).to_have_text(["unet vision", "resnet18 vision", "vit vision"])
        page.get_by_role("link", name="unet").click()
        expect(view(page)).to_contain_text("There is none yet.")


def test_a_quiet_night_is_one_line_whatever_came_later(browser, home):
    odd = f"$${MARKUP}$$"
    for night, (compiled_ms, version) in enumerate([(10, odd), (10.1, odd), (40, "2.14.0")]):
        write_run(home, night, [("performance", case("m"), steady(20, compiled_ms))], torch_version=version)
    with report(browser, home, "night-0001") as page:
        expect(view(page).locator("h1, h2")).to_have_text(["No new regressions.", "Totals"])
        go(page, "Models").get_by_role("link", name="m", exact=True).click()
        chart = page.get_by_role("img", name="Compiled time over time")
        seen = drawn(chart)
        assert (seen["lines"], seen["above"]) == ([{"x": [0, 1], "y": [10, 10.1], "marker": "circle"}], [[0, odd]])
        point = chart.evaluate("({view: {frame}}) => ({x: frame.x_scale.compute(1), y: frame.y_scale.compute(10.1)})")
        chart.hover(position=point)
        expect(page.get_by_text("10.1 ms\ntorch")).to_contain_text(odd)


def test_a_run_that_ended_before_its_results(browser, home):
    write_run(home, 0, [("load", case("m"), loaded())])
    write_run(home, 1, [("load", case("m"), None)])
    write_run(home, 2, [], state="failed")
    with report(browser, home, "night-0001") as page:
        expect(go(page, "Models")).to_contain_text("no result")
    with report(browser, home) as page:
        expect(view(page).locator("h1.bad")).to_contain_text("the run's state is failed")
        page.get_by_role("link", name="m", exact=True).click()
        expect(view(page)).to_contain_text("Not one of this run's cases.")
        expect(go(page, "Compare")).to_contain_text("not run")


def test_an_imported_history(browser, home, tmp_path):
    rows = [f"2026-01-0{day},m,{each}" for day in (1, 2, 3) for each in (f"speedup,{4 - day}", f"graph_breaks,{day}")]
    (tmp_path / "history.csv").write_text("\n".join(["date,model,metric,value", *rows]))
    assert command(home, "import", tmp_path / "history.csv")[0] == 0
    with report(browser, home) as page:
        assert drawn(page.locator(".finding .chart").first)["lines"][0]["y"] == [1, 2, 3]
        assert "Graph breaks" not in tabs(page)  # it has their number, but not their causes
