function roofline(view) {
  const { flops_per_second: peak, bytes_per_second: bandwidth } = data.peaks;
  // A loop is left to the ops in its body.
  const ops = view.ops.filter(op => op.flops_per_byte > 0 && op.flops_per_second > 0 && (op.in_totals || op.parent != null));
  if (!(peak > 0 || bandwidth > 0) || !ops.length) return null;
  const width = 1100, height = 380, left = 56, bottom = height - 36;
  const roof = intensity => Math.min(peak || Infinity, bandwidth * intensity || Infinity);
  const ridge = peak > 0 && bandwidth > 0 ? [peak / bandwidth] : [];
  function decades(values) {
    const first = Math.floor(Math.log10(least(values, x => x) / 1.3));
    const last = Math.ceil(Math.log10(most(values, x => x) * 1.3));
    return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
  }
  const xs = decades([...ops.map(op => op.flops_per_byte), ...ridge]), corners = [xs[0], ...ridge, xs.at(-1)];
  const ys = decades([...ops.map(op => op.flops_per_second), ...corners.map(roof)]);
  const x = logScale(xs[0], xs.at(-1), left, width - 24), y = logScale(ys[0], ys.at(-1), bottom, 22);
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
  const heaviest = most(ops, op => op.total_ns);
  const atMost = op => (op.uncertain_ns ? "≤ " : "");
  const point = op => svg("circle", {
    cx: x(op.flops_per_byte), cy: y(op.flops_per_second), r: 3 + 10 * Math.sqrt(op.total_ns / heaviest),
    fill: color(op), "fill-opacity": op.uncertain_ns ? 0.3 : 0.85,
    stroke: op.beats_roofline ? "var(--bad)" : "var(--card)", "stroke-width": op.beats_roofline ? 2 : 1,
    ...tipped(joined("\n", mention(op),
      `${atMost(op)}${amount(op.flops_per_second, "FLOP/s")} at ${digits(op.flops_per_byte)} FLOP/B`,
      joined(", ", op.roofline_share != null && atMost(op) + percent(op.roofline_share) + " of the roofline",
        op.bound && op.bound + "-bound"))),
  });
  const peaks = joined(" · ", amount(peak, "FLOP/s"), amount(bandwidth, "B/s"));
  return section("Roofline", el("span", { class: "soft" }, "peaks: " + peaks),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Roofline plot" },
      xs.map(at => [svg("line", { x1: x(at), x2: x(at), y1: 22, y2: bottom }),
        label(x(at), bottom + 15, "middle", String(+at.toPrecision(1)))]),
      ys.map(at => [svg("line", { x1: left, x2: width - 24, y1: y(at), y2: y(at) }),
        label(left - 6, y(at) + 4, "end", amount(at))]),
      label(left - 6, 10, "end", "FLOP/s"), label(width / 2, height - 3, "middle", "FLOPs per byte"),
      svg("polyline", { points: corners.map(at => [x(at), y(roof(at))]).join(" ") }),
      ops.sort((a, b) => b.total_ns - a.total_ns).map(point)),
    note("Area grows with time. A red ring beats the roofline; a pale point's rate is only an upper bound."));
}
