"""The page, as a person uses it in Chromium and in Firefox.

fixtures/report has two real profiles for it. vww_busy.opm is 200 runs of a MobileNet under XNNPACK
on a busy machine, from a version that kept no slow runs. jax_seven_runs is from jax 0.10.2.
"""

import json
import re
import sys

import browsers
import pytest

pytestmark = pytest.mark.heavy

PEAKS = ["--peak-flops", "1e11", "--peak-bandwidth", "2e10"]
VWW, VWW_WARMUP, NET = "vww_96_float · Steady state", "vww_96_float · Warm-up", "net · Steady state"
COVERS_ALL = "covers all models and phases"
# Records the texts of the timeline's latest drawing, with their sizes and right edges on screen.
WATCH_CANVAS = """() => {
    const pen = CanvasRenderingContext2D.prototype, {fillText, scale} = pen;
    pen.scale = function (...factors) { window.drawn = []; scale.apply(this, factors); };
    pen.fillText = function (text, x, y, most = 1e9) {
        const zoom = this.getTransform().a * this.canvas.clientWidth / this.canvas.width;
        const right = (x + Math.min(most, this.measureText(text).width)) * zoom;
        drawn.push({text, x, y, right, size: parseFloat(this.font) * zoom});
        fillText.call(this, text, x, y, most);
    };
}"""
# On a clock of its own, with room for 64 events. "net" has 100 runs of 1 ms, but the fifth has 7 ms
# of SPILL too. ADD fails in its warm-up, and "other" reports a failure of its own. No warm-up run
# is kept for being slow.
HOST = r"""
#include <opmeter.h>
#include "check.h"
static opmeter_context *context;
static uint64_t now = 1000;
static uint64_t read_clock(void *unused) { (void)unused; return now; }
static void op(const char *type, int64_t index, uint64_t us) {
    opmeter_span span = opmeter_event_begin(context, type, OPMETER_EVENT_OP, index, 0);
    now += us * 1000;
    opmeter_event_end(context, span);
}
static void warm_other_up(uint64_t us) {
    opmeter_span run = opmeter_run_begin(context, "other", OPMETER_PHASE_WARMUP);
    op("GATHER", 0, us);
    opmeter_run_end(context, run);
}
static void run_models(void) {
    warm_other_up(90);
    for (int at = -1; at < 100; at++) {
        opmeter_span run =
            opmeter_run_begin(context, "net", at < 0 ? OPMETER_PHASE_WARMUP : OPMETER_PHASE_STEADY);
        op("Convolution", 0, at == 95 ? 900 : 700);
        if (at == 4) op("SPILL", 2, 7000);
        op("ADD", 1, 300);
        if (at < 0) opmeter_telemetry_report_op_event(context, "ADD", 1, 0, 3);
        opmeter_run_end(context, run);
    }
    warm_other_up(30);
    warm_other_up(20);
    opmeter_span run = opmeter_run_begin(context, "other", OPMETER_PHASE_STEADY);
    op("GATHER", 0, 5);
    opmeter_telemetry_report_event(context, "Resize", OPMETER_CODE_ERROR);
    opmeter_run_end(context, run);
}
/* Sampling is random, so this goes on until so many runs in a row were left out. */
static void run_until_left_out(int wanted) {
    for (int left_out = 0; left_out < wanted;) {
        opmeter_span run = opmeter_run_begin(context, "net", OPMETER_PHASE_STEADY);
        left_out = opmeter_run_is_sampled(context, run) ? 0 : left_out + 1;
        op("ADD", 1, left_out ? 2000 : 1000);
        opmeter_run_end(context, run);
    }
}
int main(int argc, char **argv) {
    opmeter_context_options options = {
        .struct_size = sizeof options, .timeline_capacity = 64, .now_ns = read_clock};
    CHECK_OK(opmeter_context_new(&options, &context));
    if (argc > 2) run_until_left_out(atoi(argv[2]));
    else run_models();
    opmeter_profile *profile;
    CHECK_OK(opmeter_context_snapshot(context, &profile));
    CHECK_OK(opmeter_profile_write(profile, NULL, NULL, argv[1]));
    return 0;
}
"""


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def tab(request, root, run, tool, venv):
    if request.param == "chromium":
        driver = tool("chromedriver")
    else:
        tool("micromamba")
        prefix = run(root / "tools/scripts/conda-env", "geckodriver-0.37.1", "geckodriver=0.37.1")
        driver = prefix.stdout.strip() + "/bin/geckodriver"
    sys.path.extend(map(str, venv("browser").glob("lib/*/site-packages")))
    with browsers.start(request.param, tool(request.param), driver) as browser:
        browser.script.add_preload_script(WATCH_CANVAS)
        yield browsers.Page(browser)


