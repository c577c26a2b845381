// Draws the graph in view, and moves it.

const BOX_HEIGHT = 40;
const HANDLE_HEIGHT = 22;
const canvas = document.getElementById("canvas");
const drawing = document.getElementById("drawing");
const view = { x: 0, y: 0, zoom: 1, size: [0, 0] };

// Where each drawn node and scope has the middle of its top, by "node " or "scope " and its name.
let places = new Map();

function shape(parent, tag, attributes, text) {
  const made = document.createElementNS(canvas.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (text !== undefined) made.textContent = text;
  return parent.appendChild(made);
}

/** A function that makes room along one axis, at each position for the most that is needed there. */
function stretcher(needs) {
  const room = new Map();
  for (const [at, extra] of needs) if (extra > (room.get(at) ?? 0)) room.set(at, extra);
  return (position) => {
    let moved = position;
    for (const [at, extra] of room) moved += position > at ? extra : position === at ? extra / 2 : 0;
    return moved;
  };
}

/** A scope's layout, with room for those in it that are open. */
function measure(index) {
  const scope = data.scopes[index];
  const boxes = scope.items.map((item) => {
    const inner = "scope" in item && state.open.has(data.scopes[item.scope].key) ? measure(item.scope) : null;
    const size = inner ? [Math.max(item.width, inner.size[0]), inner.size[1] + HANDLE_HEIGHT] : [item.width, BOX_HEIGHT];
    return { item, inner, size };
  });
  const along = [0, 1].map((axis) =>
    stretcher(boxes.map(({ item, size }) => [item.at[axis], size[axis] - (axis ? BOX_HEIGHT : item.width)])),
  );
  const moved = (point) => point.map((at, axis) => along[axis](at));
  for (const box of boxes) box.at = moved(box.item.at);
  return { scope, boxes, moved, size: moved(scope.size) };
}

function drawEdge(parent, { boxes, moved }, { from, to, label, bends }) {
  const way = Math.sign(boxes[to].at[1] - boxes[from].at[1]) || 1;
  const between = bends.map(moved);
  const end = ({ at, size }, side, towards) => {
    const reach = size[0] / 2 - 10;
    return [at[0] + Math.max(-reach, Math.min(reach, towards[0] - at[0])), at[1] + (side * size[1]) / 2];
  };
  const points = [end(boxes[from], way, between[0] ?? boxes[to].at), ...between];
  points.push(end(boxes[to], -way, between.at(-1) ?? boxes[from].at));
  const curves = points.slice(1).map(([x, y], at) => {
    const middle = (points[at][1] + y) / 2;
    return `C${points[at][0]} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  shape(parent, "path", { d: `M${points[0].join(" ")}${curves.join("")}`, class: label ? "" : "control" });
  const [x, y] = between[between.length >> 1] ?? [];
  return label && between.length ? () => shape(parent, "text", { x, y: y + 3, class: "small type" }, label) : null;
}

function drawScope(parent, measured, origin, marked) {
  // Labels go over all the lines.
  for (const label of measured.scope.edges.map((edge) => drawEdge(parent, measured, edge))) label?.();
  for (const { item, inner, size: [width, height], at } of measured.boxes) {
    const corner = [at[0] - width / 2, at[1] - height / 2];
    const group = shape(parent, "g", { transform: `translate(${corner})` });
    const card = data.nodes[item.node];
    const key = card ? card.name : data.scopes[item.scope].key;
    const kinds = card
      ? [card.role, card.op === "Const" && "constant", marked.nodes.get(key), key === state.selected && "selected"]
      : ["scope", inner && "open", marked.scopes.get(key)];
    let handle = shape(group, "rect", { width, height, rx: card?.role ? 18 : 6, class: kinds.filter(Boolean).join(" ") });
    places.set(`${card ? "node" : "scope"} ${key}`, [origin[0] + at[0], origin[1] + corner[1]]);
    if (inner) {
      handle = shape(group, "rect", { x: 1, y: 1, width: width - 2, height: HANDLE_HEIGHT, rx: 5, class: "handle" });
      const offset = [(width - inner.size[0]) / 2, HANDLE_HEIGHT];
      const within = origin.map((start, axis) => start + corner[axis] + offset[axis]);
      drawScope(shape(group, "g", { transform: `translate(${offset})` }), inner, within, marked);
    } else {
      shape(group, "text", { x: width / 2, y: 32, class: "small" }, item.kind);
    }
    shape(group, "text", { x: width / 2, y: inner ? 16 : 17 }, item.label);
    shape(handle, "title", {}, key);
    handle.dataset[card ? "node" : "scope"] = key;
  }
}

function draw() {
  const measured = measure(new Map(data.steps[state.step].graphs).get(state.graph));
  drawing.replaceChildren();
  places = new Map();
  view.size = measured.size;
  drawScope(drawing, measured, [0, 0], marks());
}

function moveTo(x, y, zoom) {
  Object.assign(view, { x, y, zoom });
  drawing.setAttribute("transform", `translate(${x} ${y}) scale(${zoom})`);
}

/** Shows all of it, or its top if that would take a zoom under `least`. */
function fit(least) {
  const { width, height } = canvas.getBoundingClientRect();
  const zoom = Math.max(least, Math.min(1.2, (width - 20) / view.size[0], (height - 60) / view.size[1]));
  moveTo((width - view.size[0] * zoom) / 2, Math.max(10, (height - 40 - view.size[1] * zoom) / 2), zoom);
}

function centreOn(name) {
  const [{ width, height }, [x, y]] = [canvas.getBoundingClientRect(), places.get(`node ${name}`)];
  const zoom = Math.max(view.zoom, 0.9);
  moveTo(width / 2 - x * zoom, height / 2 - y * zoom, zoom);
}

/** Opens or closes a scope, which stays under the pointer. */
function toggle(key) {
  const before = places.get(`scope ${key}`);
  if (!state.open.delete(key)) state.open.add(key);
  draw();
  const after = places.get(`scope ${key}`);
  moveTo(view.x + (before[0] - after[0]) * view.zoom, view.y + (before[1] - after[1]) * view.zoom, view.zoom);
}

let press = null;
canvas.addEventListener("pointerdown", (event) => {
  press = { x: event.clientX, y: event.clientY, from: { ...view }, hit: event.target.dataset, isDrag: false };
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (!press) return;
  const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
  press.isDrag ||= Math.hypot(dx, dy) > 4;
  if (press.isDrag) moveTo(press.from.x + dx, press.from.y + dy, view.zoom);
});
canvas.addEventListener("pointercancel", () => (press = null));
canvas.addEventListener("pointerup", () => {
  if (press && !press.isDrag) {
    if ("scope" in press.hit) toggle(press.hit.scope);
    else select(press.hit.node ?? null);
  }
  press = null;
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (!event.ctrlKey && !event.metaKey) return moveTo(view.x - event.deltaX, view.y - event.deltaY, view.zoom);
  const zoom = Math.min(4, Math.max(0.02, view.zoom * Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 150)));
  const { left, top } = canvas.getBoundingClientRect();
  const [x, y, factor] = [event.clientX - left, event.clientY - top, zoom / view.zoom];
  moveTo(x - (x - view.x) * factor, y - (y - view.y) * factor, zoom);
}, { passive: false });
