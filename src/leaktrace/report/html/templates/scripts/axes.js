// Where an axis has its labels.
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const LETTER = 7; // pixels, of a label

// The least of 1, 2 or 5 times a power of ten that is at least `least`.
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function multiples(step, from, to) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

// Pairs of a time and its label, as many as `width` has room for.
function timeTicks(from, to, width) {
  for (let least = ((to - from) * 50) / width; ; least *= 1.3) {
    const step = least < 1 ? roundStep(least) : (TIME_STEPS.find((one) => one >= least) ?? 86400 * roundStep(least / 86400));
    const ticks = multiples(step, from, to).map((time) => [time, timeWords(time, 3)]);
    const longest = Math.max(0, ...ticks.map(([, label]) => label.length));
    if (ticks.length < 2 || (longest + 3) * LETTER <= (step / (to - from)) * width) return ticks;
  }
}

function amountTicks(top, nouns) {
  const power = nouns ? 0 : Math.max(0, Math.floor(Math.log2(top / 2) / 10));
  const unit = 1024 ** power;
  const label = (value) => (nouns || !value ? value.toLocaleString("en") : `${value} ${BYTE_UNITS[power]}`);
  return multiples(Math.max(1, roundStep(top / unit / 4)), 0, top / unit).map((value) => [value * unit, label(value)]);
}
