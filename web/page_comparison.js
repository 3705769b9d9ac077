// The pages that compare: two sides of a gate, or several machines.

// The page of `ab` or `compare`: each ratio's interval against the threshold.

// Even within the band and logarithmic beyond it, so that 1% and 2× can both be read on one axis.
function ratioAxis(changes, threshold) {
  const band = Math.log1p(threshold / 100);
  const unit = band || 0.01;
  const stretch = ratio => Math.asinh(Math.log(ratio) / unit);
  const ends = changes.flatMap(change => [change.ratio, change.low, change.high]).filter(isPositive);
  const reach = Math.min(1.08 * Math.max(largest(ends.map(ratio => Math.abs(stretch(ratio)))), 1.5), stretch(100));
  const at = ratio => 0.5 + stretch(ratio) / (2 * reach);
  // Of the round changes beyond the band, those that leave room for each other's labels.
  const room = 0.125;
  const steps = [];
  for (const ratio of [Math.exp(band), 1.05, 1.1, 1.25, 1.5, 2, 4, 10, 50]) {
    if (at(ratio) - at(steps[steps.length - 1] ?? 1) > room && at(ratio) < 0.98) {
      steps.push(ratio);
    }
  }
  const label = ratio => (ratio >= 2 ? showRound(ratio, "×") : showChange(ratio).replace(".0%", "%"));
  const ticks = [[1, "0"], ...steps.flatMap(ratio => [[ratio, label(ratio)], [1 / ratio, label(1 / ratio)]])];
  return { at, ticks, band: [at(Math.exp(-band)), at(Math.exp(band))] };
}

function toneOf(change) {
  if (change.fails) {
    return "bad";
  }
  if (change.accepted || change.verdict === "unsure") {
    return "warn";
  }
  return change.verdict === "faster" ? "good" : "quiet";
}

function showInterval({ low, high }) {
  return isNumber(high) && (isBounded(high) ? `${showChange(low)} to ${showChange(high)}` : "unbounded");
}

function intervalColumn(axis) {
  const span = (selector, [left, right]) =>
    place(h(selector), { left: clamped(left), width: clamped(right) - clamped(left) });
  const draw = (_, change) => {
    const [low, high] = [axis.at(change.low), axis.at(change.high)];
    const whisker = `span.whisker.${low < 0 ? "open-left" : ""}.${high > 1 ? "open-right" : ""}`;
    return h(`div.forest.${toneOf(change)}`, span("span.threshold", axis.band), h("span.unchanged"),
      isNumber(change.low) && span(whisker, [low, high]),
      isPositive(change.ratio) && place(h("span.estimate"), { left: clamped(axis.at(change.ratio)) }));
  };
  const heading = h("div.scale", h("div.directions", h("span", "← faster"), h("span", "slower →")),
    axis.ticks.map(([ratio, label]) => place(h("span.tick", label), { left: axis.at(ratio) })));
  return { heading, value: () => true, cell: draw, kind: "chart" };
}

function changesSection({ threshold_percent: threshold = 0, drift_percent: drift }, changes) {
  const measured = changes.some(change => isNumber(change.ratio));
  const columns = [
    textColumn("Verdict", change => change.verdict, (verdict, change) => badge(toneOf(change), verdict)),
    { title: "Case", value: change => change.case, kind: "case",
      cell: (id, change) => [caseTitle(change.name, id), change.remark && h("div.small", change.remark)] },
    textColumn("Variant", change => change.variant,
      (variant, { phase }) => [variantLabel(variant), phase && ` (${phase})`]),
    measured && intervalColumn(ratioAxis(changes, threshold)),
    { title: "Time", value: change => change.ratio, kind: "number",
      cell: (ratio, change) => [h("div.strong", showChange(ratio)), h("div.small", showInterval(change))] },
    numberColumn("Old", change => change.old_ns, showTime),
    numberColumn("New", change => change.new_ns, showTime),
    numberColumn("Pairs", change => change.pairs),
  ];
  const filter = {
    text: change => `${change.name ?? ""} ${change.case} ${change.variant} ${change.phase ?? ""}`,
    facets: [["Verdict", change => change.verdict], ["Variant", change => change.variant]],
  };
  return section("Changes",
    [`New time over old, regressions first. The shaded band is the threshold of ${threshold}%: an interval wholly ` +
     "inside it is the same, and one wholly outside is a change. The axis is compressed beyond the band. ",
     isNumber(drift) ? `Intervals allow for ${drift}% of drift between the runs.`
       : "The intervals all hold together with 95% confidence."],
    table(columns.filter(isPresent), changes, { filter }));
}

function brokenCard({ variant, failure, name, case: id }) {
  return h("article.card.failure", failureHeader(variant, failure), failureBody(failure, caseTitle(name, id)));
}

// As kb_commit_name gives it.
const commitName = side => asText(side?.commit).slice(0, 7) + (side?.dirty ? "+changes" : "");

function commitFacts(side) {
  return [["Commit", sentence([commitName(side), side?.revision, showList(side?.tags)])], ["Subject", side?.subject],
    ["Date", side?.date]];
}

function sideCard(title, side) {
  return factCard(title, [...commitFacts(side), ["Path", side?.path], ["Build", showBuild(side?.build)],
    ...libraryFacts(side?.libraries), ...machineFacts(side?.machine), ...optionFacts(side?.options)]);
}

// By the shortest names that tell the sides apart.
function comparisonTitle(comparison) {
  const namings = [commitName, side => asText(side?.path).split("/").pop(), side => asText(side?.build?.commit),
    side => asText(side?.path)];
  const names = namings.map(nameOf => [nameOf(comparison.new), nameOf(comparison.old)])
    .find(([after, before]) => after && before && after !== before);
  return (names ?? ["New", "old"]).join(" against ");
}

