// Numbers as text, rounded as src/base/units.c rounds them. What wasn't measured gives "".

const isNumber = value => typeof value === "number" && !Number.isNaN(value);
// JSON has no infinity, so reports hold the largest double instead.
const isBounded = value => isNumber(value) && Math.abs(value) < Number.MAX_VALUE;
const isPositive = value => isBounded(value) && value > 0;

function showNumber(value, unit = "") {
  if (!isBounded(value)) {
    return isNumber(value) ? "∞" : "";
  }
  const size = Math.abs(value);
  if (size === 0 || size < 0.001 || size >= 1e9) {
    return (size ? value.toExponential(1) : "0") + unit;
  }
  return (size >= 99.95 ? value.toFixed(0) : value.toPrecision(3)) + unit;
}

// Divides by `step` until the value suits one of `units`.
function scaled(value, step, units) {
  let unit = 0;
  for (; isBounded(value) && value >= step - 0.5 && unit + 1 < units.length; unit++) {
    value /= step;
  }
  return [value, units[unit]];
}

const timeUnits = [" ns", " µs", " ms", " s"];
const showTime = nanoseconds => showNumber(...scaled(nanoseconds, 1000, timeUnits));
const showTimes = ratio => showNumber(ratio, "×");
const showGain = ratio => (isBounded(ratio) ? `${ratio.toFixed(ratio < 1.095 ? 2 : Number(ratio < 9.95))}×` : "");
// For an axis, where 2.00 would be clutter.
const showRound = (value, unit = "") => Number(value.toPrecision(12)) + unit;
const showPercent = share => showRound(100 * share, "%");
const showCount = count => count.toLocaleString("en-US");
const counted = (count, noun) => `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function showBytes(bytes) {
  const [value, unit] = scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
  return isPositive(bytes) ? Number(value.toFixed(1)) + unit : "";
}

function showShare(share) {
  const decimals = share && share < 0.0995 ? 1 : 0;
  return isNumber(share) && share < 10 ? `${(100 * share).toFixed(decimals)}%` : showTimes(share);
}

function showChange(ratio) {
  if (!isNumber(ratio) || ratio >= 10) {
    return showTimes(ratio);
  }
  return `${ratio < 1 ? "−" : "+"}${Math.abs(100 * (ratio - 1)).toFixed(1)}%`;
}
