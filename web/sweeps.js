// Finds the cases that differ in one size only, or in sizes that are tied together, as in m = n = k.
// A sweep is {fields, fixed: [[field, value]], steps: [{x, item}]}.

// The fields that a case's id states. The others have their defaults, which may follow a size, as lda follows k.
function statedFields(item) {
  const pairs = item.id.slice(item.id.indexOf(":") + 1).split(",").filter(pair => pair.includes("="));
  const stated = pairs.map(pair => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]);
  return new Map(stated.length ? stated : item.params);
}

function sweepEntry(item, machine) {
  const stated = statedFields(item);
  const sizes = new Map([...item.params, ["threads", threadsOf(item, machine)]].filter(([, size]) => isBounded(size)));
  return { item, stated: [...stated.keys()], sizes, values: new Map([...stated, ...item.params]) };
}

// Each stated size that varies, alone and with those that equal it somewhere.
function candidateAxes(entries) {
  const varies = field => distinct(entries.map(entry => entry.sizes.get(field))).filter(isNumber).length > 1;
  const fields = distinct(entries.flatMap(entry => entry.stated)).filter(varies);
  const ties = entries.flatMap(entry => {
    const sizes = entry.stated.filter(field => field !== "threads" && fields.includes(field) && entry.sizes.has(field));
    return groupBy(sizes, field => entry.sizes.get(field)).filter(tie => tie.length > 1);
  });
  return [...fields.map(field => [field]), ...groupBy(ties, tie => tie).map(([tie]) => tie)];
}

function stepsOf(entries, field) {
  return groupBy(entries, entry => entry.sizes.get(field))
    .map(([{ sizes, item }]) => ({ x: sizes.get(field), item }))
    .sort((a, b) => a.x - b.x);
}

// Each of `shapes` is the entries that state the same fields.
function sweepsAlong(fields, shapes) {
  const [axis] = fields;
  const fewestSteps = axis === "threads" ? 2 : 3;
  const isOnAxis = ({ sizes }) => sizes.has(axis) && fields.every(field => sizes.get(field) === sizes.get(axis));
  const others = ({ stated }) => stated.filter(field => !fields.includes(field));
  const kinds = groupBy(shapes, shape => others(shape[0]))
    .map(alike => ({ fixed: others(alike[0][0]), members: alike.flatMap(shape => shape.filter(isOnAxis)) }));
  return kinds.flatMap(kind => {
    const valuesOf = entry => kind.fixed.map(field => entry.values.get(field));
    const groups = groupBy(kind.members, valuesOf).filter(group => group.length >= fewestSteps - 1);
    // A fixed field drops out of the id where it meets its default, as w=16 does at h=16.
    const terser = kinds.filter(other => other !== kind && other.fixed.every(field => kind.fixed.includes(field)));
    const strays = groups.length ? terser.flatMap(other => other.members) : [];
    return groupBy([...groups.flat(), ...strays], valuesOf).slice(0, groups.length).map(group => ({
      fields, fixed: kind.fixed.map(field => [field, group[0].values.get(field)]), steps: stepsOf(group, axis),
    }));
  }).filter(sweep => sweep.steps.length >= fewestSteps);
}

// The diagonal of a grid says nothing that its rows don't.
function withoutDiagonals(sweeps) {
  const plain = sweeps.filter(sweep => sweep.fields.length === 1);
  const covered = new Map(groupBy(plain, sweep => sweep.fields)
    .map(rows => [rows[0].fields[0], new Set(rows.flatMap(row => row.steps.map(step => step.item)))]));
  const isNew = ({ fields, steps }) => steps.some(({ item }) => !fields.some(field => covered.get(field)?.has(item)));
  return [...plain, ...sweeps.filter(isNew)];
}

// The longest come first.
function findSweeps(cases, machine) {
  const timed = cases.filter(item => item.results.some(isTimed));
  const sweeps = groupBy(timed, item => item.family).flatMap(items => {
    const entries = items.map(item => sweepEntry(item, machine));
    const shapes = groupBy(entries, entry => entry.stated);
    return withoutDiagonals(candidateAxes(entries).flatMap(fields => sweepsAlong(fields, shapes)));
  });
  return sweeps.sort((a, b) => b.steps.length - a.steps.length);
}

