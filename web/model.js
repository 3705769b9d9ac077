// A report as the charts need it, and what can be charted of a result.

// Only a case's first result names it. Each result gains `of`, its case.
function casesOf(report) {
  const cases = [];
  for (const result of report.results) {
    if (result.case !== undefined) {
      const { name, spec, family = "", count = 1 } = result;
      const params = new Map(Object.entries(result.params ?? {}));
      cases.push({ id: result.case, name, spec, family, count, params, results: [] });
    }
    result.of = cases[cases.length - 1];
    result.of.results.push(result);
  }
  return cases;
}

const isTimed = result => result.status !== "skip" && isPositive(result.time?.median_ns);
const hasPassed = result => result.status === "pass";
const typeOf = item => asText(item.params.get("dtype"));
const kindOf = item => `${item.family} ${typeOf(item)}`.trim();
const searchText = item => `${item.name ?? ""} ${item.id}`;

// "all" stays in the params, and the CPUs that it was timed on say how many that was.
function threadsOf(item, machine) {
  const threads = item.params.get("threads") ?? 1;
  const cpus = item.results.find(result => result.cpus && !result.device)?.cpus;
  const count = threads === "all" ? cpus?.length ?? machine?.all_threads : threads;
  return isPositive(count) ? count : undefined;
}

// Samples are embedded only where they are too few for a 95% interval, which is then just their range.
const fewSamples = result => result.time.samples_ns?.length ?? 0;

// The interval needn't be symmetric, so this is its wider half.
const spreadOf = ({ value, low, high }) => Math.max(high - value, value - low) / value;
// The mean, or the median in a stored report that has no mean.
const timeRange = time => (isNumber(time.mean_ns)
  ? { value: time.mean_ns, low: time.mean_low_ns, high: time.mean_high_ns }
  : { value: time.median_ns, low: time.low_ns, high: time.high_ns });
const timeOf = result => result.time && timeRange(result.time).value;

// How its speed depends on values, in the words of src/model/result.c.
function speedRemarks(result) {
  const times = ratio => `${ratio.toFixed(ratio < 9.95 ? 1 : 0)}×`;
  const seen = timeOf(result) / result.time?.seen_ns;
  return [...(result.slow_values ?? []).map(({ values, ratio }) => `${times(ratio)} as long for ${values}`),
    isBounded(seen) && `${times(seen)} as fast on values it has seen; the time is for new ones`].filter(isPresent);
}

function rangeMark(range) {
  const spread = spreadOf(range);
  return isNumber(spread) && h(spread > 0.05 ? "span.warn" : "span.faint", `±${showShare(spread)}`);
}

function spreadMark(result, range) {
  const few = fewSamples(result);
  if (few) {
    return set(h("span.warn", `n=${few}`), { title: `${counted(few, "sample")}: too few for a 95% interval` });
  }
  return rangeMark(range);
}

// A figure that is some amount over the time has the time's interval, turned round.
const perTime = key => ({ [key]: value, time }) => {
  const range = timeRange(time);
  return { value, low: value * range.value / range.high, high: value * range.value / range.low };
};

const metrics = [
  { key: "gflops", title: "GFLOP/s", show: showNumber, tick: showRound, read: perTime("gflops") },
  { key: "gbps", title: "GB/s", show: showNumber, tick: showRound, read: perTime("gbps") },
  { key: "time", title: "Time per call", show: showTime, logarithmic: true,
    tick: value => showRound(...scaled(value, 1000, timeUnits)),
    read: result => timeRange(result.time) },
  { key: "speedup", title: "Speed-up", show: showTimes, tick: value => showRound(value, "×"),
    read: result => ({ value: result.speedup, low: result.speedup_low, high: result.speedup_high }) },
  { key: "of_limit", title: "Share of the limit", show: showShare, tick: showPercent, read: perTime("of_limit") },
];

const metricNamed = key => metrics.find(metric => metric.key === key);

// {value, low, high}, or null. An end that is unknown is NaN.
function measure(metric, result) {
  const { value, low, high } = isTimed(result) ? metric.read(result) : {};
  return isPositive(value) ? { value, low: isPositive(low) ? low : NaN, high: isPositive(high) ? high : NaN } : null;
}

// The rate that says most about some results: bytes where they do at most two operations for each, as GELU does.
function naturalMetric(results) {
  const streams = results.filter(isTimed).every(result => !(result.gflops > 2 * result.gbps));
  const choices = (streams ? ["gbps", "gflops"] : ["gflops", "gbps"]).map(metricNamed);
  return choices.find(metric => results.some(result => measure(metric, result))) ?? metricNamed("time");
}

function metricChoice(results, onChange) {
  const usable = metrics.filter(metric => results.some(result => measure(metric, result)));
  return choice("Show", [["Throughput", null], ...usable.map(metric => [metric.title, metric])], onChange);
}

function showRange(metric, result) {
  const range = measure(metric, result);
  const interval = range && range.low < range.high ? ` (${metric.show(range.low)} to ${metric.show(range.high)})` : "";
  return range && metric.show(range.value) + interval;
}

function describeResult(result) {
  const few = fewSamples(result);
  const roof = result.bound_by === "memory" ? `${result.limit?.level ?? "memory"} bandwidth` : result.bound_by;
  return [
    h("div", variantLabel(result.variant), !hasPassed(result) && [" ", statusBadge(result)]),
    h("div", caseTitle(result.of.name, result.of.id)),
    facts([...metrics.map(metric => [metric.title, showRange(metric, result)]), ["Bound by", roof],
           ["p99", showTime(result.time.p99_ns)], ["Longest call", showTime(result.time.max_ns)],
           ["Prepare", showTime(result.time.prepare_ns)], ["Device", result.device]]),
    speedRemarks(result).map(remark => h("div", remark)),
    h("div.faint", few ? `In brackets, the range of only ${counted(few, "sample")}.` : "In brackets, 95% intervals."),
  ];
}

function statusBadge(result) {
  const warned = hasPassed(result) && result.warnings.length > 0;
  const tone = { pass: "good", fail: "bad", error: "bad", skip: "quiet" }[result.status];
  return badge(warned ? "warn" : tone, warned ? "warning" : result.status);
}

// Each variant's colour and shape, the same on every page of the file.

// As many as colours.css has. They share no factor, so 45 variants get a pair each.
const hueCount = 9;
const shapeCount = 5;
const variantLooks = new Map();

// An ISA's place in the machine's list gives it the same colour in all of that machine's reports. Other variants
// take what is left, the charted ones first. The plain C one is grey.
function assignLooks(documents) {
  const entries = documents.flatMap(stored => stored.results ?? stored.comparisons ?? stored.series);
  const names = new Set([...entries.filter(isTimed), ...entries].map(entry => entry.variant));
  names.delete("scalar");
  const isas = asList((documents[0]?.machine ?? documents[0]?.new?.machine)?.isas).slice(1);
  const others = [...names].filter(name => !isas.includes(name));
  const order = [...isas.map(isa => (names.has(isa) ? isa : others.shift())), ...others];
  order.forEach((name, i) => variantLooks.set(name, `hue-${i % hueCount}.shape-${(i + 1) % shapeCount}`));
}

// Classes, for `h`.
const lookOf = variant => variantLooks.get(variant) ?? "hue-grey.shape-0";
const variantLabel = variant => h("span.variant", h(`span.marker.${lookOf(variant)}`), variant);
const legend = results => h("div.legend", distinct(results.map(result => result.variant)).map(variantLabel));
