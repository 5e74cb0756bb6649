function roofline(view) {
  const { flops_per_second: peak, bytes_per_second: bandwidth } = data.peaks;
  // A loop is left to the ops in its body.
  const ops = view.ops.filter(op => op.flops_per_byte > 0 && op.flops_per_second > 0 && (op.in_totals || op.parent != null));
  if (!(peak > 0 || bandwidth > 0) || !ops.length) return null;
  // The lighter points are drawn over the heavier.
  ops.sort((a, b) => b.total_ns - a.total_ns);
  const roof = intensity => Math.min(peak || Infinity, bandwidth * intensity || Infinity);
  const ridge = peak > 0 && bandwidth > 0 ? [peak / bandwidth] : [];
  function decades(values) {
    const first = Math.floor(Math.log10(least(values, x => x) / 1.3));
    const last = Math.ceil(Math.log10(most(values, x => x) * 1.3));
    return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
  }
  const xs = decades([...ops.map(op => op.flops_per_byte), ...ridge]), corners = [xs[0], ...ridge, xs.at(-1)];
  const ys = decades([...ops.map(op => op.flops_per_second), ...corners.map(roof)]);
  const rate = op => (op.uncertain_ns ? "≤ " : "") + amount(op.flops_per_second, "FLOP/s");
  const describe = op => joined("\n", mention(op), `${rate(op)} at ${digits(op.flops_per_byte)} FLOP/B`,
    joined(", ", op.roofline_share != null && rooflineShare(op) + " of the roofline", op.bound && op.bound + "-bound"));
  const box = el("div", {}), crowd = el("div", { class: "crowd" }), [line, read] = readout();
  let points;

  function draw() {
    const width = room(), height = Math.min(380, Math.max(280, width / 2)), left = 48, right = width - 16, bottom = height - 36;
    const x = logScale(xs[0], xs.at(-1), left, right), y = logScale(ys[0], ys.at(-1), bottom, 26);
    const largest = width < 600 ? 7 : 10;
    points = ops.map(op =>
      ({ op, cx: x(op.flops_per_byte), cy: y(op.flops_per_second), r: 4 + largest * Math.sqrt(op.total_ns / (ops[0].total_ns || 1)) }));
    // Those that cover its middle, or whose middle it covers, and itself.
    const around = one => points.filter(other => Math.hypot(one.cx - other.cx, one.cy - other.cy) <= Math.max(one.r, other.r));
    function open(point) {
      const near = around(point).map(({ op }) => op);
      crowd.replaceChildren();
      reveal(point.op, near.length > 1);
      if (near.length == 1) return;
      crowd.append(plainTable([`${count(near.length)} points overlap here`, "Total", "Rate", "FLOP/B", "Roofline"], 1, near.map(op => [
        link([dot(color(op)), mention({ ...op, name: shortName(op) })], () => reveal(op), op == point.op),
        totalOf("total_ns")(op), rate(op), digits(op.flops_per_byte), rooflineShare(op)])));
      crowd.scrollIntoView({ block: "nearest" });
    }
    function circle(point) {
      const { op, cx, cy, r } = point;
      const step = (axis, by) => () => {
        const order = [...points].sort((a, b) => a[axis] - b[axis]);
        order[order.indexOf(point) + by]?.node.focus();
      };
      return (point.node = svg("circle", {
        cx, cy, r, fill: color(op), "fill-opacity": op.uncertain_ns ? 0.45 : 0.85, class: op.beats_roofline ? "beats" : null,
        role: "button", tabindex: -1, "aria-label": describe(op), click: () => open(point), pointerleave: event => tip(event),
        pointermove(event) {
          const others = around(point).length - 1;
          tip(event, joined("\n", describe(op), others && `and ${count(others)} more here: click to list them`));
        },
        keydown: keys({
          ArrowLeft: step("cx", -1), ArrowRight: step("cx", 1), ArrowUp: step("cy", -1), ArrowDown: step("cy", 1),
          Enter: () => reveal(op), " ": () => open(point),
        }),
      }));
    }
    const group = svg("g", {}, points.map(circle));
    const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
    const isLabelled = (at, ticks, pixels, each) => at % Math.ceil((each * (ticks.length - 1)) / pixels) == 0;
    box.replaceChildren(svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Roofline plot" },
      xs.map((at, i) => [svg("line", { x1: x(at), x2: x(at), y1: 26, y2: bottom }),
        isLabelled(i, xs, right - left, 44) && label(x(at), bottom + 15, "middle", powerOfTen(at))]),
      ys.map((at, i) => [svg("line", { x1: left, x2: right, y1: y(at), y2: y(at) }),
        isLabelled(i, ys, bottom - 26, 16) && label(left - 6, y(at) + 4, "end", powerOfTen(at))]),
      label(0, 11, "start", "FLOP/s"), label((left + right) / 2, height - 3, "middle", "FLOPs per byte"),
      svg("polyline", { points: corners.map(at => [x(at), y(roof(at))]).join(" ") }), group));
    group.firstChild.tabIndex = 0;
  }

  // Chromium makes an SVG element that listens for the focus a stop for Tab, so the box listens.
  box.addEventListener("focusin", ({ target }) => {
    const point = points.find(one => one.node == target);
    if (!point) return;
    moveTabStop({ currentTarget: target.parentNode, target });
    read(describe(point.op), point.op);
  });
  onResize.push(draw);
  const peaks = joined(" · ", amount(peak, "FLOP/s"), amount(bandwidth, "B/s"));
  return section("Roofline", el("span", { class: "soft" }, "peaks: " + peaks), box, line, crowd,
    note("Area grows with time. A red ring beats the roofline; a pale point's rate is only an upper bound. " +
      "Click a point for its row, or use the arrows and Enter."));
}

const powerOfTen = x => (x < 1 ? String(+x.toPrecision(1)) : amount(x).replace(/\.0+/, ""));
