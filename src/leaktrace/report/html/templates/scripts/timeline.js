// Puts the charts on the page, with the bar above them, the list of marks and the stacked chart's menus and key.
const epochAt = runningSums(timeline.epochs);
const stepAt = runningSums(timeline.steps);
const charts = new Map(); // by the element that each draws in

// "12.5 s, epoch 3, step 40, eval"
function whenWords(moment) {
  const counted = (unit, number) => (number < 0 ? "" : `${unit} ${number.toLocaleString("en")}`);
  const phase = timeline.phaseNames[timeline.phases[moment]];
  return [timeWords(timeline.times[moment]), counted("epoch", epochAt[moment]), counted("step", stepAt[moment]), phase].filter(Boolean).join(", ");
}

const resizes = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    charts.get(target).size = contentRect;
    charts.get(target).draw();
  }
});

function startChart(figure, spec) {
  const chart = new Chart(figure, spec);
  charts.set(chart.plot, chart);
  resizes.observe(chart.plot);
  if (timeline.times.length) {
    followPointer(chart);
    followKeys(chart);
  }
  return chart;
}

function showFlameGraph() {
  byId("stacks")?.scrollIntoView();
  byId("flame-graph")?.focus({ preventScroll: true });
}

function openMark({ moment, subject, time }) {
  if (state.zoom && (time < state.zoom[0] || time > state.zoom[1])) set("zoom", null);
  chooseMoment(moment, subject);
  showFlameGraph();
}

function startMarks() {
  for (const mark of timeline.marks.filter(({ listed }) => listed)) {
    const button = addButton(byId("marks"), mark.kind, `${mark.words}, at ${timeWords(mark.time)}`, () => openMark(mark));
    if (mark.detail) button.title = mark.detail;
  }
  for (const button of document.querySelectorAll("[data-mark]")) {
    button.addEventListener("click", () => openMark(timeline.marks[button.dataset.mark]));
  }
}

function startBar() {
  const hint = byId("chosen").textContent;
  byId("whole-run").addEventListener("click", () => set("zoom", null));
  byId("to-flame").addEventListener("click", showFlameGraph);
  byId("whole-run").disabled = true;
  byId("to-flame").hidden = !flame;
  on("zoom", (zoom) => (byId("whole-run").disabled = !zoom));
  on("drawn", (title) => (byId("chosen").textContent = title ?? hint));
}

function startStacked(figure) {
  const [resource, by] = [byId("stacked-resource"), byId("stacked-by")];
  const chart = startChart(figure, timeline.stacked[0]);
  let amounts = [];

  function show(subject, wantedBy) {
    const own = timeline.stacked.filter((spec) => spec.subject === subject);
    if (!own.length) return;
    const spec = own.find((one) => one.by === wantedBy) ?? own[0];
    offer(resource, [...new Set(timeline.stacked.map((one) => one.subject))], subject);
    offer(by, own.map((one) => one.by), spec.by);
    if (spec !== chart.spec) chart.show(spec);
    byId("stacked-key").replaceChildren();
    amounts = [...spec.lines].reverse().map(addKey).reverse();
    readOut();
  }

  function addKey(line) {
    const row = add(byId("stacked-key"), "li");
    add(row, "i", `colour-${line.colour}`);
    const amount = add(row, "b");
    const find = () => {
      chooseMoment(shownMoment(), chart.spec.subject);
      tell("search", line.search);
      showFlameGraph();
    };
    (line.search && flame ? addButton(row, "link", line.name, find) : add(row, "span", "", line.name)).title = line.code ?? "";
    return amount;
  }

  const shownMoment = () => state.cursor ?? state.choice?.last ?? chart.main.indexOf(Math.max(...chart.main));

  function readOut() {
    const moment = shownMoment();
    amounts.forEach((amount, index) => (amount.textContent = amountWords(chart.values[index][moment])));
    byId("stacked-when").textContent = `At ${timeWords(timeline.times[moment])}:`;
  }

  for (const menu of [resource, by]) menu.addEventListener("change", () => show(resource.value, by.value));
  on("cursor", readOut);
  on("choice", (choice) => (choice?.subject && choice.subject !== chart.spec.subject ? show(choice.subject, by.value) : readOut()));
  show(chart.spec.subject);
}

for (const figure of document.querySelectorAll("[data-chart]")) startChart(figure, timeline.charts[figure.dataset.chart]);
if (timeline.stacked.length) startStacked(byId("stacked"));
if (timeline.times.length) {
  startMarks();
  startBar();
}
on("zoom", () => charts.forEach((chart) => chart.draw()));
for (const name of ["cursor", "anchor", "choice"]) on(name, () => charts.forEach((chart) => chart.drawCursor()));
