const FRAME_HEIGHT = 22;

function flame(view) {
  const root = { key: { type: "all", name: "all", kind: "run" }, children: [], self: 0 };
  const nodes = [];
  for (const [above, key, calls, self, total] of data.paths) {
    const node = { key: data.keys[key], parent: nodes[above] ?? root, children: [], calls, self, total };
    nodes.push(node);
    if (above != null || (isOf(view, node.key) && node.key.device == view.device)) {
      node.parent.children.push(node);
    }
  }
  root.total = sum(root.children, node => node.total);
  if (!root.total) return null;
  const top = root.children.length == 1 ? root.children[0] : root;
  const box = el("div", { class: "flame" });

  function zoom(focus) {
    const pending = [];
    for (let node = focus; node != top; node = node.parent) pending.unshift([node.parent, 0, 1]);
    pending.forEach((frame, depth) => frame.push(depth, true));
    pending.push([focus, 0, 1, pending.length]);
    box.replaceChildren();
    for (const [node, left, width, depth, isAncestor] of pending) {
      const text = joined("\n", mention(node.key),
        `${time(node.total)} (${percent(node.total / root.total)}), self ${time(node.self)}`,
        node.calls && `${count(node.calls)} calls`);
      const position = `left:${100 * left}%;width:${100 * width}%;top:${depth * FRAME_HEIGHT}px`;
      box.append(el("div", {
        class: "frame", click: () => zoom(node), ...tipped(text),
        style: `${position};background:${color(node.key)};opacity:${isAncestor ? 0.6 : 1}`,
      }, width > 0.025 && mention(node.key)));
      box.style.height = (depth + 1) * FRAME_HEIGHT + "px";
      let at = left;
      for (const child of isAncestor ? [] : node.children) {
        const share = child.total / focus.total;
        if (share > 5e-4) pending.push([child, at, share, depth + 1]);
        at += share;
      }
    }
  }

  zoom(top);
  return section(titled("Flame view", view), button("Reset", () => zoom(top)), el("div", { class: "scroll" }, box),
    note(joined(" ", "Width is time over all calls and threads. Click a frame to zoom.",
      view.part.runs.some(isSampled) && "What was measured in a sample of the runs is scaled to all of them.",
      data.paths_omitted && `The ${count(data.paths_omitted)} lightest paths are not in this file.`)));
}
