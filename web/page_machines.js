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
    machineTotals(sides), machineCases(sides),
  ];
  return { name: "Side by side", title, draw };
}
