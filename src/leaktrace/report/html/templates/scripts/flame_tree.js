// The flame graph's tree, and what its nodes hold in each view. A parent's number is below its children's.
const MOMENT = "moment";
const GROWTH = "growth";
const parentOf = flame.back.map((distance, node) => node - distance);
const childrenOf = parentOf.map(() => []);
parentOf.forEach((parent, node) => node && childrenOf[parent].push(node));
const boxes = flame.boxes.map(([kind, name, place, source]) => ({ kind, source, label: place ? `${name} (${place})` : name }));
const boxOf = (node) => boxes[flame.box[node]];

function ancestorsOf(node) {
  const ancestors = [];
  for (; node; node = parentOf[node]) ancestors.push(parentOf[node]);
  return ancestors.reverse();
}

// A layer is a view of one resource. It has `present`, the groups of processes in it, and `own`, which gives what
// each node holds by itself in some of them.
const fixedLayers = flame.layers.map((layer) => ({
  ...layer,
  title: flame.views[layer.view],
  present: layer.groups.map(([group]) => group),
  own(groups) {
    const sums = new Float64Array(parentOf.length);
    for (const [, steps, amounts] of layer.groups.filter(([group]) => groups.has(group))) {
      runningSums(steps).forEach((node, index) => (sums[node] += amounts[index]));
    }
    return sums;
  },
}));

// Those of the moment or stretch that is chosen in the charts.
function chosenLayers() {
  if (!state.choice || !flame.past) return [];
  const { first, last } = state.choice;
  const [from, to] = [first, last].map((moment) => moment !== undefined && timeWords(timeline.times[moment]));
  return flame.past.resources.map(({ resource, nouns, ends, group, node, amount }) => ({
    view: from ? GROWTH : MOMENT,
    resource,
    nouns,
    title: from ? `What grew from ${from} to ${to}` : `Held at ${whenWords(last)}`,
    present: [...new Set(group)].sort((one, other) => one - other),
    own(groups) {
      const sums = new Float64Array(parentOf.length);
      const rowsUntil = (moment) => ends[placeOf(flame.past.moments, moment)];
      for (let row = from ? rowsUntil(first) : 0, end = rowsUntil(last); row < end; row++) {
        if (groups.has(group[row])) sums[node[row]] += amount[row];
      }
      return sums;
    },
  }));
}

// What each node holds with all beneath it. A box cannot have less than no width, so what fell is summed apart.
function weigh(layer, groups) {
  const amounts = layer.own(new Set(groups));
  let fell = 0;
  amounts.forEach((amount, node) => {
    fell -= Math.min(amount, 0);
    amounts[node] = Math.max(amount, 0);
  });
  for (let node = parentOf.length - 1; node > 0; node--) amounts[parentOf[node]] += amounts[node];
  return { amounts, fell };
}