@pytest.fixture
def page(tab):
    tab.errors.clear()
    yield tab
    tab.driver.switch_to.default_content()
    assert tab.errors == []


@pytest.fixture(scope="module")
def inputs(compile_c, root, run, tmp_path_factory):
    folder, fixtures = tmp_path_factory.mktemp("profiles"), root / "tests/fixtures"
    host = compile_c(HOST)
    run(host, folder / "net.opm")
    run(compile_c(root / "examples/server/server.c"), folder / "server.opm")
    for name, runs in [("sampled", "3"), ("seldom_sampled", "100")]:
        run(host, folder / f"{name}.opm", runs, env={"OPMETER_OVERHEAD": "0.00001"})
    return {
        "vww": fixtures / "report/vww_busy.opm",
        "jax": fixtures / "report/jax_seven_runs.trace.json.gz",
        **{path.stem: path for path in folder.iterdir()},
    }


@pytest.fixture
def show(inputs, opmeter, page, tmp_path):
    """Opens the page of `report WORDS`, where a word may name an input. Gives the JSON report."""

    def write_and_open(*words, **how):
        words = [inputs.get(word, word) for word in words]
        opmeter("report", *words, "-o", tmp_path / "page.html")
        page.open(tmp_path / "page.html", **how)
        return json.loads(opmeter("report", *words, "-f", "json").stdout)

    return write_and_open


def nanoseconds(text):
    """The first time in a text."""
    figure, unit = re.search(r"([\d.]+) ([nµm]?s)\b", text).groups()
    return float(figure) * 1000 ** ["ns", "µs", "ms", "s"].index(unit)


def near(ns):
    """The page shows three digits."""
    return pytest.approx(ns, rel=0.005)


def drawn(page):
    return [one["text"] for one in page.evaluate("drawn")]


def place(op):
    inside = "" if op["parent"] is None else f"{op['parent']}/"
    return f"{op['graph']}:{inside}{op['index']}"


def open_row(page):
    [text] = page.texts("#ops [aria-expanded=true] > td:first-child")
    return text


def is_in_sight(page, selector):
    """Whether it is what the window shows just inside its top left corner."""
    hit = "document.elementFromPoint(box.left + 12, box.top + 5)"
    return all(page.each(selector, f"(box => it.contains({hit}))(it.getBoundingClientRect())"))


def test_each_section_follows_the_menu_or_says_that_it_covers_all(page, show):
    report = show("vww", "net")
    page.choose(VWW_WARMUP)
    [warmup] = [runs for runs in report["warmup"]["runs"] if runs["model"] == "vww_96_float"]
    assert nanoseconds(page.text(".card")) == near(warmup["mean_ns"])
    assert set(page.column("Calls")) == {"1"}
    assert COVERS_ALL in page.text("#source")
    assert all(str(process["id"]) in page.text("#source") for process in report["processes"])
    # The other models' failures are not this one's.
    assert page.all("#warnings .bad") == []
    assert "There are failures in net · Warm-up" in page.text("#warnings")
    page.click("#timeline", "All")
    assert VWW_WARMUP in page.text(".caption") and not any("GATHER" in it for it in drawn(page))

    page.click("#warnings", "net · Warm-up")
    assert page.chosen() == "net · Warm-up" and "ADD 0:1 failed" in page.text("#warnings")
    assert "Resize" not in page.text("#warnings")
    assert page.text(".caption") == "The timeline has no events of net · Warm-up."

    page.choose("other · Steady state")
    assert "Resize" in page.text("#warnings .bad") and "ADD" not in page.text("#warnings")
    page.click("#timeline", "All")
    assert "GATHER 0:0" in drawn(page) and "with 1 of its 1 run" in page.text(".caption")
    assert sum(text.startswith("python") for text in drawn(page)) == 0
    page.one("#timeline input").click()
    assert "all models" in page.text(".caption")
    assert sum(text.startswith("python") for text in drawn(page)) == 1


