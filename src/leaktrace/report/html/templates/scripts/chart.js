// Draws one chart as SVG, at the size that it has on the screen. Its colours are the style sheet's.
const MOST_SHADES = 300; // in view; more would blur into one wash
const MOST_EPOCH_LINES = 60;
const PHASE_COLOURS = 3;
const MARGINS = {
  lines: { left: 66, right: 10, top: 20, bottom: 20 },
  stacked: { left: 66, right: 10, top: 20, bottom: 20 },
  floors: { left: 66, right: 10, top: 8, bottom: 20 },
  process: { left: 0, right: 0, top: 2, bottom: 1 },
};

function shape(parent, tag, attributes, text = "") {
  const child = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return child;
}

class Chart {
  constructor(figure, spec) {
    this.figure = figure;
    this.plot = figure.querySelector(".plot");
    this.reading = figure.querySelector(".reading");
    this.svg = shape(this.plot, "svg", { "aria-hidden": "true" });
    this.chosen = add(this.plot, "i", "chosen");
    this.cursor = add(this.plot, "i", "cursor");
    this.show(spec);
  }

  show(spec) {
    this.spec = spec;
    this.margin = MARGINS[spec.kind];
    this.values = (spec.lines ?? []).map((line) => runningSums(line.values));
    let beneath = timeline.times.map(() => 0);
    const stack = (values) => (beneath = values.map((value, moment) => beneath[moment] + value));
    this.heights = spec.kind === "stacked" ? this.values.map(stack) : this.values;
    this.main = this.heights.at(spec.kind === "stacked" ? -1 : (spec.whole ?? 0)); // the whole job's line
    const isOwn = (mark) => !mark.chart || mark.chart === (spec.title ?? spec.subject);
    this.marks = spec.kind === "lines" || spec.kind === "stacked" ? timeline.marks.filter(isOwn) : [];
    this.draw();
  }

  // A finding's rounds may be a small part of the run, so its chart keeps to them.
  range() {
    const [from, to] = state.zoom ?? [0, timeline.end];
    if (this.spec.kind !== "floors") return [from, to];
    const [start, end] = [this.spec.starts[0], Math.max(this.spec.ends.at(-1), this.spec.starts[0] + 0.001)];
    return from < end && to > start ? [Math.max(from, start), Math.min(to, end)] : [start, end];
  }

  x(time) {
    return this.margin.left + ((time - this.from) / (this.to - this.from)) * this.innerWidth;
  }

  // For shapes, which stop at the edges.
  xWithin(time) {
    return Number(this.x(Math.min(Math.max(time, this.from), this.to)).toFixed(1));
  }

  y(amount) {
    return Number((this.bottom - (amount / this.top) * (this.bottom - this.margin.top)).toFixed(1));
  }

  timeAt(x) {
    return this.from + ((x - this.margin.left) / this.innerWidth) * (this.to - this.from);
  }

  inView(time) {
    return time >= this.from && time <= this.to;
  }

  draw() {
    if (!this.size?.width) return; // it is folded away, or not laid out yet
    [this.from, this.to] = this.range();
    this.innerWidth = this.size.width - this.margin.left - this.margin.right;
    this.bottom = this.size.height - this.margin.bottom;
    this.first = placeOf(timeline.times, this.from);
    this.last = placeOf(timeline.times, this.to);
    const { kind, floors, limit, top } = this.spec;
    const shown = floors ?? this.heights.map((line) => Math.max(...line.slice(this.first, this.last + 1)));
    const peaks = this.marks.filter(({ time }) => this.inView(time)).map(({ amount }) => amount ?? 0);
    this.top = 1.06 * Math.max(1, top ?? 0, limit ?? 0, ...shown, ...peaks);
    this.svg.replaceChildren();
    if (kind === "lines" || kind === "stacked") this.drawCalendar();
    if (kind !== "process") this.drawAxes();
    if (kind === "floors") this.drawFloors();
    else this.drawLines();
    if (limit) this.rule("limit", this.y(limit));
    this.drawMarks();
    this.drawCursor();
  }

  rule(className, y) {
    shape(this.svg, "path", { class: className, d: `M${this.margin.left} ${y}h${this.innerWidth}` });
  }

  upright(time) {
    return `M${this.xWithin(time)} ${this.margin.top}V${this.bottom}`;
  }

  // Keeps a label inside the chart.
  label(text, x, y) {
    const half = (text.length * LETTER) / 2;
    shape(this.svg, "text", { x: Math.min(Math.max(x, half), this.size.width - half), y, "text-anchor": "middle" }, text);
  }

  drawAxes() {
    for (const [amount, text] of amountTicks(this.top, this.spec.nouns)) {
      this.rule(amount ? "grid" : "axis", this.y(amount));
      shape(this.svg, "text", { x: this.margin.left - 6, y: this.y(amount) + 4, "text-anchor": "end" }, text);
    }
    for (const [time, text] of timeTicks(this.from, this.to, this.innerWidth)) {
      if (time) this.label(text, this.x(time), this.bottom + 15);
    }
  }

