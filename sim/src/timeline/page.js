// Zooming, panning and hovering. The style sheet places the shapes, from their times and `--zoom`.

const ZOOM_MAX = 10_000; // Browsers cannot lay out much more than 16 million pixels.
const TICK_PIXELS_MIN = 70;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const view = byId("view");
const chart = byId("chart");
const axis = byId("axis");
const tip = byId("tip");
const end = Number(chart.dataset.end);

const labelWidth = () => chart.offsetWidth - axis.offsetWidth;
const visibleWidth = () => view.clientWidth - labelWidth();
const pixelsPerSecond = () => axis.offsetWidth / end;
/** @param {number} x */
const timeAt = (x) => (x - axis.getBoundingClientRect().left) / pixelsPerSecond();

/** A span's start and end, or a mark's one time. @param {HTMLElement} shape */
function timesOf(shape) {
  const times = ["--from", "--to"].map((name) => shape.style.getPropertyValue(name));
  return times.filter(Boolean).map(Number);
}

function drawAxis() {
  const least = TICK_PIXELS_MIN / pixelsPerSecond();
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.max(0, Math.ceil((timeAt(labelWidth()) - 1 / pixelsPerSecond()) / step));
  const ticks = Array.from({ length: visibleWidth() / TICK_PIXELS_MIN + 2 }, (_, index) => {
    const time = (first + index) * step;
    const tick = document.createElement("span");
    tick.style.left = `${(100 * time) / end}%`;
    tick.textContent = time.toFixed(Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));
    return tick;
  });
  axis.replaceChildren(...ticks);
}

/** Zooms, and puts `time` at `x`. @param {number} zoom @param {number} time @param {number} x */
function place(zoom, time, x) {
  chart.style.setProperty("--zoom", String(Math.min(Math.max(zoom, 1), ZOOM_MAX)));
  byId("cursor").style.left = "-1px";
  view.scrollLeft = time * pixelsPerSecond() + labelWidth() - x;
  drawAxis();
}

const middle = () => labelWidth() + visibleWidth() / 2;

/** @param {number} factor */
function zoomBy(factor, x = middle()) {
  place((axis.offsetWidth / visibleWidth()) * factor, timeAt(x), x);
}

/** @param {PointerEvent} event */
function hover({ target, clientX: x, clientY: y }) {
  byId("cursor").style.left = `${Math.min(x + view.scrollLeft, chart.offsetWidth - 1)}px`;
  const shape = target instanceof Element && target.closest("[data-tip]");
  tip.hidden = !shape;
  if (shape instanceof HTMLElement) {
    const times = timesOf(shape).map((time) => `${time.toFixed(4)} s`);
    tip.textContent = `${times.join(" to ")}\n${shape.dataset.tip}`.trim();
    tip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${y + tip.offsetHeight + 20 > innerHeight ? y - tip.offsetHeight - 8 : y + 16}px`;
  }
}

/** Draws a line through every row at the failure, and offers to zoom to it. */
function pointAtFailure() {
  const culprit = chart.querySelector(".culprit");
  if (!(culprit instanceof HTMLElement)) return;
  const [from, to = from] = timesOf(culprit);
  const guide = byId("guide");
  guide.style.left = `calc(var(--label) + (100% - var(--label)) * ${from / end})`;
  guide.style.width = `calc((100% - var(--label)) * ${(to - from) / end})`;
  guide.hidden = false;
  byId("failure").hidden = false;
  byId("failure").onclick = () => place(end / Math.max(4 * (to - from), 1), to, middle());
}

byId("whole").onclick = () => zoomBy(0);
byId("out").onclick = () => zoomBy(1 / 2);
byId("in").onclick = () => zoomBy(2);
view.addEventListener("dblclick", (event) => zoomBy(event.shiftKey ? 1 / 4 : 4, event.clientX));
view.addEventListener("wheel", (event) => {
  if (event.ctrlKey || event.metaKey) {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 200), event.clientX);
  }
});
chart.addEventListener("pointermove", (event) => {
  if (event.buttons === 1) view.scrollBy(-event.movementX, -event.movementY);
  hover(event);
});
chart.onpointerleave = () => {
  tip.hidden = true;
};
view.onscroll = drawAxis;
window.onresize = drawAxis;
pointAtFailure();
drawAxis();