def test_the_profilers_share_says_that_it_covers_all(page, show):
    report = show("vww", "server")
    page.choose(VWW_WARMUP)
    [card] = [text for text in page.texts(".card") if text.startswith("Profiler's share")]
    assert COVERS_ALL in card and nanoseconds(card) == near(report["overhead_ns"])


def test_the_page_opens_with_the_findings_of_the_chosen_view(page, show):
    report = show("vww", "net")
    for choice, part in [(VWW, report), (VWW_WARMUP, report["warmup"])]:
        page.choose(choice)
        wanted = [one["message"] for one in part["findings"] if one["model"] == "vww_96_float"]
        assert wanted and page.texts("main > :first-child li") == wanted
    assert any(one["model"] == "net" for one in report["findings"])
    page.choose("other · Steady state")
    assert page.all("#findings") == []


def test_the_view_is_in_the_address_and_back_returns_to_it(page, show, tmp_path):
    def is_showing(choice, op_type):
        return page.chosen() == choice and op_type in page.column("Type")

    show("vww", "net")
    assert is_showing(NET, "SPILL")
    page.choose(VWW_WARMUP)
    page.click_link("Timeline")
    address = page.driver.current_url
    assert address.endswith("#model=vww_96_float&phase=warmup")
    (tmp_path / "elsewhere.html").write_text("<p>elsewhere")
    for leave, come_back in [
        (lambda: page.driver.get((tmp_path / "elsewhere.html").as_uri()), page.driver.back),
        (lambda: page.choose("other · Steady state"), page.driver.back),
        (lambda: None, page.driver.refresh),
        (lambda: page.driver.get("about:blank"), lambda: page.driver.get(address)),
    ]:
        leave()
        come_back()
        page.wait_for(
            lambda: page.all("select") and is_showing(VWW_WARMUP, "TfLiteXNNPackDelegate")
        )
        assert set(page.column("Calls")) == {"1"}

    show("vww", "net", fragment="#model=gone&phase=%&ops.sort=-nothing")
    assert is_showing(NET, "SPILL")


def test_the_filter_and_the_sort_survive_a_change_of_model(page, show):
    report = show("vww", "net")
    page.one("#ops input").send_keys("convolution (")
    page.click("#ops", "p50")
    assert page.all("#ops .row") == []
    ops = [op for op in report["ops"] if "Convolution (" in op["type"]]
    for change in [lambda: page.choose(VWW), page.driver.refresh]:
        change()
        assert page.one("#ops input").get_property("value") == "convolution ("
        assert page.texts("#ops [aria-sort=descending]") == ["p50"]
        assert page.column("Op") == [place(op) for op in sorted(ops, key=lambda op: -op["p50_ns"])]


def test_the_slowest_run_is_shown_after_the_timeline_dropped_it(page, show):
    show("net")
    page.click("#timeline", "All")
    assert not any("SPILL" in text for text in drawn(page))
    for button in [("#timeline", "Slowest run"), ("#slowest-runs", "8.00 ms")]:
        page.click("#timeline", "Last run")
        assert page.text(".caption") == "The last run, of 1.00 ms."
        page.click(*button)
        assert re.match("The slowest run, of 8.00 ms.* copy", page.text(".caption"))
        assert "SPILL 0:2" in drawn(page)


