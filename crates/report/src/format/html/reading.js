// How a drawing is read: by a tip under the pointer, and by the keyboard and a line of text below it.

const main = document.querySelector("main"), tipBox = document.getElementById("tip");
// The pixels inside a section. Drawings are made at that size, so that their labels never shrink.
const room = () => Math.max(main.clientWidth - 30, 200);
// What the sections on show do once they are in the page, and whenever its width or colours change.
const onResize = [];

function tip(event, text) {
  tipBox.hidden = !text;
  if (!text) return;
  tipBox.textContent = text;
  tipBox.style.left = 0;
  const right = document.documentElement.clientWidth - tipBox.offsetWidth - 4;
  tipBox.style.left = Math.max(0, Math.min(event.clientX + 12, right)) + "px";
  tipBox.style.top = Math.max(0, Math.min(event.clientY + 16, innerHeight - tipBox.offsetHeight)) + "px";
}
const tipped = text => ({ pointermove: event => tip(event, text), pointerleave: event => tip(event) });
const link = (text, click, isCurrent) => el("button", { class: "link", click, "aria-current": isCurrent }, text);

// Makes a listener of an action for each key. The browser keeps its own shortcuts.
const keys = actions => event => {
  if (!actions[event.key] || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  actions[event.key](event);
};

// Tab stops at one of a box's children, the last to have had the focus, and the arrows lead to the others.
function oneTabStop(box) {
  if (box.firstChild) box.firstChild.tabIndex = 0;
  box.addEventListener("focusin", moveTabStop);
}
function moveTabStop({ currentTarget: box, target }) {
  if (target.parentNode != box) return;
  box.querySelector(':scope > [tabindex="0"]').tabIndex = -1;
  target.tabIndex = 0;
}

function readout() {
  const node = el("div", { class: "readout", role: "status" });
  function read(text, key) {
    node.replaceChildren();
    fill(node, {}, [text?.replaceAll("\n", " · "), key && openers.has(identity(key)) && [" ", link("Open its row", () => reveal(key))]]);
  }
  return [node, read];
}