// `gate` is what src/format/html.c makes of the verdicts.
function comparisonPage(comparison, gate) {
  const changes = comparison.comparisons.map((change, i) => ({ ...change, ...gate.changes[i] }));
  const machine = comparison.machine ?? comparison.new?.machine;
  const title = comparisonTitle(comparison);
  const tone = !gate.passed ? "bad" : comparison.complete ? "good" : "warn";
  const outcome = { tone, headline: gate.outcome, detail: gate.detail };
  const draw = () => [
    pageHeader(title, sentence([machineLine(machine), comparison.strict && "--strict"]),
      [outcome, ...caveatsOf(comparison.options, gate.coverage, gate.noise)]),
    section("Failures", "The new side fails its checks.",
      failureCards(changes.filter(change => change.verdict === "broken"), brokenCard)),
    section("Errors", "Results that the machine prevented.", sentenceList(comparison.errors)),
    section("Warnings", null, sentenceList(comparison.warnings)),
    changesSection(comparison, changes),
    section("Accepting", "If these changes are intended, give the entries a reason and pass them to --accept.",
      gate.accept && copyable(gate.accept)),
    section("Notes", null, sentenceList(comparison.notes)),
    setupSection([sideCard("Old", comparison.old), sideCard("New", comparison.new),
      factCard("Machine", machineFacts(comparison.machine)),
      factCard("Build and options", [["Build", showBuild(comparison.build)], ...optionFacts(comparison.options)])]),
  ];
  return { name: title, title, outcome, draw };
}

// Machines side by side, as src/analysis/machines.h works it out.

function machineTotals({ machines, cases, common, notes }) {
  const top = largest(machines.map(machine => machine.total_ns));
  const draw = value => bar("hue-grey", { value }, top);
  return section("Totals",
    common > 0 && `The sum of time × count over the ${counted(common, "case")} that every machine timed, ` +
    "each on its fastest passing variant.",
    table([
      textColumn("Machine", machine => machine.name, (name, machine) => [h("span.name", name), " ",
        !machine.complete && badge("warn", "incomplete"), h("div.small", machineLine(machine, name))]),
      { title: "Time", value: machine => machine.total_ns, cell: draw, kind: "chart" },
      numberColumn("Total", machine => machine.total_ns, showTime),
      numberColumn("Over the least", machine => machine.relative, showTimes),
      numberColumn("Fastest on", machine => machine.wins),
      numberColumn("Timed", machine => machine.timed, count => `${showCount(count)} of ${showCount(cases.length)}`),
    ], machines),
    sentenceList(notes));
}

function machineWins({ workloads }) {
  const hasWinner = row => row.standing === "gain";
  const top = largest(workloads.map(row => row.ratio));
  return section("Winners", "The fastest machine on each workload, and how many times as fast it is as the next.",
    table([
      textColumn("Workload", row => row.name, name => h("span.name", name)),
      textColumn("Fastest", row => row.winner, (name, row) =>
        (hasWinner(row) ? [name, row.through && ` with ${row.through}`] : `${name} and ${row.over} tie`)),
      numberColumn("By", row => hasWinner(row) && row.ratio, showGain),
      textColumn("Over", row => hasWinner(row) && row.over),
      { title: "", value: row => hasWinner(row) && row.ratio, kind: "chart.optional",
        cell: (value, row) => bar("hue-grey", { ...row, value }, top) },
    ], workloads));
}

function machineCell(cell, row) {
  if (cell.absent) {
    return ["failed", "error"].includes(cell.absent) ? badge("bad", cell.absent) : h("span.faint", cell.absent);
  }
  const range = { value: cell.time_ns, low: cell.time_low_ns, high: cell.time_high_ns };
  const top = largest(row.cells.map(other => other.time_high_ns ?? other.time_ns));
  return [
    h("div.figures",
      h("span", h(cell.relative === 1 ? "span.strong" : "span", showTime(cell.time_ns)),
        h("span.small", " ", rangeMark(range))),
      h("span.small", variantLabel(cell.variant), cell.relative > 1 && ` ${showTimes(cell.relative)}`)),
    bar(lookOf(cell.variant), range, top),
  ];
}

function machineCases({ machines, cases }) {
  const columns = machines.map((machine, i) => ({
    title: machine.name, kind: "timing", cell: (_, row) => machineCell(row.cells[i], row),
    value: row => row.cells[i].relative ?? row.cells[i].absent,
  }));
  const filter = { text: row => `${row.name ?? ""} ${row.case}`, facets: [["Family", row => row.case.split(":")[0]]] };
  return section("Cases",
    "Each machine's fastest passing variant, and its time over the least in the row: shorter is faster. Intervals " +
    "describe one run on one machine, so a few percent between machines means little.",
    table([caseColumn(row => row.case, row => row.name),
      numberColumn("Count", row => row.count !== 1 && row.count), ...columns], cases, { filter }));
}

// `pages` are the reports' own.
function machinesPage(sides, pages) {
  const title = `${sides.machines.length} machines side by side`;
  const troubled = pages.filter(page => page.outcome.tone !== "good");
  const draw = () => [
    pageHeader(title, sentence(sides.machines.map(machine => machine.name)),
      troubled.map(({ name, outcome: { tone, headline, detail }, coverage }) =>
        ({ tone, headline: `${name}: ${headline}`, detail: sentence([detail, coverage.incomplete]) }))),
    machineWins(sides), machineTotals(sides), machineCases(sides),
  ];
  return { name: "Side by side", title, draw };
}
