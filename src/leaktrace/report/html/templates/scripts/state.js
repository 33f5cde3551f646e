// What the charts and the flame graph share. A job's words reach the page only through textContent and attributes.
const state = {
  cursor: null, // a moment, which is a place in the timeline's arrays
  anchor: null, // the moment at which a stretch that is being chosen begins
  zoom: null, // two times
  choice: null, // what the flame graph is asked to draw: {first, last, subject}, where a single moment has no `first`
};
const listeners = {};

function on(name, listener) {
  (listeners[name] ??= []).push(listener);
}

function tell(name, value) {
  for (const listener of listeners[name] ?? []) listener(value);
}

function set(name, value) {
  if (state[name] === value) return;
  state[name] = value;
  tell(name, value);
}

// Keeps a value in the browser's history, for a reader who leaves the page and comes back.
function remember(name, value) {
  try {
    history.replaceState({ ...history.state, [name]: value }, "");
  } catch {
    // A notebook's frame has no history of its own, and browsers refuse very frequent changes.
  }
}

const remembered = { ...history.state };
const byId = (id) => document.getElementById(id);
const dataOf = (id) => JSON.parse(byId(id)?.textContent ?? "null");

function add(parent, tag, className = "", text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text;
  return child;
}

function addButton(parent, className, text, action) {
  const button = add(parent, "button", className, text);
  button.type = "button";
  button.addEventListener("click", action);
  return button;
}

// Fills a menu, and selects `chosen` or else the first.
function offer(select, options, chosen) {
  select.replaceChildren(...options.map((option) => new Option(option, option)));
  select.selectedIndex = Math.max(0, options.indexOf(chosen));
}

// The place of the last of some rising values that is at most `value`, or else 0.
function placeOf(values, value) {
  let [low, high] = [0, values.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function placeNearest(values, value) {
  const before = placeOf(values, value);
  return values[before + 1] - value < value - values[before] ? before + 1 : before;
}

function runningSums(steps) {
  let sum = 0;
  return steps.map((step) => (sum += step));
}

const timeline = dataOf("timeline-data");
const flame = dataOf("flame-data");
