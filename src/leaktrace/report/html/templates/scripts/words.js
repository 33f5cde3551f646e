// Amounts and times in words. An amount reads as it does in report/words/units.py.
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const TIME_PARTS = [["d", 86400], ["h", 3600], ["min", 60]];

// As Python rounds: a tie goes to the even digit.
function fixed(value, digits) {
  const scaled = value * 10 ** digits;
  const tie = scaled % 1 === 0.5 && Math.floor(scaled) % 2 === 0;
  return ((tie ? Math.floor(scaled) : Math.round(scaled)) / 10 ** digits).toFixed(digits);
}

// `nouns` is null for bytes, and else what one and several are called.
function amountWords(amount, nouns) {
  if (nouns || !amount) return amount.toLocaleString("en");
  let power = 0;
  for (; Math.abs(amount) >= 1023.5 && power < BYTE_UNITS.length - 1; power++) amount /= 1024;
  return `${fixed(amount, power === 0 || Math.abs(amount) >= 99.95 ? 0 : 1)} ${BYTE_UNITS[power]}`;
}

// "heap 412 MiB", or "61 descriptors".
function namedAmount(amount, resource, nouns) {
  return nouns ? `${amountWords(amount, nouns)} ${nouns[amount === 1 ? 0 : 1]}` : `${resource} ${amountWords(amount)}`;
}

// "12.5 s", or "2 h 5 min".
function timeWords(time, digits = time < 100 ? 2 : time < 3600 ? 1 : 0) {
  let rest = Number(time.toFixed(digits));
  const parts = [];
  for (const [name, seconds] of rest >= 120 ? TIME_PARTS : []) {
    if (rest >= seconds) parts.push(`${Math.floor(rest / seconds)} ${name}`);
    rest %= seconds;
  }
  if (rest || !parts.length) parts.push(`${Number(rest.toFixed(digits))} s`);
  return parts.join(" ");
}