def test_a_slowest_run_that_was_not_kept_gets_a_note(page, show):
    show("net")
    page.choose("other · Warm-up")
    page.click("#timeline", "Slowest run")
    assert page.text(".caption") == (
        "The slowest run, of 90.0 µs, is no longer in the timeline. "
        "This is the slowest of the 2 runs left, of 30.0 µs. "
        "It is the oldest there, and may have lost its first events."
    )

    [runs] = show("vww")["runs"]
    page.click("#timeline", "Slowest run")
    assert page.text(".caption") == "The slowest run, of 44.4 ms." and runs["slowest"] == []


def test_a_slowest_run_that_is_in_the_timeline_is_shown_with_its_workers(page, show):
    runs = show("server")["runs"][0]
    page.click("#timeline", "Slowest run")
    assert re.fullmatch(r"The slowest run, of [\d.]+ .?s\.", page.text(".caption"))
    assert nanoseconds(page.text(".caption")) == near(runs["max_ns"])
    assert "NPU:0: queue 0" in drawn(page)


def test_under_a_budget_the_timeline_says_which_runs_have_ops(page, show):
    show("sampled")
    assert page.text(".caption").startswith("The last sampled run") and "ADD 0:1" in drawn(page)
    show("seldom_sampled")
    assert "ADD 0:1" in drawn(page) and "copy" in page.text(".caption")
    page.click("#timeline", "Last run")
    assert "ADD 0:1" not in drawn(page) and "was sampled" in page.text(".caption")
    page.click("#timeline", "Slowest run")
    assert page.text(".caption").startswith("The slowest run, of 2.00 ms. It was not sampled")


def test_a_filtered_page_says_so_and_gives_the_share_of_its_rows(page, show):
    everything = show("vww")
    assert page.all("#filtered") == [] and "filtered out" not in page.text(".legend")
    legend = page.texts(".legend > span")
    [whole] = [text for text in legend if "DWConv" in text]
    kept = show("vww", "--filter", "dwconv")["ops"]
    share = sum(op["self_share"] for op in kept)
    assert 0.1 < share < 0.3
    assert '--filter "dwconv"' in page.text("#filtered")
    counts = f"{len(kept)} of {len(everything['ops'])} ops, with {share:.1%} of the time"
    assert counts in page.text("#filtered")
    rest = sum(op["self_share"] for op in everything["ops"]) - share
    assert page.texts(".legend > span")[:2] == [whole, f"filtered out {rest:.1%}"]
    widths = page.each(".split > div", "it.offsetWidth / it.parentNode.offsetWidth")
    assert widths[0] == pytest.approx(share, abs=0.005)
    assert page.texts("#flame-view .scope") == page.texts("#timeline .scope") == ["not filtered"]

    # A limit on the rows takes nothing from the bar.
    show("vww", "--top", "2")
    assert page.texts(".legend > span") == legend and "31 more rows" in page.text("#ops")
    show("vww", "net", "--filter", "<b>nothing")
    assert '"<b>nothing"' in page.text("#filtered") and "0 of 3 ops" in page.text("#filtered")


