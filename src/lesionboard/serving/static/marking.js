// Strokes by mouse, finger or keyboard, and the marks that they mean.
import { $, shape } from "./dom.js";
import { cross, findingsShown } from "./drawing.js";
import { boxRound, contains, cornersOf, distance, enclosesArea, nearestOn, pulled, rounded } from "./geometry.js";

const SLIP = 6; // pixels of the screen by which a click may move
const GRIP = 40; // likewise, from which an edge can be pulled
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ADVICE = {
  point: "Click a lesion to have that one classified.",
  outline: "Draw round the lesion.",
  box: "Drag a box round the lesion.",
  adjust: "Drag the outline's edge to correct it.",
};

export class Marking {
  #stroke = [];
  #cursor = null;
  #svg = $("canvas");
  #sketch = shape("g", {});
  #usable = {};

  constructor(currentView, onMarks) {
    Object.assign(this, { currentView, onMarks });
    for (const button of this.#buttons) button.onclick = () => this.choose(button.dataset.tool, true);
    this.#svg.onpointerdown = (event) => this.#press(event);
    this.#svg.onpointermove = (event) => {
      if (this.#svg.hasPointerCapture(event.pointerId)) this.#extend(event);
    };
    this.#svg.onpointerup = (event) => this.#release(event);
    this.#svg.onpointercancel = this.#svg.onblur = () => this.#drop();
    this.#svg.onkeydown = (event) => {
      if (this.#key(event)) event.preventDefault();
    };
  }

  get #buttons() {
    return document.querySelectorAll("[data-tool]");
  }

  get #isArmed() {
    return this.#svg.classList.contains("armed");
  }

  offer({ finder, needs, maps_tissue }) {
    const usesRegion = (finder || needs !== "none") && !maps_tissue;
    this.#usable = { point: finder, box: usesRegion && needs !== "mask", outline: usesRegion, adjust: usesRegion };
    for (const button of this.#buttons) button.hidden = !this.#usable[button.dataset.tool];
    this.choose(Object.keys(this.#usable).find((tool) => this.#usable[tool]));
  }

  // A finger scrolls the page, except for the one stroke after a tool's button is pressed.
  choose(tool, pressed = false) {
    this.tool = tool;
    for (const button of this.#buttons) button.ariaPressed = button.dataset.tool === tool;
    this.#svg.classList.toggle("armed", pressed && tool !== "point");
    const mustPress = tool !== "point" && !pressed && matchMedia("(pointer: coarse)").matches;
    const advice = mustPress ? "To draw with a finger, tap a tool first." : ADVICE[tool];
    $("advice").textContent = tool ? advice : "This model reads the whole image.";
  }

  redraw() {
    const { picture } = this.currentView();
    const stroke = this.#stroke.length && this.#cursor ? [...this.#stroke, this.#cursor] : [];
    const centre = picture.origin.map((start, axis) => start + picture.size[axis] / 2);
    this.#cursor = this.#inside(this.#cursor ?? centre);
    const points = stroke.length ? this.#traced(stroke) : [];
    const line = shape(["box", "adjust"].includes(this.tool) ? "polygon" : "polyline", { points: points.join(" ") });
    this.#sketch.replaceChildren(line, cross(this.#cursor, picture, "cursor"));
    this.#svg.append(this.#sketch);
  }

  #inside(point) {
    const { origin, size } = this.currentView().picture;
    return point.map((value, axis) => Math.min(Math.max(value, origin[axis]), origin[axis] + size[axis] - 1));
  }

  #inImage(screenPixels) {
    return screenPixels / this.#svg.getScreenCTM().a;
  }

  #at({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.#svg.getScreenCTM().inverse());
    return this.#inside([x, y]);
  }

  #press(event) {
    if (!this.tool || event.button || !event.isPrimary) return;
    this.#svg.setPointerCapture(event.pointerId);
    this.#stroke = [(this.#cursor = this.#at(event))];
  }

  #extend(event) {
    if (!this.#stroke.length) return;
    this.#stroke.push((this.#cursor = this.#at(event)));
    if (event.pointerType === "touch" && !this.#isArmed && !this.#isClick(this.#stroke)) this.#stroke = [];
    this.redraw();
  }

  #release(event) {
    this.#extend(event);
    this.#finish();
  }

  #key({ key, shiftKey }) {
    if (!this.tool) return false;
    if (key in ARROWS) {
      const step = this.#inImage(shiftKey ? 25 : 5);
      this.#cursor = this.#inside(this.#cursor.map((value, axis) => value + step * ARROWS[key][axis]));
    } else if (key === " " || key === "Enter") {
      this.#stroke.push(this.#cursor);
      if (key === "Enter" || this.tool === "point") this.#finish();
    } else if (key === "Escape") this.#stroke = [];
    else return false;
    this.redraw();
    return true;
  }

  #drop() {
    this.#stroke = [];
    if (this.currentView()) this.redraw();
  }

  #isClick(stroke) {
    return stroke.every((point) => distance(point, stroke[0]) <= this.#inImage(SLIP));
  }

  #outlines() {
    const view = this.currentView();
    const own = view.marks.frame === view.picture.frame && view.marks.outline;
    return own ? [own] : findingsShown(view).map(({ outline }) => outline).filter(Boolean);
  }

  #traced(stroke) {
    const [from, to] = [stroke[0], stroke.at(-1)];
    if (this.tool === "box") return cornersOf(boxRound([from, to]));
    if (this.tool !== "adjust") return stroke;
    const gap = (outline) => distance(nearestOn(outline, from), from);
    const [nearest] = this.#outlines().sort((one, other) => gap(one) - gap(other));
    return nearest && gap(nearest) <= this.#inImage(GRIP) ? pulled(nearest, from, to) : [];
  }

  #finish() {
    const stroke = this.#stroke;
    this.#drop();
    if (!stroke.length) return;
    const marks = this.#isClick(stroke) ? this.#pointed(stroke[0]) : this.#drawn(stroke);
    if (marks) return this.onMarks(marks);
    const elsewhere = this.#usable.point && this.tool !== "point" ? " To choose another lesion, use Point." : "";
    $("advice").textContent = `That changed nothing. ${ADVICE[this.tool]}${elsewhere}`;
  }

  #pointed(point) {
    const { marks } = this.currentView();
    const onOwn = (marks.outline || marks.mask) && this.#outlines().some((outline) => contains(outline, point));
    return this.tool === "point" && !onOwn ? { click: rounded([point])[0] } : null;
  }

  #drawn(stroke) {
    const points = rounded(this.#traced(stroke));
    if (!points.length || !enclosesArea(points, Math.max(4, this.#inImage(SLIP)))) return null;
    // Else a slip of the mouse would replace what was just drawn.
    this.choose(this.tool === "point" ? "outline" : this.tool);
    return this.tool === "box" ? { box: boxRound(points) } : { outline: points };
  }
}
