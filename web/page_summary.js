// What each ISA buys, as src/analysis/summary.h works it out.

const gainTone = gain => ({ loss: "warn", gain: "strong" }[gain.standing] ?? "faint");
const showSpeed = ({ speed, unit }) => (isNumber(speed) ? `${showNumber(speed)} ${unit}` : "");

function gainLabel(gain) {
  if (gain.trouble) {
    return badge("bad", gain.trouble === "FAIL" ? "failed" : gain.trouble);
  }
  const text = gain.standing === "tie" ? "tie" : (gain.standing === "unsure" ? "~" : "") + showGain(gain.ratio);
  return h(`span.${gainTone(gain)}`, text);
}

// Each is [row, gain over the fastest ISA that this one builds on]. Gains over plain C would dwarf the rest, and the
// table has them.
function gainsOf(isa, rows) {
  const all = rows.flatMap(row => row.steps.filter(step => step.isa === isa && step.net).map(({ net }) => [row, net]));
  return all.filter(([, gain]) => gain.over !== "scalar" || all.every(([, other]) => other.over === "scalar"));
}

// A bar reaches from no gain to its own, either way.
function gainBar(look, gain, axis) {
  const span = (selector, ends) => {
    const [left, right] = ends.map(ratio => clamped(axis.at(ratio))).sort((a, b) => a - b);
    return place(h(selector), { left, width: right - left });
  };
  return h("span.track", span(`span.bar.${look}`, [1, gain.ratio]), span("span.parity", [1, 1]),
    isBounded(gain.high) && span("span.whisker", [gain.low, gain.high]));
}

function gainsCard({ isa, text }, gains, axis) {
  const bases = distinct(gains.map(([, gain]) => gain.over));
  const lines = gains.map(([row, gain]) => h("div.row", set(h("span.label", row.name), { title: row.name }),
    gainBar(lookOf(isa), gain, axis),
    h("span.number", gainLabel(gain), bases.length > 1 && h("span.small.optional", ` vs ${gain.over}`))));
  return h("article.card",
    h("header", h("h3", h("span.name", variantLabel(isa))), h("p", text.slice(`${isa}: `.length))),
    h("div.bars", lines));
}

// All share one axis.
function gainsCards({ rows, sentences }) {
  const told = sentences.filter(item => item.isa).map(item => [item, gainsOf(item.isa, rows)]);
  const ratios = told.flatMap(([, gains]) => gains.map(([, gain]) => gain.ratio));
  const axis = logAxis(Math.min(smallest(ratios), 1) / 1.1, Math.max(largest(ratios), 2) * 1.1, showRound);
  return told.map(([item, gains]) => gainsCard(item, gains, axis));
}

function answerRow(row, peers) {
  const steps = row.steps.filter(step => step.on_ladder).map(step => h("span", step.isa, " ", gainLabel(step)));
  const figures = row.peers.map(peer => h("span", peer.variant, " ",
    peer.standing || peer.trouble ? gainLabel(peer) : showSpeed(peer),
    peer.remark && [" ", badge("warn", peer.remark)]));
  return h("tr", set(h("th", h("span.name", row.title), row.cases > 1 && h("div.small", counted(row.cases, "case"))),
    { scope: "row" }), h("td", row.best ? variantLabel(row.best) : "–"), h("td.number", showSpeed(row)),
  h("td.number", showShare(row.of_limit)), h("td.wide", steps.length > 0 && h("div.steps", steps)),
  peers && h("td.wide", figures.length > 0 && h("div.steps", figures)));
}

function answerTable({ rows }) {
  const peers = rows.some(row => row.peers.length > 0);
  const headings = [["Workload", ""], ["Best ISA", ""], ["Speed", "number"], ["Of limit", "number"],
    ["Gain over the best before it", "wide"], ...(peers ? [["Others, over the best ISA", "wide"]] : [])];
  const band = title => h("tr.band", set(h("th", title), { colspan: headings.length, scope: "rowgroup" }));
  return h("div.scroller", h("table.answer",
    h("thead", h("tr", headings.map(([title, kind]) => set(h(`th.${kind}`, title), { scope: "col" })))),
    groupBy(rows, row => row.section)
      .map(group => h("tbody", band(group[0].section), group.map(row => answerRow(row, peers))))));
}

function summarySection(summary) {
  const cards = gainsCards(summary);
  const describeLoss = loss => [variantLabel(loss.variant), ` takes ${showTimes(loss.ratio)} as long as `,
    variantLabel(loss.beaten_by), " on ", caseTitle(loss.workload, loss.case)];
  return section("Summary",
    cards.length > 0 && "What each ISA gains over the fastest of those that it builds on. Bars start at no gain, and " +
      "share a logarithmic scale.",
    cards.length > 0 && h("div.gains", cards),
    summary.sentences.filter(item => !item.isa).map(item => h("p", item.text)),
    answerTable(summary),
    Object.entries(summary.devices).map(([variant, device]) => h("p.aside", `${variant} runs on ${device}.`)),
    subsection("Where a wider ISA loses", pagedList(summary.losses, 5, describeLoss)));
}
