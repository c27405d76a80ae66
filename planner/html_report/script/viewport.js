// Zooming and panning. The viewport scrolls natively, so that wheels, touch and scroll bars all work.

import { byId } from "./dom.js";

const SMALLEST = 0.05;
const READABLE = 0.64;
const COMFORTABLE = 0.86;
const LARGEST = 1.6;
const STEP = 1.25;
const LOWEST = 200;

export class Viewport {
  constructor() {
    this.node = byId("viewport");
    this.size = { width: 1, height: 1 };
    this.scale = 1;
    byId("zoom-in").addEventListener("click", () => this.zoom(STEP));
    byId("zoom-out").addEventListener("click", () => this.zoom(1 / STEP));
    byId("zoom-fit").addEventListener("click", () => this.fit());
    this.node.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.node.addEventListener("pointerdown", (event) => this.drag(event));
  }

  /** With `refit`, the whole width is shown if that stays readable. What must scroll anyway is larger. */
  hold(size, refit) {
    this.size = size;
    const whole = Math.min(1, (this.node.offsetWidth - 18) / size.width);
    if (refit) this.scale = whole < READABLE ? COMFORTABLE : whole;
    this.node.style.height = `${Math.max(LOWEST, size.height * this.scale + 20)}px`;
    this.apply(this.scale);
  }

  apply(scale) {
    this.scale = Math.max(SMALLEST, Math.min(LARGEST, scale));
    const [width, height] = [this.size.width, this.size.height].map((side) => `${side * this.scale}px`);
    Object.assign(byId("extent").style, { width, height });
    byId("canvas").style.transform = `scale(${this.scale})`;
  }

  fit() {
    const { offsetWidth, offsetHeight } = this.node;
    this.apply(Math.min(1, (offsetWidth - 4) / this.size.width, (offsetHeight - 4) / this.size.height));
  }

  zoom(factor, x = this.node.clientWidth / 2, y = this.node.clientHeight / 2) {
    const { scrollLeft, scrollTop } = this.node;
    const before = this.scale;
    this.apply(before * factor);
    const grown = this.scale / before;
    this.node.scrollTo((scrollLeft + x) * grown - x, (scrollTop + y) * grown - y);
  }

  centre(x, y) {
    this.node.scrollTo(
      x * this.scale - this.node.clientWidth / 2,
      y * this.scale - this.node.clientHeight / 2,
    );
  }

  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.node.getBoundingClientRect();
    const turn = Math.max(-30, Math.min(30, event.deltaY));
    this.zoom(Math.exp(-turn / 150), event.clientX - left, event.clientY - top);
  }

  drag(start) {
    const isScrollBar = start.target === this.node && start.offsetX >= this.node.clientWidth;
    if (start.pointerType !== "mouse" || start.button || isScrollBar || start.target.closest("button"))
      return;
    if (start.target === this.node && start.offsetY >= this.node.clientHeight) return;
    const { scrollLeft, scrollTop } = this.node;
    const ended = new AbortController();
    const move = ({ clientX, clientY }) =>
      this.node.scrollTo(scrollLeft + start.clientX - clientX, scrollTop + start.clientY - clientY);
    window.addEventListener("pointermove", move, { signal: ended.signal });
    window.addEventListener("pointerup", () => ended.abort(), { signal: ended.signal });
  }
}
