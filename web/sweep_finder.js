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
