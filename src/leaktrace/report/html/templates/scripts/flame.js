// The interactive flame graph: its controls, its boxes and what it says of them.
const ROW = 20; // pixels
const USUAL_WIDTH = 1000; // for a frame that is hidden, or has yet to be laid out
const OTHER_LAYERS = 3; // that are offered when a search finds nothing in this one
const control = (name) => byId(`flame-${name}`);
const graph = control("graph");

let layer = fixedLayers[0];
let amounts; // by node
let found = null; // by the search
let placed = [];
let zoomed = 0;
let current = 0; // the node that the keyboard is at
let allRows = false;
let tallest = 0;

const shareWords = (amount) => `${amountWords(amount, layer.nouns)}, ${((100 * amount) / amounts[0]).toFixed(1)}%`;
const isHidden = (node) => !control("native").checked && boxOf(node).kind === "native";

// Keeps the choices that still make sense, and sums the amounts for them.
function chooseLayer(view, resource, process) {
  const layers = [...fixedLayers, ...chosenLayers()];
  const views = [...Object.keys(flame.views), MOMENT, GROWTH].filter((name) => layers.some((one) => one.view === name));
  const ofView = layers.filter((one) => one.view === (views.includes(view) ? view : fixedLayers[0].view));
  layer = ofView.find((one) => one.resource === resource) ?? ofView[0];
  const choices = [
    ["all processes", layer.present],
    ...flame.ranks.filter(([, groups]) => groups.some((group) => layer.present.includes(group))),
    ...layer.present.map((group) => [flame.groups[group], [group]]),
  ];
  offer(control("view"), views, layer.view);
  offer(control("resource"), ofView.map((one) => one.resource), layer.resource);
  offer(control("process"), choices.map(([name]) => name), process);
  const weights = weigh(layer, choices[control("process").selectedIndex][1]);
  amounts = weights.amounts;
  const fell = weights.fell ? `, while other stacks fell by ${amountWords(weights.fell, layer.nouns)}` : "";
  const title = `${layer.title}: ${namedAmount(amounts[0], layer.resource, layer.nouns)}${fell}`;
  control("total").textContent = title;
  tell("drawn", [MOMENT, GROWTH].includes(layer.view) ? title : null);
  zoomed = current = tallest = 0;
  allRows = false;
  search();
}

function search() {
  const hits = findHits(control("search").value);
  found = hits && weighHits(hits, amounts);
  const total = found?.within[0];
  if (total && !found.within[zoomed] && !ancestorsOf(zoomed).some((node) => hits[node])) zoomed = current = 0;
  const others = found && !total ? layersWith(hits) : [];
  const nothing = others.length ? "nothing matches here, but in" : "nothing matches";
  control("matched").textContent = !found ? "" : total ? `matches: ${shareWords(total)}` : nothing;
  control("offers").replaceChildren();
  if (total) addButton(control("offers"), "link", found.matches.length > 1 ? "Zoom to the next" : "Zoom to it", nextMatch);
  for (const { view, resource } of others) {
    addButton(control("offers"), "link", `${view}: ${resource}`, () => {
      chooseLayer(view, resource);
      graph.focus({ preventScroll: true });
    });
  }
  const values = ["view", "resource", "process", "search"].map((name) => control(name).value);
  remember("flame", { values, native: control("native").checked, choice: state.choice });
  draw();
}

function layersWith(hits) {
  const hasSome = (one) => weigh(one, one.present).amounts.some((amount, node) => amount && hits[node]);
  return hits.includes(1) ? [...chosenLayers(), ...fixedLayers].filter(hasSome).slice(0, OTHER_LAYERS) : [];
}

function nextMatch() {
  zoom(found.matches[(found.matches.indexOf(zoomed) + 1) % found.matches.length]);
  graph.querySelector(".current")?.scrollIntoView({ block: "nearest" });
}

