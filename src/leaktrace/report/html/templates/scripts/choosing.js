// Moves the cursor, zooms, and chooses a moment or a stretch: by mouse, touch and keyboard.
const DRAG = 6; // pixels that a pointer may move in a click
const REACH = 4; // pixels within which a peak or a mark draws the cursor to itself
const SHORTEST_ZOOM = 0.01; // seconds

function zoomTo(from, to) {
  const span = Math.max(to - from, SHORTEST_ZOOM);
  const start = Math.max(0, Math.min(from, timeline.end - span));
  set("zoom", span >= timeline.end ? null : [start, start + span]);
}

// A long run has its stacks at only some of the moments.
function chooseMoment(moment, subject) {
  const kept = flame?.past?.moments;
  const last = kept ? kept[placeNearest(kept, moment)] : moment;
  set("choice", { last, subject });
  set("cursor", last);
}

function chooseStretch(one, other, subject) {
  let [first, last] = [Math.min(one, other), Math.max(one, other)];
  if (first === last) return chooseMoment(last, subject);
  const kept = flame?.past?.moments;
  if (kept) [first, last] = [kept[placeOf(kept, first)], kept.find((moment) => moment >= last) ?? kept.at(-1)];
  const [from, to] = [timeline.times[first], timeline.times[last]];
  zoomTo(from - 0.04 * (to - from), to + 0.04 * (to - from));
  set("choice", { first, last, subject });
}

// Many moments may share a pixel, and it is the highest that a reader points at.
function momentAt(chart, event) {
  const x = Math.min(Math.max(event.clientX - chart.plot.getBoundingClientRect().left, chart.x(chart.from)), chart.x(chart.to));
  const distance = (time) => Math.abs(chart.x(time) - x);
  const [mark] = chart.marks.filter(({ time }) => distance(time) <= REACH).sort((one, other) => distance(one.time) - distance(other.time));
  if (mark) return mark.moment;
  let best = placeNearest(timeline.times, chart.timeAt(x));
  for (let moment = placeOf(timeline.times, chart.timeAt(x - 1)); chart.x(timeline.times[moment]) <= x + 1; moment++) {
    if (distance(timeline.times[moment]) <= 1 && chart.main?.[moment] > chart.main?.[best]) best = moment;
  }
  return best;
}

function followPointer(chart) {
  const listen = (name, listener) => chart.plot.addEventListener(name, listener);
  let press = null;
  const drop = () => {
    press = null;
    set("anchor", null);
  };
  listen("pointerdown", (event) => {
    if (event.button) return;
    chart.plot.setPointerCapture(event.pointerId);
    press = { x: event.clientX, moment: momentAt(chart, event) };
    set("cursor", press.moment);
  });
  listen("pointermove", (event) => {
    if (press && Math.abs(event.clientX - press.x) > DRAG) set("anchor", press.moment);
    set("cursor", momentAt(chart, event));
  });
  listen("pointerup", (event) => {
    if (!press) return;
    const [first, last] = [press.moment, state.anchor === null ? press.moment : momentAt(chart, event)];
    drop();
    chooseStretch(first, last, chart.spec.subject);
  });
  listen("pointercancel", drop);
  listen("pointerleave", () => press || set("cursor", null));
  listen("dblclick", () => set("zoom", null));
}

function followKeys(chart) {
  const final = timeline.times.length - 1;
  const current = () => state.cursor ?? state.choice?.last ?? chart.first;

  // The view follows a cursor that leaves it.
  function move(moment, extending) {
    set("anchor", extending ? (state.anchor ?? current()) : null);
    set("cursor", Math.min(Math.max(moment, 0), final));
    const time = timeline.times[state.cursor];
    if (!state.zoom) return;
    const shift = Math.min(time - state.zoom[0], 0) + Math.max(time - state.zoom[1], 0);
    if (shift) zoomTo(state.zoom[0] + shift, state.zoom[1] + shift);
  }

  function scale(factor) {
    const [from, to] = state.zoom ?? [0, timeline.end];
    const time = timeline.times[current()];
    zoomTo(time - (time - from) * factor, time + (to - time) * factor);
  }

  function choose() {
    const first = state.anchor ?? current();
    set("anchor", null);
    chooseStretch(first, current(), chart.spec.subject);
  }

  chart.plot.addEventListener("keydown", (event) => {
    const leap = Math.ceil((chart.last - chart.first + 1) / 10);
    const goals = { ArrowLeft: current() - 1, ArrowRight: current() + 1, PageUp: current() - leap, PageDown: current() + leap, Home: 0, End: final };
    const actions = {
      Enter: choose,
      " ": choose,
      "+": () => scale(0.5),
      "=": () => scale(0.5),
      "-": () => scale(2),
      Escape: () => set(state.anchor === null ? "zoom" : "anchor", null),
    };
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in goals) move(goals[event.key], event.shiftKey);
    else if (event.key in actions) actions[event.key]();
    else return;
    chart.reading.setAttribute("aria-live", "polite");
    event.preventDefault();
  });
  chart.plot.addEventListener("blur", () => chart.reading.removeAttribute("aria-live"));
}