  drawCalendar() {
    const shades = timeline.shades.map((spans) => spans.filter(([start, end]) => end > this.from && start < this.to));
    for (const [phase, spans] of shades.flat().length <= MOST_SHADES ? shades.entries() : []) {
      const outlines = spans.map(([start, end]) => `${this.upright(start)}H${this.xWithin(end)}V${this.margin.top}z`);
      shape(this.svg, "path", { class: `shade phase-${phase % PHASE_COLOURS}`, d: outlines.join("") });
    }
    const epochs = timeline.epochStarts.filter(([, start]) => this.inView(start));
    if (!epochs.length) return;
    const [[firstNumber, firstStart], [lastNumber, lastStart]] = [epochs[0], epochs.at(-1)];
    const room = (String(lastNumber).length + 3) * LETTER;
    const step = roundStep(Math.max(1, ((lastNumber - firstNumber) * room) / (this.x(lastStart) - this.x(firstStart) || 1)));
    const named = epochs.filter(([number]) => number % step === 0);
    const lined = epochs.length <= MOST_EPOCH_LINES ? epochs : named;
    shape(this.svg, "path", { class: "grid", d: lined.map(([, start]) => this.upright(start)).join("") });
    let free = 0;
    for (const [number, start] of named) {
      const x = this.x(start);
      if (!free) shape(this.svg, "text", { x: x + LETTER / 2, y: 12, "text-anchor": "end" }, `epoch ${number}`);
      else if (x >= free) this.label(String(number), x, 12);
      else continue;
      free = x + 0.8 * room;
    }
  }

  // Each level holds until the next moment.
  drawLines() {
    const end = this.xWithin(timeline.times[this.last + 1] ?? timeline.times[this.last]);
    const start = this.xWithin(timeline.times[this.first]);
    for (const [index, heights] of [...this.heights.entries()].reverse()) {
      let d = `M${start} ${this.y(heights[this.first])}`;
      for (let moment = this.first + 1; moment <= this.last; moment++) {
        if (heights[moment] !== heights[moment - 1]) d += `H${this.xWithin(timeline.times[moment])}V${this.y(heights[moment])}`;
      }
      if (this.spec.kind === "lines") shape(this.svg, "path", { class: index ? "line other" : "line", d: `${d}H${end}` });
      else shape(this.svg, "path", { class: `band colour-${this.spec.lines[index].colour}`, d: `${d}H${end}V${this.bottom}H${start}z` });
    }
  }

  drawFloors() {
    const { starts, ends, floors, first } = this.spec;
    const outlines = { before: "", rising: "" };
    floors.forEach((floor, round) => {
      const [left, right] = [this.xWithin(starts[round]), this.xWithin(ends[round])];
      const gap = right - left > 5 ? (right - left) / 8 : 0;
      outlines[round > first ? "rising" : "before"] += `M${left + gap} ${this.bottom}V${this.y(floor)}H${right - gap}V${this.bottom}z`;
    });
    for (const [name, d] of Object.entries(outlines)) shape(this.svg, "path", { class: name, d });
  }

  drawMarks() {
    for (const mark of this.marks.filter(({ time }) => this.inView(time))) {
      const isPeak = mark.kind === "peak";
      const [x, y] = [this.x(mark.time), isPeak ? this.y(mark.amount) : this.bottom - 5];
      const group = shape(this.svg, "g", { class: `mark ${mark.kind}` });
      // A peak of resident memory may have come between two readings, and so lie above the line.
      shape(group, "path", { class: "stem", d: isPeak ? `M${x} ${y}V${this.y(this.main[mark.moment])}` : this.upright(mark.time) });
      const outline = { peak: "l-5 -8h10z", warning: "m0 -5l5 5l-5 5l-5 -5z", death: "m-4 -4h8v8h-8z" }[mark.kind];
      shape(group, "path", { d: `M${x} ${y}${outline}` });
    }
  }

  // Lays a line or a band over the chart, from one moment to another.
  cover(element, first, last) {
    const [start, end] = [timeline.times[first ?? last], timeline.times[last]].sort((one, other) => one - other);
    element.hidden = last === null || end < this.from || start > this.to;
    if (element.hidden) return;
    const [left, right] = [this.xWithin(start), this.xWithin(end)];
    element.style.cssText = `left:${left}px;width:${right - left}px;top:${this.margin.top}px;bottom:${this.margin.bottom}px`;
  }

  drawCursor() {
    if (!this.size?.width) return;
    this.cover(this.cursor, state.anchor, state.cursor);
    this.cover(this.chosen, state.choice?.first, state.choice?.last ?? null);
    this.chosen.classList.toggle("stretch", state.choice?.first !== undefined);
    const moment = state.cursor ?? state.choice?.last;
    this.reading.replaceChildren();
    if (moment === undefined) return;
    add(this.reading, "b", "", this.valueWords(moment));
    if (this.spec.kind === "process") return;
    const marks = this.marks.filter((mark) => mark.moment === moment);
    const events = marks.map(({ amount, words }) => (amount ? `peak ${amountWords(amount, this.spec.nouns)}` : words));
    add(this.reading, "span", "", ` at ${[whenWords(moment), ...events].join(", ")}`);
  }

  valueWords(moment) {
    const { kind, lines, nouns, starts, ends, floors } = this.spec;
    const time = timeline.times[moment];
    if (kind === "floors") return time < starts[0] || time > ends.at(-1) ? "no floor" : amountWords(floors[placeOf(starts, time)], nouns);
    if (kind === "stacked") return amountWords(this.main[moment], nouns);
    return lines.map((line, index) => `${line.name && `${line.name}: `}${amountWords(this.values[index][moment], nouns)}`).join(", ");
  }
}