function draw() {
  placed = amounts[0] ? layOut(amounts, zoomed, found, isHidden) : [];
  const rows = countRows(placed, zoomed);
  const shown = allRows ? rows.all : rows.shown;
  placed = placed.filter(({ row }) => row < shown);
  const drawn = document.createDocumentFragment();
  const least = 24 / (graph.clientWidth || USUAL_WIDTH); // that has room for a letter or two
  for (const box of placed) {
    const { kind, label, source } = boxOf(box.node);
    const mark = box.matches ? "match" : found && !found.within[box.node] ? "faded" : "";
    box.element = add(drawn, "div", `box ${kind} ${mark}`, box.width > least ? label : "");
    box.element.dataset.node = box.node;
    box.element.style.cssText = `left:min(${100 * box.left}%,100% - 4px);width:${100 * box.width}%;top:${box.row * ROW}px`;
    if (box.width > 0.15 && kind === "user") box.element.dataset.source = source;
  }
  graph.replaceChildren(drawn);
  // A graph that got shorter would shorten the page, and the browser would scroll it away from under the pointer.
  tallest = Math.max(tallest, shown);
  graph.style.height = `${tallest * ROW}px`;
  control("deeper").textContent = `Show ${rows.all - shown} deeper ${rows.all - shown === 1 ? "row" : "rows"}`;
  control("deeper").style.visibility = shown < rows.all ? "" : "hidden";
  control("reset").disabled = !zoomed;
  moveTo(placed.find(({ node }) => node === current) ?? placed[0]);
}

function moveTo(box) {
  graph.querySelector(".current")?.classList.remove("current");
  box?.element.classList.add("current");
  current = box?.node ?? 0;
  describe(current);
}

function describe(node) {
  const hint = amounts[0] ? "Click a box to zoom in." : "There is nothing to draw.";
  control("name").textContent = node ? `${shareWords(amounts[node])}: ${boxOf(node).label}` : hint;
  control("source").textContent = boxOf(node).source;
}

function zoom(node) {
  zoomed = current = node;
  draw();
}

function moveByKey(event) {
  const box = placed.find(({ node }) => node === current);
  if (!box || event.ctrlKey || event.metaKey || event.altKey) return;
  const inRow = (row) => placed.filter((one) => one.row === row).sort((one, other) => one.left - other.left);
  const beside = (step) => inRow(box.row)[inRow(box.row).indexOf(box) + step];
  const goals = { ArrowLeft: beside(-1), ArrowRight: beside(1), ArrowUp: box.above, ArrowDown: inRow(box.row + 1).find((one) => one.above === box) };
  if (event.key in goals) moveTo(goals[event.key] ?? box);
  else if (event.key === "Enter" || event.key === " ") zoom(current);
  else return;
  graph.querySelector(".current").scrollIntoView({ block: "nearest" });
  event.preventDefault();
}

function searchKey(event) {
  if (event.key === "Enter") control("offers").firstChild?.click();
  if (event.key !== "Escape") return;
  event.stopPropagation();
  control("search").value = "";
  search();
}

const nodeAt = (event) => Number(event.target.dataset.node ?? current);
const chooseAgain = () => chooseLayer(control("view").value, control("resource").value, control("process").value);
graph.addEventListener("click", (event) => event.target.dataset.node && zoom(nodeAt(event)));
graph.addEventListener("mouseover", (event) => describe(nodeAt(event)));
graph.addEventListener("mouseleave", () => describe(current));
graph.addEventListener("keydown", moveByKey);
graph.closest(".flame").addEventListener("keydown", (event) => event.key === "Escape" && zoom(0));
control("reset").addEventListener("click", () => zoom(0));
control("search").addEventListener("input", search);
control("search").addEventListener("keydown", searchKey);
control("native").addEventListener("change", search);
control("deeper").addEventListener("click", () => {
  allRows = true;
  draw();
  graph.focus({ preventScroll: true });
});
for (const name of ["view", "resource", "process"]) control(name).addEventListener("change", chooseAgain);
addEventListener("resize", draw);

on("choice", (choice) => {
  const view = choice.first === undefined ? MOMENT : GROWTH;
  chooseLayer(view, choice.subject ?? layer.resource, control("process").value);
});
on("search", (text) => {
  control("search").value = text;
  search();
});

// The controls are set from here, and never by the browser, so that they cannot differ from what is drawn.
function restore({ values: [view, resource, process, text], native, choice }) {
  control("search").value = text;
  control("native").checked = native;
  if (choice && choice.last < timeline?.times.length) set("choice", choice);
  chooseLayer(view, resource, process);
}
restore(remembered.flame ?? { values: [layer.view, layer.resource, "", ""], native: true });
