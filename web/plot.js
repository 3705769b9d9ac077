// Axes, lines and points. All is placed by shares of the plot, so it fits any width and any paper.
// An axis is {at(value): 0 to 1, ticks: [[value, label]], title}.

function linearAxis(low, high, label, title) {
  const rough = (high - low) / 5 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.max(Math.ceil(high / step), Math.floor(low / step) + 1)];
  const values = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
  return { at: value => (value / step - first) / (last - first), ticks: values.map(v => [v, label(v)]), title };
}

// Its ends are `low` and `high` themselves. Ticks are at powers of `base`, thinned to about six; a short decimal
// axis has them at 2 and 5 too.
function logAxis(low, high, label, title, base = 10) {
  const log = value => Math.log(value) / Math.log(base);
  const span = log(high) - log(low) || 1;
  const at = value => (log(value) - log(low)) / span;
  const every = Math.ceil(span / 6);
  const first = Math.floor(log(low) / every);
  const powers = Array.from({ length: 8 }, (_, i) => base ** ((first + i) * every));
  const values = powers.flatMap(power => (base === 10 && span < 2.5 ? [power, 2 * power, 5 * power] : power));
  const ticks = values.filter(value => Math.abs(at(value) - 0.5) < 0.501).map(value => [value, label(value)]);
  return { at, ticks, title, low, high };
}

const clamped = share => Math.min(Math.max(share, 0), 1) || 0;

// `lines` are {look, corners: [[x, y]]}, where `look` is classes for `h`. `points` are
// {x, y, result}, and get markers unless `bare`. `labels` are {x, y, text, side}.
function plot({ x, y, lines, points, labels = [], bare = false }) {
  const at = item => ({ left: clamped(x.at(item.x)), bottom: clamped(y.at(item.y)) });
  const corner = ([a, b]) => `${(100 * clamped(x.at(a))).toFixed(2)} ${(100 * (1 - clamped(y.at(b)))).toFixed(2)}`;
  const paths = lines.map(line => set(h(`path.${line.look}`), { d: `M${line.corners.map(corner).join("L")}` }));
  const marker = point =>
    place(h(`span.marker.${lookOf(point.result.variant)}.${hasPassed(point.result) ? "" : "failed"}`), at(point));
  const cursor = h("span.cursor");
  const area = h("div.area",
    y.ticks.map(([value, label]) => place(h("div.rule.across", h("span", label)), { bottom: y.at(value) })),
    x.ticks.map(([value, label]) => place(h("div.rule.up", h("span", label)), { left: x.at(value) })),
    set(h("svg", paths), { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }),
    labels.map(label => place(h(`span.note.${label.side}`, label.text), at(label))),
    points.filter(point => !bare || !hasPassed(point.result)).map(marker), cursor);

  const spots = points.map(at);
  const nearest = event => {
    const reach = 40;
    const box = area.getBoundingClientRect();
    const distances = spots.map(({ left, bottom }) =>
      Math.hypot(box.left + left * box.width - event.clientX, box.bottom - bottom * box.height - event.clientY));
    const least = smallest(distances);
    return least < reach ? distances.indexOf(least) : -1;
  };
  const visit = index => showTip(place(cursor, spots[index]), describeResult(points[index].result));
  explorable(area, `${y.title} over ${x.title}`, points.length, visit, nearest);
  return h("div.plot", h("div.y-title", y.title), area, h("div.x-title", x.title));
}

// A bar from 0 to `value`, with a whisker from `low` to `high`, where `top` is the whole width.
function bar(look, { value, low, high }, top) {
  const share = amount => clamped(amount / top);
  return h("span.track", place(h(`span.bar.${look}`), { width: share(value) }),
    low < high && place(h("span.whisker"), { left: share(low), width: share(high) - share(low) }));
}
