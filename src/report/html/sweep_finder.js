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

function sweepsAlong(fields, entries) {
  const [axis] = fields;
  const fewestSteps = axis === "threads" ? 2 : 3;
  const others = entry => entry.stated.filter(field => !fields.includes(field));
  const onAxis = entries.filter(({ sizes }) => sizes.has(axis) && fields.every(f => sizes.get(f) === sizes.get(axis)));
  const alike = groupBy(onAxis, others).map(members => ({ members, fixed: others(members[0]) }));
  return alike.filter(({ members }) => members.length >= fewestSteps - 1).flatMap(({ fixed }) => {
    // A fixed field drops out of the id where it meets its default, as w=16 does at h=16.
    const fitting = alike.filter(kind => kind.fixed.every(field => fixed.includes(field)))
      .flatMap(kind => kind.members);
    const valuesOf = entry => fixed.map(field => [field, entry.values.get(field)]);
    return groupBy(fitting, valuesOf)
      .filter(group => group.some(entry => others(entry).length === fixed.length))
      .map(group => ({ fields, fixed: valuesOf(group[0]), steps: stepsOf(group, axis) }))
      .filter(sweep => sweep.steps.length >= fewestSteps);
  });
}

// The diagonal of a grid says nothing that its rows don't.
function withoutDiagonals(sweeps) {
  const plain = sweeps.filter(sweep => sweep.fields.length === 1);
  return sweeps.filter(sweep => {
    if (sweep.fields.length === 1) {
      return true;
    }
    const rows = plain.filter(other => sweep.fields.includes(other.fields[0]));
    const covered = new Set(rows.flatMap(row => row.steps.map(step => step.item)));
    return !sweep.steps.every(step => covered.has(step.item));
  });
}

// The longest come first.
function findSweeps(cases, machine) {
  const timed = cases.filter(item => item.results.some(isTimed));
  const sweeps = groupBy(timed, item => item.family).flatMap(items => {
    const entries = items.map(item => sweepEntry(item, machine));
    return withoutDiagonals(candidateAxes(entries).flatMap(fields => sweepsAlong(fields, entries)));
  });
  return sweeps.sort((a, b) => b.steps.length - a.steps.length);
}