def test_the_keyboard_reaches_and_reads_rows_points_frames_and_events(page, show):
    ops = show("vww", *PEAKS)["ops"]
    page.tab_to("#ops .row")
    page.press("DOWN", "ENTER")
    assert open_row(page) == place(ops[1]) and ops[1]["name"] in page.text(".detail")

    def walk(section, key, steps):
        """What is read out at each step."""
        texts = [page.text(f"{section} .readout")]
        for _ in range(steps):
            page.press(key)
            texts.append(page.text(f"{section} .readout"))
        return texts

    # Each drawing is one stop, however much it holds.
    page.tab_to("circle", most=2)
    points = len(page.all("circle"))
    page.press(*["LEFT"] * points)
    read = walk("#roofline", "RIGHT", points - 1)
    assert len(set(read)) == points > 20 and all("FLOP/s" in text for text in read)
    assert is_in_sight(page, "#roofline .readout")

    page.tab_to(".frame", most=4)
    run, delegate, heaviest = walk("#flame-view", "DOWN", 2)
    assert run.startswith("run") and "200 calls" in run and "XNNPack" in delegate
    assert f" {place(ops[0])} " in heaviest
    assert f" {place(ops[1])} " in walk("#flame-view", "RIGHT", 1)[1]
    widths = []
    for key in ["ENTER", "ESCAPE"]:
        page.press(key)
        widths.append(float(page.evaluate("document.activeElement.style.width")[:-1]))
    assert widths[0] == 100 and widths[1] < 20

    page.tab_to("canvas", most=9)
    run, delegate, first = walk("#timeline", "DOWN", 2)
    assert run.startswith("run") and nanoseconds(run) == nanoseconds(page.text(".caption"))
    assert "XNNPack" in delegate and " 0:31/0 " in first
    assert " 0:31/1 " in walk("#timeline", "RIGHT", 1)[1]
    assert is_in_sight(page, "#timeline .readout")
    page.press("ENTER")
    assert any(" 0:31/1 " in text for text in drawn(page))
    page.press("TAB", "ENTER")
    assert open_row(page) == "0:31/1" and page.has_focus(".row")


@pytest.mark.parametrize("width", [700, 420])
def test_a_narrow_window_has_readable_axes_and_details(page, show, width):
    show("vww", "server", *PEAKS, width=1280)
    page.choose(VWW)
    page.one("#ops .row td").click()
    page.resize(width)
    page.wait_for(lambda: page.evaluate("drawn.every(it => it.right < innerWidth)"))
    inner = page.evaluate("document.documentElement.clientWidth")
    assert width - 20 <= inner == page.evaluate("document.documentElement.scrollWidth")

    size = "parseFloat(getComputedStyle(it).fontSize) * it.getScreenCTM().a"
    sizes = page.each("svg text", size) + [one["size"] for one in page.evaluate("drawn")]
    assert len(sizes) > 20 and min(sizes) >= 10.5
    edges = "(({left, right}) => [left, right])(it.getBoundingClientRect())"
    ticks = [one for one in page.evaluate("drawn") if one["y"] < 15]
    for axis in [
        page.each("#roofline text[text-anchor=middle]", edges)[:-1],
        [[one["x"], one["right"]] for one in ticks],
    ]:
        ends = [end for label in axis for end in label]
        assert len(axis) >= 3 and ends == sorted(ends)

    assert all(left >= 0 and right <= inner for left, right in page.each("#roofline text", edges))
    [[start, _]], [visible] = (page.each("#ops .rows", it) for it in [edges, "it.clientWidth"])
    end = start + visible
    for scrolled in [0, 9999]:
        page.evaluate(f"document.querySelector('#ops .scroll').scrollLeft = {scrolled}")
        boxes = page.each(".detail dt, .detail dd, .detail text", edges)
        assert len(boxes) > 15 and all(start <= left and right <= end for left, right in boxes)
    page.evaluate("document.querySelector('#ops .scroll').scrollLeft = 0")
    headers = dict(zip(page.texts("#ops th"), page.each("#ops th", edges), strict=True))
    assert headers["Share"][1] < end

    for choice in page.each("option", "it.text"):
        page.choose(choice)
        assert page.evaluate("document.documentElement.scrollWidth") == inner, choice


def test_a_jax_trace_has_run_bars_and_buttons(page, show):
    [runs] = show("jax")["runs"]
    assert runs["count"] == 7 and page.text(".caption").startswith("The last run")
    page.click("#timeline", "Slowest run")
    assert re.fullmatch(r"The slowest run, of [\d.]+ ms\.", page.text(".caption"))
    assert nanoseconds(page.text(".caption")) == near(runs["max_ns"])
    assert "run" in drawn(page) and any("ynn_fusion" in text for text in drawn(page))
    page.click("#timeline", "All")
    assert "7 of its 7 runs" in page.text(".caption")


