// Where and how it was measured.

const showList = items => asList(items).map(asText).join(", ");
const machineName = machine => asText(machine?.label) || asText(machine?.cpu) || "an unknown machine";
const showBuild = build =>
  sentence([build?.version && `kbench ${asText(build.version)}`, build?.commit, build?.compiler]);

// It leaves out the name that `heading` ends with.
function machineLine(machine, heading = "") {
  const names = distinct([machine?.label, machine?.cpu].map(asText)).filter(name => !heading.endsWith(name));
  return sentence([...names, machine?.arch, isNumber(machine?.cores) && counted(machine.cores, "core")]);
}

function machineFacts(machine) {
  const caches = [["L1d", machine?.l1d_bytes], ["L2", machine?.l2_bytes], ["L3", machine?.l3_bytes]]
    .filter(([, bytes]) => isPositive(bytes));
  const devices = groupBy(asList(machine?.devices), device => [device.name, device.driver]);
  return [
    ["Label", machine?.label],
    ["CPU", sentence([machine?.cpu, machine?.arch])],
    ["Cores", sentence([machine?.cores, machine?.all_threads && `"all" is ${asText(machine.all_threads)} threads`])],
    ["Caches", sentence(caches.map(([name, bytes]) => `${name} ${showBytes(bytes)}`))],
    ["Free memory", showBytes(machine?.available_bytes)],
    ["ISAs", showList(machine?.isas)],
    ["Unused ISAs", showList(machine?.unused_isas)],
    ["System", machine?.os],
    ...devices.map(([device]) => ["Device", sentence([device.name, device.type, device.driver])]),
  ];
}

function libraryFacts(libraries) {
  const digits = 12;
  const line = ({ path, build_id: id, hash }) =>
    h("div", h("code", path), " ", set(h("code.id", asText(id ?? hash).slice(0, digits)), { title: id ?? hash }));
  return groupBy(asList(libraries), library => library.provider)
    .map(group => [asText(group[0].provider) || "Library", group.map(line)]);
}

const optionFacts = options =>
  Object.entries(options ?? {}).map(([name, value]) => [name, Array.isArray(value) ? showList(value) : value]);

function factCard(title, rows) {
  const list = facts(rows);
  return list && h("article.card", h("header", h("h3", h("span.name", title))), list);
}

// A line for each value of the keys `down`, and a column for each value of the key `across`.
function limitsCard(title, rows, { down, across, figure }) {
  const headings = distinct(rows.map(across));
  const cell = (line, heading) => h("td.number", showNumber(line.find(row => across(row) === heading)?.[figure]));
  const lines = groupBy(rows, down).map(line => [down(line[0]), headings.map(heading => cell(line, heading))])
    .sort(([a], [b]) => naturalOrder(a, b));
  return rows.length > 0 &&
    h("article.card.limits", h("header", h("h3", h("span.name", title))), matrix("", headings, [[null, lines]]));
}

function limitCards(limits) {
  const threads = row => (isNumber(row.threads) ? counted(row.threads, "thread") : asText(row.threads));
  const peaks = groupBy(asList(limits?.arithmetic), threads).map(rows =>
    limitsCard(`Peak GFLOP/s on ${threads(rows[0])}`, rows,
      { down: row => asText(row.type), across: row => asText(row.isa), figure: "gflops" }));
  return [...peaks, limitsCard("Reading, in GB/s", asList(limits?.bandwidth),
    { down: row => asText(row.level), across: threads, figure: "gbps" })];
}

function setupSection(cards) {
  return section("Setup", null, cards.some(isPresent) && h("div.cards", cards));
}

function reportSetup({ machine, build, libraries, options }) {
  return setupSection([
    factCard("Machine", machineFacts(machine)),
    factCard("Build and options", [["Build", showBuild(build)], ...optionFacts(options)]),
    ...limitCards(machine?.limits), factCard("Libraries", libraryFacts(libraries)),
  ]);
}
