"""Open HTML reports in a real browser, and watch for what must never happen."""

from contextlib import contextmanager

from playwright.sync_api import expect

expect.set_options(timeout=20_000)  # a busy machine is slow to draw


@contextmanager
def opened(browser, url, **settings):
    """A page that must log no error and ask for nothing but itself."""
    complaints, document = [], url.partition("#")[0]
    with browser.new_context(**settings) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda request: request.url.partition("#")[0] != document and complaints.append(request.url))
        page.goto(url)
        yield page
    assert complaints == []


def view(page):
    return page.locator("[data-view]:visible")


def tabs(page):
    """Their titles, without the counts."""
    return [text.rstrip("0123456789 ") for text in page.locator("nav a").all_inner_texts()]


def go(page, title):
    tab = page.locator("nav").get_by_role("link", name=title)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    return view(page)


def names(page):
    """Of the rows that the view's sortable table shows."""
    return view(page).locator(".sortable tbody tr:visible > th")


_DRAWN = """chart => {
    const figure = chart.view.model;
    const named = name => figure.renderers.filter(each => each.name === name);
    const values = (renderer, field) => [...renderer.data_source.data[renderer.glyph[field].field]];
    return {
        lines: named("markers").map(each => (
            {x: values(each, "x"), y: values(each, "y"), marker: each.glyph.marker.value}
        )),
        band_tops: named("band").map(each => values(each, "y2")),
        ceiling: named("ceiling").map(each => values(each, "y")[0]),
        ...Object.fromEntries(["above", "below"].map(side => [
            side, figure[side].flatMap(axis => [...axis.major_label_overrides ?? []].map(([at, {text}]) => [at, text]))
        ])),
    };
}"""


def drawn(chart):
    """What Bokeh holds for a chart, once it has been scrolled to. `above` and `below` are its axes' labels."""
    chart.scroll_into_view_if_needed()
    expect(chart).to_have_attribute("data-drawn", "")
    return chart.evaluate(_DRAWN)