def test_a_roofline_point_opens_its_row_and_lists_those_that_it_overlaps(page, show):
    show("vww", *PEAKS)
    circles = page.each("circle", "['cx', 'cy', 'r'].map(name => +it.getAttribute(name))")
    places = [re.search(r" (0:\S+)", it)[1] for it in page.each("circle", "it.ariaLabel")]

    def covering(at):
        x, y, _ = circles[at]
        return [n for n, (a, b, r) in enumerate(circles) if abs(complex(a - x, b - y)) < r + 1]

    alone = min(range(len(circles)), key=lambda at: circles[at][0])
    assert covering(alone) == [alone]
    page.one("#ops input").send_keys("no such row")
    page.point_at(page.all("circle")[alone]).click().perform()
    assert open_row(page) == places[alone] and page.all(".crowd tr") == []
    assert is_in_sight(page, "#ops [aria-expanded=true]") and is_in_sight(page, ".detail dl")

    buried = next(at for at in range(len(circles)) if sum(n > at for n in covering(at)) > 1)
    page.point_at(page.all("circle")[buried]).click().perform()
    assert places.index(open_row(page)) in covering(buried) and "more here" in page.text("#tip")
    listed = page.texts(".crowd button")
    assert len(set(listed)) == len(listed) > 1 and is_in_sight(page, ".crowd")
    page.click(".crowd", next(text for text in listed if f" {places[buried]} " in text))
    assert open_row(page) == places[buried] and is_in_sight(page, "#ops [aria-expanded=true]")


def test_long_names_keep_what_tells_them_apart(page, show):
    ops = show("vww")["ops"]
    assert max(len(op["name"]) for op in ops) > 200
    names = [name for name in page.column("Name") if name]
    assert len(set(names)) == len({op["name"] for op in ops if op["name"] != op["type"]}) > 25
    assert not any(page.each("#ops td.name", "it.scrollWidth > it.clientWidth"))


def test_a_page_of_layers_has_their_time_in_a_run(page, show):
    report = show("vww", "--group", "layer")
    assert page.texts("#ops th")[0] == "Layer" and page.all("#self-time-by-layer")
    assert page.column("Layer")[0] == report["ops"][0]["name"]
    assert nanoseconds(page.column("Per run")[0]) == near(report["ops"][0]["self_ns"] / 200)


def test_a_server_has_its_variants_devices_and_details(page, show):
    report = show("server")
    assert page.texts("#models td:nth-child(-n+2)") == ["toy [decode]", "60", "toy [prefill]", "12"]
    page.click("#models", "toy [prefill]")
    assert page.chosen() == "toy [prefill] · Steady state"
    assert page.column("Calls", "[id='ops-on-npu:0']") == ["12"]
    details = [one["detail"] for one in report["details"] if one["variant"] == "prefill"]
    assert page.texts("#details td:first-child") == details and len(details) > 1
    page.one("#details button").click()
    assert page.texts(".breakdown td:first-child") == details


def test_the_page_works_in_a_notebooks_frame(inputs, page, with_package, tmp_path):
    frame = with_package(
        sys.executable,
        """
        import json, opmeter, sys
        print(json.dumps(opmeter.merge(map(opmeter.load, sys.argv[1:]))._repr_html_()))
        """,
        arguments=[inputs["vww"], inputs["net"]],
    )
    (tmp_path / "notebook.html").write_text(f"<!DOCTYPE html><meta charset=utf-8>{frame}")
    page.open(tmp_path / "notebook.html")
    before = page.evaluate("[location.href, history.length]")
    page.driver.switch_to.frame(page.one("iframe"))
    page.one("#ops input").send_keys("dwconv")
    page.choose(VWW)
    assert len(page.column("Type")) == 13 and page.chosen() == VWW
    page.click_link("Timeline")
    assert is_in_sight(page, "#timeline")
    page.driver.switch_to.default_content()
    assert page.evaluate("[location.href, history.length]") == before
