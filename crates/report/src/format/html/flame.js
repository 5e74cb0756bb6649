const FRAME_HEIGHT = 22;

function flame(view) {
  const root = { key: { type: "all", name: "all", kind: "run" }, children: [], self: 0 };
  const nodes = [];
  for (const [above, index, calls, self, total] of data.paths) {
    // The view's runs may be inside those of another.
    const key = data.keys[index], parent = nodes[above] ?? (isOf(view, key) && key.device == view.device && root);
    nodes.push(parent ? { key, parent, children: [], calls, self, total } : null);
    if (parent) parent.children.push(nodes.at(-1));
  }
  root.total = sum(root.children, node => node.total);
  const title = titled("Flame view", view);
  const cut = data.paths_omitted && `The ${count(data.paths_omitted)} lightest paths are not in this file.`;
  if (!root.total) return cut && view.selfTime && section(title, [], note(cut));
  const top = root.children.length == 1 ? root.children[0] : root;
  const box = el("div", { class: "flame" }), frames = new Map(), [line, read] = readout();

  function frame(node, left, width, depth, isAncestor) {
    const text = joined("\n", mention(node.key),
      `${time(node.total)} (${percent(node.total / root.total)}), self ${time(node.self)}`, node.calls && plural(node.calls, "call"));
    const go = other => frames.get(other)?.focus(), enter = () => { zoom(node); go(node); };
    const level = () => [...frames].filter(([, other]) => other.style.top == frames.get(node).style.top).map(([one]) => one);
    const step = by => () => go(level()[level().indexOf(node) + by]);
    const position = `left:${100 * left}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT}px`;
    return el("div", {
      class: isAncestor ? "frame above" : "frame", role: "button", tabindex: -1, "aria-label": text, ...tipped(text),
      style: `${position};background:${color(node.key)}`, click: enter, focus: () => read(text, isOf(view, node.key) && node.key),
      keydown: keys({
        Enter: enter, " ": enter, Escape() { zoom(top); go(frames.has(node) ? node : top); },
        ArrowLeft: step(-1), ArrowRight: step(1), Home: () => go(level()[0]), End: () => go(level().at(-1)),
        ArrowUp: () => go(node.parent), ArrowDown: () => go(node.children.find(child => frames.has(child))),
      }),
    }, width * room() > 28 && mention(node.key));
  }

  let zoomed;
  function zoom(focus) {
    const pending = [];
    for (let node = (zoomed = focus); node != top; node = node.parent) pending.unshift([node.parent, 0, 1]);
    pending.forEach((one, depth) => one.push(depth, true));
    pending.push([focus, 0, 1, pending.length]);
    frames.clear();
    for (const [node, left, width, depth, isAncestor] of pending) {
      frames.set(node, frame(node, left, width, depth, isAncestor));
      box.style.height = (depth + 1) * FRAME_HEIGHT + "px";
      let at = left;
      for (const child of isAncestor ? [] : node.children) {
        const share = child.total / focus.total;
        if (share > 5e-4) pending.push([child, at, share, depth + 1]);
        at += share;
      }
    }
    box.replaceChildren(...frames.values());
    oneTabStop(box);
  }

  onResize.push(() => zoom(zoomed ?? top));
  return section(title, [unfiltered(), button("Reset", () => zoom(top))], el("div", { class: "scroll" }, box), line,
    note(joined(" ", "Width is time over all calls and threads. Click a frame to zoom, or use the arrows, Enter and Escape.",
      view.part.runs.some(isSampled) && "What was measured in a sample of the runs is scaled to all of them.", cut)));
}