// A chart per sweep, with a line per variant.

const sweepAxisTitle = sweep => sweep.fields.join(" = ");

function sweepId({ fixed, steps }) {
  const settings = fixed.map(([field, value]) => `${field}=${asText(value)}`).join(",");
  return [steps[0].item.family, settings].filter(isPresent).join(":");
}

function sweepName({ steps }) {
  const names = distinct(steps.map(step => step.item.name));
  return names.length === 1 ? names[0] : undefined;
}

// Logarithmic where the steps grow by a factor.
function sweepAxis(sweep) {
  const sizes = sweep.steps.map(step => step.x);
  const [low, high, title] = [sizes[0], sizes[sizes.length - 1], sweepAxisTitle(sweep)];
  if (low > 0 && high >= 4 * low && median(sizes) < low + 0.4 * (high - low)) {
    const decimal = sizes.every(size => size < 10 || size % 10 === 0) && high >= 100;
    const [base, step, units] = decimal ? [10, 1000, ["", "k", "M", "G"]] : [2, 1024, ["", "Ki", "Mi", "Gi"]];
    return logAxis(low, high, size => showRound(...scaled(size, step, units)), title, base);
  }
  const axis = linearAxis(low, high, showRound, title);
  const whole = axis.ticks.filter(([, text]) => !text.includes("."));
  return sizes.every(Number.isInteger) ? { ...axis, ticks: whole } : axis;
}

// A line breaks where its variant has no passing result, so as not to suggest one.
function variantLines(points) {
  const passing = points.filter(point => hasPassed(point.result));
  const runs = groupBy(passing.map((point, i) => [point, point.step - i]), ([, gaps]) => gaps);
  const look = lookOf(points[0].result.variant);
  return runs.map(run => run.map(([point]) => point)).flatMap(run => [
    { look: `${look}.band`, corners: [...run.map(p => [p.x, p.low]), ...run.map(p => [p.x, p.high]).reverse()] },
    { look, corners: run.map(point => [point.x, point.y]) },
  ]);
}

function sweepPlot(sweep, results, metric) {
  const mostMarkedSteps = 40;
  const points = sweep.steps.flatMap(({ x, item }, step) => item.results.flatMap(result => {
    const range = measure(metric, result);
    const { value, low, high } = range ?? {};
    return range ? [{ x, y: value, low: low || value, high: high || value, step, result }] : [];
  }));
  if (!points.length) {
    return h("p.small", "Not measured.");
  }
  const [low, high] = [smallest(points.map(point => point.low)), largest(points.map(point => point.high))];
  const { tick, title } = metric;
  const y = metric.logarithmic ? logAxis(low / 2, high * 2, tick, title) : linearAxis(0, high, tick, title);
  const series = groupBy(points, point => point.result.variant);
  const marked = series.flat().map(point => resultPoint({ ...point, bare: sweep.steps.length > mostMarkedSteps }));
  return [plot({ x: sweepAxis(sweep), y, lines: series.flatMap(variantLines), points: marked }), legend(results)];
}

function sweepCard(sweep, chosen) {
  const results = sweep.steps.flatMap(step => step.item.results).filter(isTimed);
  return h("article.card",
    h("header", h("h3", caseTitle(sweepName(sweep), sweepId(sweep))), h("span.unit", `over ${sweepAxisTitle(sweep)}`)),
    sweepPlot(sweep, results, chosen ?? naturalMetric(results)));
}

function sweepsSection(report, cases) {
  const sweeps = findSweeps(cases, report.machine);
  const filter = {
    text: sweep => `${sweepName(sweep) ?? ""} ${sweepId(sweep)}`,
    facets: [["Family", sweep => sweep.steps[0].item.family], ["Over", sweepAxisTitle]],
  };
  return section("Sweeps",
    "Cases that differ in one size, or in the number of threads. Bands are 95% intervals, and a cross is a result " +
    "that failed. Cases were timed one after another, so the machine's drift shows along a line.",
    sweeps.length > 0 && cardGrid(sweeps, report.results, { size: 6, filter, draw: sweepCard }));
}
